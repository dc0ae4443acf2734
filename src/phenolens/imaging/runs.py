"""A label mask as horizontal runs of pixels, grouped by object.

Runs are a small fraction of a mask's size, carry image coordinates, and join across tiles, so an object can
be handled whole without holding the mask that it lies in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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

    def take(self, indices: NDArray[np.integer[Any]]) -> "Runs":
        """The objects at these positions, which must ascend."""
        counts = self.starts[indices + 1] - self.starts[indices]
        starts = np.concatenate([[0], np.cumsum(counts)])
        rows = np.repeat(self.starts[indices] - starts[:-1], counts) + np.arange(starts[-1])
        return Runs(self.labels[indices], starts, self.spans[rows])

    def touching(self, box: Box) -> NDArray[np.intp]:
        """Positions of the objects whose bounding box overlaps `box`."""
        left, top, right, bottom = self.boxes.T
        return np.flatnonzero(
            (left < box.right) & (right > box.left) & (top < box.bottom) & (bottom > box.top)
        )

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
    return _grouped(labels, spans)


def join(pieces: Sequence[Runs]) -> Runs:
    """The objects of several tiles as one set: a label that is in several becomes one object."""
    if len(pieces) == 1:
        return pieces[0]
    labels = np.concatenate([np.repeat(piece.labels, np.diff(piece.starts)) for piece in pieces])
    return _grouped(labels, np.concatenate([piece.spans for piece in pieces]))


def _grouped(labels: NDArray[np.uint32], spans: NDArray[np.int32]) -> Runs:
    order = np.lexsort((spans[:, LEFT], spans[:, Y], labels))
    return Runs(*_fuse(labels, spans, order))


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
