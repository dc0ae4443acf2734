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
    shapes = shapely.polygons(shapely.linearrings(corners, indices=np.repeat(owners, 4)))
    stacked = (np.diff(top) == 1) & (left[1:] < right[:-1]) & (right[1:] > left[:-1])
    for index in np.unique(owners[1:][~stacked & (np.diff(owners) == 0)]):
        own = slice(*runs.starts[index : index + 2])
        shapes[index] = shapely.union_all(shapely.box(left[own], top[own], right[own], top[own] + 1))
    return np.asarray(shapely.simplify(shapes, 0, preserve_topology=False))
