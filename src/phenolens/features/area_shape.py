"""The AreaShape family: CellProfiler's MeasureObjectSizeShape, in pixels and degrees."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import CORNERS, SIDES
from phenolens.features.ellipse import centroids
from phenolens.features.objects import Columns, Objects
from phenolens.features.sorting import sort_within

# The length of outline that a border pixel stands for, by how many other border pixels share a side and
# how many a corner with it (Benkrid and Crookes 2000, as scikit-image applies it).
_STEPS = np.zeros((5, 5))
_STEPS[2:4, :3] = 1
_STEPS[0, 2] = _STEPS[1, 3] = np.sqrt(2)
_STEPS[1, 1:3] = (1 + np.sqrt(2)) / 2
_STEP_BY_NEIGHBOURS = _STEPS[np.bitwise_count(np.arange(256) & SIDES), np.bitwise_count(np.arange(256) & CORNERS)]


def area_shape(objects: Objects) -> Columns:
    areas, ellipses = objects.runs.areas, objects.ellipses
    left, top, right, bottom = objects.runs.boxes.T
    x, y = centroids(objects.runs)
    major, minor, eccentricity = ellipses.axes()
    convex_areas = objects.hulls.areas()
    narrowest, longest = objects.hulls.feret_diameters()
    perimeters = _perimeters(objects)
    compactness = np.where(perimeters > 0, perimeters**2 / (4 * np.pi * areas), np.nan)
    # CellProfiler 4.2 has an older scikit-image, which turns an exactly diagonal object the other way.
    turn = np.where(ellipses.xx == ellipses.yy, -1, 1)
    columns: Columns = {
        "Area": areas,
        "BoundingBoxArea": objects.box_areas,
        "BoundingBoxMaximum_X": right,
        "BoundingBoxMaximum_Y": bottom,
        "BoundingBoxMinimum_X": left,
        "BoundingBoxMinimum_Y": top,
        "Center_X": x,
        "Center_Y": y,
        "Compactness": compactness,
        "ConvexArea": convex_areas,
        "Eccentricity": eccentricity,
        "EquivalentDiameter": np.sqrt(4 * areas / np.pi),
        "EulerNumber": _euler_numbers(objects),
        "Extent": areas / objects.box_areas,
        "FormFactor": 1 / compactness,
        "MajorAxisLength": major,
        "MaxFeretDiameter": longest,
        "MinFeretDiameter": narrowest,
        "MinorAxisLength": minor,
        "Orientation": turn * np.degrees(ellipses.orientation()),
        "Perimeter": perimeters,
        "Solidity": areas / convex_areas,
        **_radii(objects),
    }
    return {f"AreaShape_{name}": columns[name] for name in sorted(columns)}


def _perimeters(objects: Objects) -> NDArray[np.float64]:
    border = objects.select(objects.neighbours & SIDES != SIDES)
    return border.total(_STEP_BY_NEIGHBOURS.take(border.neighbours))


def _euler_numbers(objects: Objects) -> NDArray[np.int64]:
    """Pieces less holes, which for a graph of spans is its nodes less its links."""
    starts = objects.runs.starts
    return np.diff(starts - np.searchsorted(objects.contacts[:, 1], starts))


def _radii(objects: Objects) -> Columns:
    """Statistics of the distance from each pixel to the nearest that is not in its object."""
    offsets, areas = objects.offsets, objects.runs.areas
    depths = np.sqrt(sort_within(objects.squared_depths, offsets), dtype=np.float64)
    return {
        "MaximumRadius": depths[offsets[1:] - 1],
        "MeanRadius": objects.total(depths) / areas,
        "MedianRadius": (depths[offsets[:-1] + (areas - 1) // 2] + depths[offsets[:-1] + areas // 2]) / 2,
    }
