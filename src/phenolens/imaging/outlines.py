"""Objects as polygons that follow their pixels' edges exactly. A pixel's centre is a whole number."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenolens.imaging.runs import Runs


def outline_objects(runs: Runs) -> NDArray[Any]:
    """A valid polygon for each object, with its holes; several polygons for one in pieces.

    >>> from phenolens.imaging.runs import trace
    >>> outline_objects(trace(np.array([[7, 7], [7, 7]])))[0].normalize().wkt
    'POLYGON ((-0.5 -0.5, -0.5 1.5, 1.5 1.5, 1.5 -0.5, -0.5 -0.5))'
    """
    top, left, right = runs.spans.T - 0.5
    owners = np.repeat(np.arange(len(runs)), np.diff(runs.starts))
    # Most objects have one span in each row, overlapping the one above. Their ring goes down the spans' right ends
    # and up their left ends, which needs no union of rectangles.
    place, first, stop = np.arange(len(owners)), runs.starts[owners], runs.starts[owners + 1]
    down, up = 4 * first + 2 * (place - first), 4 * stop - 1 - 2 * (place - first)
    corners = np.empty((4 * len(owners), 2))
    for at, x, y in ((down, right, top), (down + 1, right, top + 1), (up, left, top), (up - 1, left, top + 1)):
        corners[at] = np.column_stack([x, y])
    # Spans that end alike would leave corners on a straight edge.
    same_object, turns = np.diff(owners) == 0, np.ones(len(corners), np.bool_)
    for ends, upper, lower in ((right, down + 1, down), (left, up - 1, up)):
        straight = np.flatnonzero(same_object & (np.diff(ends) == 0))
        turns[upper[straight]] = turns[lower[straight + 1]] = False
    shapes = shapely.polygons(shapely.linearrings(corners[turns], indices=np.repeat(owners, 4)[turns]))
    stacked = (np.diff(top) == 1) & (left[1:] < right[:-1]) & (right[1:] > left[:-1])
    others = np.unique(owners[1:][~stacked & same_object])
    for index in others:
        own = slice(*runs.starts[index : index + 2])
        shapes[index] = shapely.union_all(shapely.box(left[own], top[own], right[own], top[own] + 1))
    shapes[others] = shapely.simplify(shapes[others], 0, preserve_topology=False)
    return np.asarray(shapes)
