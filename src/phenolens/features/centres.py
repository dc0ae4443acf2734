"""Each object's deepest pixel, from which its radial distribution is measured."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Objects
from phenolens.features.ties import candidates, outermost_after_quicksort
from phenolens.imaging.runs import LEFT, Y
from phenolens.kernels import kernel


def deepest_pixels(objects: Objects, squares: NDArray[np.float32]) -> NDArray[np.int64]:
    """Each object's pixel of the greatest squared depth, in gathered order.

    Most objects have several. In a field it is CellProfiler's pick of them, and otherwise the first.
    """
    deepest, firsts = candidates(squares, objects.offsets, np.maximum)
    if not objects.whole_field or len(deepest) == len(objects.runs):
        return deepest[firsts[:-1]]
    field = np.zeros((objects.bounds.height, objects.bounds.width), np.int64)
    _paint(objects.runs.spans, objects.span_offsets, squares, deepest, field)
    return deepest[outermost_after_quicksort(field.ravel(), firsts, last=True)]


@kernel
def _paint(
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    squares: NDArray[np.float32],
    deepest: NDArray[np.intp],
    field: NDArray[np.int64],
) -> None:
    """A pixel's upper bits are its squared depth. The lower ones tag it with its place in `deepest`, from 1."""
    tagged = 0
    for span in range(len(spans)):
        row, own = field[spans[span, Y], spans[span, LEFT] :], squares[offsets[span] : offsets[span + 1]]
        for x in range(len(own)):
            row[x] = np.int64(np.int32(min(own[x], np.float32(1 << 30)))) << 32
        while tagged < len(deepest) and deepest[tagged] < offsets[span + 1]:
            row[deepest[tagged] - offsets[span]] += tagged + 1
            tagged += 1
