"""The cytoplasm, as CellProfiler's IdentifyTertiaryObjects defines it."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import CORNERS, SIDES
from phenolens.features.objects import Objects
from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y, group
from phenolens.kernels import kernel


def cytoplasm(cells: Runs, nuclei: Objects) -> Runs:
    """The cells less the inside of every nucleus, whatever its label.

    A nucleus's outline stays, so a cell that is no larger than its nucleus still has a cytoplasm.
    """
    holes = nuclei.select(nuclei.neighbours == SIDES | CORNERS).runs.spans
    ends = _raster_position(holes, RIGHT)
    order = np.argsort(ends)
    firsts = np.searchsorted(ends[order], _raster_position(cells.spans, LEFT), side="right")
    return group(*_subtract(cells.span_labels, cells.spans, holes.take(order, axis=0), firsts))


def _raster_position(spans: NDArray[np.int32], end: int) -> NDArray[np.int64]:
    return spans[:, Y].astype(np.int64) << 32 | spans[:, end]


@kernel
def _subtract(
    labels: NDArray[np.uint32], spans: NDArray[np.int32], holes: NDArray[np.int32], firsts: NDArray[np.intp]
) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    """`holes` are in raster order, and `firsts` is the first that ends after each span begins."""
    names = np.empty(len(spans) + len(holes), np.uint32)  # A hole cuts at most one span in two.
    rest = np.empty((len(names), 3), np.int32)
    count = 0
    for span in range(len(spans)):
        y, left, right = spans[span, Y], spans[span, LEFT], spans[span, RIGHT]
        hole = firsts[span]
        while left < right:
            stop = resume = right
            if hole < len(holes) and holes[hole, Y] == y and holes[hole, LEFT] < right:
                stop, resume = holes[hole, LEFT], holes[hole, RIGHT]
                hole += 1
            if left < stop:
                names[count], rest[count, Y], rest[count, LEFT], rest[count, RIGHT] = (
                    labels[span],
                    y,
                    left,
                    stop,
                )
                count += 1
            left = resume
    return names[:count], rest[:count]
