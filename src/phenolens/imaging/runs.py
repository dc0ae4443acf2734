"""A label mask as horizontal runs of pixels, grouped by object.

Runs are a small fraction of a mask's size, carry image coordinates, and join across tiles, so an object can
be handled whole without holding the mask that it lies in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel, kernel_array

Y, LEFT, RIGHT = 0, 1, 2


@dataclass(frozen=True)
class Runs:
    """Object `i` has the label `labels[i]` and the runs `spans[starts[i]:starts[i + 1]]`.

    Labels ascend. A span is (y, left, right) with `right` excluded; an object's spans are in raster order.
    """

    labels: NDArray[np.uint32]
    starts: NDArray[np.int64]
    spans: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def boxes(self) -> NDArray[np.int32]:
        """Each object's (left, top, right, bottom), as in `Box`."""
        first, last = self.starts[:-1], self.starts[1:] - 1
        left = np.minimum.reduceat(self.spans[:, LEFT], first)
        right = np.maximum.reduceat(self.spans[:, RIGHT], first)
        return np.column_stack([left, self.spans[first, Y], right, self.spans[last, Y] + 1])

    @cached_property
    def areas(self) -> NDArray[np.int64]:
        lengths = self.spans[:, RIGHT] - self.spans[:, LEFT]
        return np.add.reduceat(lengths, self.starts[:-1], dtype=np.int64)

    @property
    def span_labels(self) -> NDArray[np.uint32]:
        return np.repeat(self.labels, np.diff(self.starts))

    def take(self, indices: NDArray[np.integer[Any]]) -> "Runs":
        """The objects at these positions. Unless those ascend, the result needs new labels that do."""
        chosen = kernel_array(indices, np.intp)
        taken = _unfilled(self.labels[chosen], self.starts[chosen + 1] - self.starts[chosen])
        _copy(self.starts, self.spans, chosen, taken.starts, taken.spans)
        return taken

    def between(self, first: int, last: int) -> "Runs":
        """The objects at positions `first` up to `last`, excluded, with no copy of their spans."""
        starts = self.starts[first : last + 1]
        return Runs(self.labels[first:last], starts - starts[0], self.spans[starts[0] : starts[-1]])

    def touching(self, box: Box) -> NDArray[np.intp]:
        """Positions of the objects whose bounding box overlaps `box`."""
        left, top, right, bottom = self.boxes.T
        return np.flatnonzero((left < box.right) & (right > box.left) & (top < box.bottom) & (bottom > box.top))

    def paint(self, box: Box) -> NDArray[np.uint32]:
        """The label mask of `box`. Where objects overlap, the lower label wins."""
        mask = np.zeros((box.height, box.width), np.uint32)
        _paint(self.labels, self.starts, self.spans, self.touching(box), box.left, box.top, mask)
        return mask


def trace(mask: NDArray[Any], *, left: int = 0, top: int = 0) -> Runs:
    """The objects of a (y, x) label mask whose first pixel lies at (`left`, `top`). 0 is background.

    >>> runs = trace(np.array([[7, 7, 0, 2], [0, 7, 0, 0]]))
    >>> runs.labels.tolist(), runs.spans.tolist()
    ([2, 7], [[0, 3, 4], [0, 0, 2], [1, 1, 2]])
    """
    labels, spans = _trace(kernel_array(mask, np.uint32), left, top)
    # With its position packed under each label, NumPy's vectorised sort is a stable one.
    keys = labels.astype(np.uint64) << np.uint64(32) | np.arange(len(labels), dtype=np.uint64)
    keys.sort()
    return Runs(*_fuse(labels, spans, keys.astype(np.uint32).astype(np.intp)))


def group(labels: NDArray[np.uint32], spans: NDArray[np.int32]) -> Runs:
    """The objects of spans that have a label each, and are already in the order of `Runs`."""
    return Runs(*_fuse(labels, spans, np.arange(len(labels))))


def join(pieces: Sequence[Runs]) -> Runs:
    """The objects of several tiles as one set: a label that is in several becomes one object."""
    if len(pieces) == 1:
        return pieces[0]
    labels, copies = np.unique(np.concatenate([piece.labels for piece in pieces]), return_counts=True)
    # Only the few labels that lie in several pieces need their spans sorted. The rest are copied once.
    shared = [copies[np.searchsorted(labels, piece.labels)] > 1 for piece in pieces]
    mended = _mend([piece.take(np.flatnonzero(marks)) for piece, marks in zip(pieces, shared, strict=True)])
    sources = [(piece, np.flatnonzero(~marks)) for piece, marks in zip(pieces, shared, strict=True)]
    sources.append((mended, np.arange(len(mended))))
    counts = np.empty(len(labels), np.int64)
    for piece, chosen in sources:
        counts[np.searchsorted(labels, piece.labels[chosen])] = np.diff(piece.starts)[chosen]
    joined = _unfilled(labels, counts)
    for piece, chosen in sources:
        targets = joined.starts[np.searchsorted(labels, piece.labels[chosen])]
        _copy(piece.starts, piece.spans, chosen, targets, joined.spans)
    return joined


