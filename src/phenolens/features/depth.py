"""How deep each pixel lies in its object: an exact Euclidean distance transform of runs."""

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import LEFT, RIGHT, Y
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel

_FAR = 1 << 20
_LANES = 32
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
    longest = 0
    for span in range(len(spans)):
        longest = max(longest, offsets[span + 1] - offsets[span])
    rises, best = np.empty(3 * longest + _LANES, np.float32), np.zeros(longest + _LANES, np.float32)
    for at in range(len(rises)):
        rises[at] = np.inf
    for span in range(len(spans)):
        start, length, reach = offsets[span], offsets[span + 1] - offsets[span], 0
        above, below, own, row = vertical[0, start:], vertical[1, start:], rises[longest:], squares[start:]
        before, after = _FAR if spans[span, LEFT] == left else 1, _FAR if spans[span, RIGHT] == right else 0
        for x in range(length):
            rise = min(above[x], below[x])
            nearest = min(x + before, length - x + after, rise)
            own[x], best[x] = np.float32(rise) * np.float32(rise), np.float32(nearest) * np.float32(nearest)
            reach = max(reach, nearest)
        # A whole span tries each sideways distance at once, in whole vectors.
        for aside in range(1, min(reach, length)):
            square, leftward, rightward = (
                np.float32(aside * aside),
                np.uintp(longest - aside),
                np.uintp(longest + aside),
            )
            for lane in range(np.uintp((length + _LANES - 1) // _LANES * _LANES)):
                best[lane] = min(best[lane], square + min(rises[leftward + lane], rises[rightward + lane]))
        for x in range(length):
            row[x], own[x] = best[x] if best[x] < _FAR * _FAR else np.inf, np.inf
    return squares
