"""How deep each pixel lies in its object: an exact Euclidean distance transform of runs."""

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import LEFT, RIGHT, Y
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel

_FAR = 1 << 20
_NOWHERE = Box(-1, -1, -1, -1)


def squared_depths(
    spans: NDArray[np.int32], offsets: NDArray[np.int64], pairs: NDArray[np.int64], *, within: Box = _NOWHERE
) -> NDArray[np.float32]:
    """The square of the distance to the nearest pixel outside the object, which must be `within` the image if given."""
    return _squared_depths(spans, offsets, pairs, *within)


@kernel
def _squared_depths(
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    pairs: NDArray[np.int64],
    left: int,
    top: int,
    right: int,
    bottom: int,
) -> NDArray[np.float32]:
    """Up and down the columns, then along each span."""
    vertical = np.empty((2, offsets[-1]), np.int32)
    for way in range(2):
        steps = vertical[way]
        for span in range(len(spans)):
            row = steps[offsets[span] : offsets[span + 1]]
            step = _FAR if spans[span, Y] == (bottom - 1 if way else top) else 1
            for x in range(len(row)):
                row[x] = step
        for turn in range(len(pairs)):
            pair = len(pairs) - 1 - turn if way else turn
            known, new = pairs[pair, way], pairs[pair, 1 - way]
            first = max(spans[known, LEFT], spans[new, LEFT])
            source = steps[offsets[known] + first - spans[known, LEFT] :]
            target = steps[offsets[new] + first - spans[new, LEFT] :]
            for x in range(min(spans[known, RIGHT], spans[new, RIGHT]) - first):
                target[x] = source[x] + 1
    squares = np.empty(offsets[-1], np.float32)
    for pixel in range(len(squares)):
        vertical[0, pixel] = min(vertical[0, pixel], vertical[1, pixel])
    for span in range(len(spans)):
        row = vertical[0, offsets[span] : offsets[span + 1]]
        before, after = _FAR if spans[span, LEFT] == left else 1, _FAR if spans[span, RIGHT] == right else 0
        for x in range(len(row)):
            reach = min(x + before, len(row) - x + after, row[x])
            best, aside = reach * reach, 1
            while aside * aside < best and aside < len(row):
                rise = min(row[np.uintp(max(x - aside, 0))], row[np.uintp(min(x + aside, len(row) - 1))])
                best = min(best, aside * aside + rise * rise)
                aside += 1
            squares[offsets[span] + x] = best if best < _FAR * _FAR else np.inf
    return squares
