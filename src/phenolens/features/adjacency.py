"""Which of an object's pixels touch, worked out from its runs with no mask."""

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y, group
from phenolens.kernels import kernel

NORTH, EAST, SOUTH, WEST, NORTH_EAST, SOUTH_EAST, SOUTH_WEST, NORTH_WEST = (1 << bit for bit in range(8))
SIDES = NORTH | EAST | SOUTH | WEST
CORNERS = NORTH_EAST | SOUTH_EAST | SOUTH_WEST | NORTH_WEST


def contacts(runs: Runs) -> NDArray[np.int64]:
    """The pairs (upper, lower) of an object's spans that touch by a side or a corner, from the top down."""
    return _contacts(runs.starts, runs.spans)


def count_pieces(runs: Runs) -> int:
    """How many separate pieces the objects have in all. Pixels that share a corner are connected."""
    from scipy.sparse import coo_array, csgraph

    upper, lower = contacts(runs).T
    graph = coo_array((np.ones(len(upper), bool), (upper, lower)), shape=(len(runs.spans),) * 2)
    return int(csgraph.connected_components(graph, directed=False, return_labels=False))


def select(runs: Runs, keep: NDArray[np.bool_]) -> Runs:
    """The runs of only the pixels that `keep` marks, in gathered order."""
    return group(*_select(runs.span_labels, runs.spans, keep))


@kernel
def _contacts(starts: NDArray[np.int64], spans: NDArray[np.int32]) -> NDArray[np.int64]:
    pairs = np.empty((2 * len(spans), 2), np.int64)  # Two rows have fewer contacts than spans.
    count = 0
    for index in range(len(starts) - 1):
        first = starts[index]
        for lower in range(starts[index], starts[index + 1]):
            above, left, right = spans[lower, Y] - 1, spans[lower, LEFT], spans[lower, RIGHT]
            while spans[first, Y] < above or (spans[first, Y] == above and spans[first, RIGHT] < left):
                first += 1
            upper = first
            while spans[upper, Y] == above and spans[upper, LEFT] <= right:
                pairs[count, 0], pairs[count, 1] = upper, lower
                count += 1
                upper += 1
    return pairs[:count]


@kernel
def neighbours(spans: NDArray[np.int32], offsets: NDArray[np.int64], pairs: NDArray[np.int64]) -> NDArray[np.uint8]:
    """For each pixel in gathered order, the directions in which its neighbour is in the same object."""
    bits = np.empty(offsets[-1], np.uint8)
    for pixel in range(len(bits)):
        bits[pixel] = EAST | WEST
    for span in range(len(spans)):
        bits[offsets[span]] ^= WEST
        bits[offsets[span + 1] - 1] ^= EAST
    for pair in range(len(pairs)):
        upper, lower = pairs[pair, 0], pairs[pair, 1]
        for step, down, up in ((-1, SOUTH_WEST, NORTH_EAST), (0, SOUTH, NORTH), (1, SOUTH_EAST, NORTH_WEST)):
            left = max(spans[upper, LEFT], spans[lower, LEFT] - step)
            length = min(spans[upper, RIGHT], spans[lower, RIGHT] - step) - left
            above = bits[offsets[upper] + left - spans[upper, LEFT] :]
            below = bits[offsets[lower] + left + step - spans[lower, LEFT] :]
            for x in range(length):
                above[x] |= down
                below[x] |= up
    return bits


@kernel
def links(spans: NDArray[np.int32], offsets: NDArray[np.int64], pairs: NDArray[np.int64]) -> NDArray[np.int32]:
    steps = np.zeros((2, offsets[-1]), np.int32)
    for pair in range(len(pairs)):
        upper, lower = pairs[pair, 0], pairs[pair, 1]
        left = max(spans[upper, LEFT], spans[lower, LEFT])
        above, below = offsets[upper] + left - spans[upper, LEFT], offsets[lower] + left - spans[lower, LEFT]
        ups, downs = steps[0, below:], steps[1, above:]
        for x in range(min(spans[upper, RIGHT], spans[lower, RIGHT]) - left):
            ups[x], downs[x] = above - below, below - above
    return steps


@kernel
def edge(
    spans: NDArray[np.int32], offsets: NDArray[np.int64], bits: NDArray[np.uint8], width: int, height: int
) -> NDArray[np.intp]:
    """The pixels that lack a neighbour on a side that is inside an image of this size."""
    found = np.empty(len(bits), np.intp)
    count = 0
    for span in range(len(spans)):
        y, left = spans[span, Y], spans[span, LEFT]
        beyond = NORTH * (y == 0) | SOUTH * (y == height - 1)
        for x in range(left, spans[span, RIGHT]):
            pixel = offsets[span] + x - left
            found[count] = pixel
            count += (bits[pixel] | beyond | WEST * (x == 0) | EAST * (x == width - 1)) & SIDES != SIDES
    return found[:count]


@kernel
def _select(
    labels: NDArray[np.uint32], spans: NDArray[np.int32], keep: NDArray[np.bool_]
) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    most = len(spans)
    for pixel in range(1, len(keep)):
        most += keep[pixel] > keep[pixel - 1]
    names = np.empty(most, np.uint32)
    kept = np.empty((most, 3), np.int32)
    count = pixel = 0
    for span in range(len(spans)):
        inside = False
        for x in range(spans[span, LEFT], spans[span, RIGHT]):
            if keep[pixel]:
                if not inside:
                    names[count], kept[count, Y], kept[count, LEFT] = labels[span], spans[span, Y], x
                    count += 1
                kept[count - 1, RIGHT] = x + 1
            inside = keep[pixel]
            pixel += 1
    return names[:count], kept[:count]