def split(runs: Runs, bounds: Box, width: int, height: int) -> list[Runs]:
    """The part of the objects that lies in each of `tiles(bounds, width, height)`: the reverse of `join`.

    >>> [part.spans.tolist() for part in split(trace(np.array([[0, 4, 4]])), Box(0, 0, 3, 1), 2, 1)]
    [[[0, 1, 2]], [[0, 2, 3]]]
    """
    if width >= bounds.width and height >= bounds.height:
        return [runs]
    # Looking a pixel's tile up is quicker than dividing.
    row_of = (np.arange(bounds.bottom) - bounds.top) // height
    column_of = (np.arange(bounds.right) - bounds.left) // width
    ends, labels, spans = _split(runs.labels, runs.starts, runs.spans, row_of, column_of, bounds.left, width)
    return [group(labels[start:end], spans[start:end]) for start, end in pairwise([0, *ends])]


def _mend(pieces: Sequence[Runs]) -> Runs:
    labels = np.concatenate([piece.span_labels for piece in pieces])
    spans = np.concatenate([piece.spans for piece in pieces])
    return Runs(*_fuse(labels, spans, np.lexsort((spans[:, LEFT], spans[:, Y], labels))))


def _unfilled(labels: NDArray[np.uint32], counts: NDArray[np.int64]) -> Runs:
    """Objects with room for so many spans each."""
    starts = np.concatenate([[0], np.cumsum(counts)])
    return Runs(labels, starts, np.empty((starts[-1], 3), np.int32))


@kernel
def _copy(
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    chosen: NDArray[np.intp],
    targets: NDArray[np.int64],
    into: NDArray[np.int32],
) -> None:
    """Copy each chosen object's spans to where `targets` says that they begin."""
    for turn in range(len(chosen)):
        first = starts[chosen[turn]]
        for span in range(starts[chosen[turn] + 1] - first):
            for part in range(3):
                into[targets[turn] + span, part] = spans[first + span, part]


@kernel
def _trace(mask: NDArray[np.uint32], left: int, top: int) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    height, width = mask.shape
    most = height
    for y in range(height):  # Counting first is a vectorised pass, and saves growing the arrays.
        row = mask[y]
        for x in range(1, width):
            most += row[x] != row[x - 1]
    labels = np.empty(most, np.uint32)
    spans = np.empty((most, 3), np.int32)
    count = 0
    for y in range(height):
        row = mask[y]
        x = 0
        while x < width:
            label, start = row[x], x
            while x < width and row[x] == label:
                x += 1
            if label:
                labels[count] = label
                spans[count, Y], spans[count, LEFT], spans[count, RIGHT] = y + top, start + left, x + left
                count += 1
    return labels[:count], spans[:count]


@kernel
def _fuse(
    labels: NDArray[np.uint32], spans: NDArray[np.int32], order: NDArray[np.intp]
) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int32]]:
    """Gather sorted spans by label, mending those that a tile's edge had cut in two."""
    names = np.empty(len(order), np.uint32)
    starts = np.empty(len(order) + 1, np.int64)
    fused = np.empty((len(order), 3), np.int32)
    objects = count = 0
    for index in order:
        y, left, right = spans[index, Y], spans[index, LEFT], spans[index, RIGHT]
        if objects == 0 or labels[index] != names[objects - 1]:
            names[objects], starts[objects] = labels[index], count
            objects += 1
        elif y == fused[count - 1, Y] and left == fused[count - 1, RIGHT]:
            fused[count - 1, RIGHT] = right
            continue
        fused[count, Y], fused[count, LEFT], fused[count, RIGHT] = y, left, right
        count += 1
    starts[objects] = count
    return names[:objects].copy(), starts[: objects + 1].copy(), fused[:count]


@kernel
def _split(
    labels: NDArray[np.uint32],
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    row_of: NDArray[np.intp],
    column_of: NDArray[np.intp],
    origin: int,
    width: int,
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.int32]]:
    """A counting sort by tile of the spans, cut at the tiles' edges. Also gives where each tile's end."""
    columns = column_of[-1] + 1
    cursors = np.zeros((row_of[-1] + 1) * columns, np.int64)
    for span in range(len(spans)):
        for column in range(column_of[spans[span, LEFT]], column_of[spans[span, RIGHT] - 1] + 1):
            cursors[row_of[spans[span, Y]] * columns + column] += 1
    total = 0
    for tile in range(len(cursors)):
        cursors[tile], total = total, total + cursors[tile]
    names = np.empty(total, np.uint32)
    cut = np.empty((total, 3), np.int32)
    for index in range(len(labels)):
        for span in range(starts[index], starts[index + 1]):
            y, left, right = spans[span, Y], spans[span, LEFT], spans[span, RIGHT]
            for column in range(column_of[left], column_of[right - 1] + 1):
                tile, edge = row_of[y] * columns + column, origin + column * width
                at = cursors[tile]
                names[at], cut[at, Y] = labels[index], y
                cut[at, LEFT], cut[at, RIGHT] = max(left, edge), min(right, edge + width)
                cursors[tile] += 1
    return cursors, names, cut


@kernel
def _paint(
    labels: NDArray[np.uint32],
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    chosen: NDArray[np.intp],
    left: int,
    top: int,
    mask: NDArray[np.uint32],
) -> None:
    height, width = mask.shape
    for index in chosen[::-1]:
        for span in range(starts[index], starts[index + 1]):
            y = spans[span, Y] - top
            if 0 <= y < height:
                for x in range(max(spans[span, LEFT] - left, 0), min(spans[span, RIGHT] - left, width)):
                    mask[y, x] = labels[index]
