"""Objects as polygons that follow their pixels' edges exactly. A pixel's centre is a whole number."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenolens.imaging.runs import Runs, Y

Floats = NDArray[np.float64]


def outline_objects(runs: Runs) -> NDArray[Any]:
    """A valid polygon for each object, with its holes; several polygons for one in pieces.

    >>> from phenolens.imaging.runs import trace
    >>> outline_objects(trace(np.array([[7, 7], [7, 7]])))[0].normalize().wkt
    'POLYGON ((-0.5 -0.5, -0.5 1.5, 1.5 1.5, 1.5 -0.5, -0.5 -0.5))'
    """
    if not runs:
        return np.empty(0, object)
    # A stack has one span in each row, overlapping the one above. Most objects are one stack and the rest are a few,
    # whose union is much quicker than that of a rectangle for each span.
    owners, place = np.repeat(np.arange(len(runs)), np.diff(runs.starts)), np.arange(len(runs.spans))
    opens_row = (np.diff(owners, prepend=-1) != 0) | (np.diff(runs.spans[:, Y], prepend=0) != 0)
    place_in_row = place - np.maximum.accumulate(place * opens_row)
    top, left, right = runs.spans[np.lexsort((place_in_row, owners))].T - 0.5
    stacked = (np.diff(owners) == 0) & (np.diff(top) == 1) & (left[1:] < right[:-1]) & (right[1:] > left[:-1])
    stacks = _outline_stacks(top, left, right, stacked)
    firsts = np.searchsorted(np.flatnonzero(np.r_[True, ~stacked]), runs.starts)
    shapes, several = stacks[firsts[:-1]], np.flatnonzero(np.diff(firsts) > 1)
    for index in several:
        shapes[index] = shapely.union_all(stacks[firsts[index] : firsts[index + 1]])
    shapes[several] = shapely.simplify(shapes[several], 0, preserve_topology=False)
    return np.asarray(shapes)


def _outline_stacks(top: Floats, left: Floats, right: Floats, stacked: NDArray[np.bool_]) -> NDArray[Any]:
    """A ring goes down the spans' right ends and up their left ends. `stacked` marks those that the next continues."""
    starts = np.flatnonzero(np.r_[True, ~stacked, True])
    stack = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    place, first, stop = np.arange(len(stack)), starts[stack], starts[stack + 1]
    down, up = 4 * first + 2 * (place - first), 4 * stop - 1 - 2 * (place - first)
    corners = np.empty((4 * len(stack), 2))
    for at, x, y in ((down, right, top), (down + 1, right, top + 1), (up, left, top), (up - 1, left, top + 1)):
        corners[at] = np.column_stack([x, y])
    # Spans that end alike would leave corners on a straight edge.
    turns = np.ones(len(corners), np.bool_)
    for ends, upper, lower in ((right, down + 1, down), (left, up - 1, up)):
        straight = np.flatnonzero(stacked & (np.diff(ends) == 0))
        turns[upper[straight]] = turns[lower[straight + 1]] = False
    return np.asarray(shapely.polygons(shapely.linearrings(corners[turns], indices=np.repeat(stack, 4)[turns])))
