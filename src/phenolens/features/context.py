"""The Context family: how crowded a cell is, and how deep in its colony (Snijder et al. 2009)."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.nearest import nearest_others
from phenolens.features.objects import Columns
from phenolens.imaging.runs import Runs, Y, group
from phenolens.imaging.tiling import Box

Floats = NDArray[np.float64]

_NEAREST = 10
_PER_AREA = 100 * 100
_STEPS_PER_CELL = 6
_MOST_POINTS = 1 << 24


def context(runs: Runs, centres: Floats, bounds: Box) -> Columns:
    """`centres` are the (x, y) of all the image's objects."""
    return {
        "Context_LocalDensity": _local_density(centres, bounds),
        "Context_DistanceToColonyEdge": _distance_to_colony_edge(runs, centres, bounds),
    }


def _local_density(centres: Floats, bounds: Box) -> Floats:
    """Other cells per 100 x 100 pixels, in what the image holds of the disc that reaches the tenth nearest."""
    nearest = min(_NEAREST, len(centres) - 1)
    if nearest < 1:
        return np.full(len(centres), np.nan)
    radii = np.linalg.norm(nearest_others(centres, nearest)[1][-1], axis=1)
    x, y = (centres + 0.5).T / radii
    sides = np.minimum([x, bounds.width / radii - x], 1), np.minimum([y, bounds.height / radii - y], 1)
    seen = sum(_quadrant(across, down) for across in sides[0] for down in sides[1])
    density: Floats = _PER_AREA * nearest / (seen * radii**2)
    return density


def _quadrant(width: Floats, height: Floats) -> Floats:
    """The area of the unit disc within a rectangle that has a corner at its centre.

    >>> float(_quadrant(np.array(1.0), np.array(1.0)) * 4), float(_quadrant(np.array(0.5), np.array(0.5)))
    (3.141592653589793, 0.25)
    """
    level = np.minimum(np.sqrt(1 - height**2), width)  # Up to here, the rectangle's side is inside the disc.
    under_arc = [(x * np.sqrt(1 - x**2) + np.arcsin(x)) / 2 for x in (level, width)]
    area: Floats = level * height + (under_arc[1] - under_arc[0])
    return area


def _distance_to_colony_edge(runs: Runs, centres: Floats, bounds: Box) -> Floats:
    """Pixels to the nearest open ground: where a disc twice as wide as the median cell fits between the cells.

    It is found on a grid of a sixth of a cell, which on a large slide is coarser so as to bound the memory.
    """
    import cv2

    if not runs:
        return np.empty(0)
    diameter = np.sqrt(4 * np.median(runs.areas) / np.pi)
    step = int(np.ceil(max(diameter / _STEPS_PER_CELL, np.sqrt(bounds.width * bounds.height / _MOST_POINTS))))
    grid = Box(0, 0, -(-bounds.width // step), -(-bounds.height // step))
    on_grid = -(-runs.spans[runs.spans[:, Y] % step == 0] // step)
    covered = group(np.ones(len(on_grid), np.uint32), on_grid).paint(grid).astype(np.uint8)
    radius = max(round(diameter / step), 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    colonies = cv2.morphologyEx(covered, cv2.MORPH_CLOSE, disc)
    if colonies.all():
        return np.full(len(runs), np.nan)
    depths = cv2.distanceTransform(colonies, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    x, y = np.minimum(np.rint(centres / step).astype(np.intp), [grid.width - 1, grid.height - 1]).T
    squares = np.rint(depths[y, x].astype(np.float64) ** 2)  # OpenCV's last bit varies from call to call.
    distances: Floats = np.maximum(np.sqrt(squares) - 0.5, 0) * step
    return distances
