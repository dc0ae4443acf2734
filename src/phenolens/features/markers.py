"""The `markers` set: the table of MCMICRO's mcquant."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import IDENTIFIERS, unique_names
from phenolens.features.ellipse import centroids
from phenolens.features.objects import Objects

CELL_ID = "CellID"
SHAPE_COLUMNS = (
    "X_centroid",
    "Y_centroid",
    "Area",
    "MajorAxisLength",
    "MinorAxisLength",
    "Eccentricity",
    "Solidity",
    "Extent",
    "Orientation",
)


def marker_columns(channels: Sequence[str]) -> tuple[str, ...]:
    """The column of each channel's mean: the channel's name, unless another column has it.

    >>> marker_columns(["DAPI", "Area", "DAPI"])
    ('DAPI_1', 'Area_mean', 'DAPI_2')
    """
    taken = {CELL_ID, *SHAPE_COLUMNS, *IDENTIFIERS}
    return unique_names([f"{name}_mean" if name in taken else name for name in channels])


def marker_shapes(objects: Objects) -> NDArray[np.float64]:
    """A row for each of `SHAPE_COLUMNS`, in pixels and radians."""
    areas, ellipses = objects.runs.areas, objects.ellipses
    solidity, extent = areas / objects.hulls.areas(), areas / objects.box_areas
    return np.stack([*centroids(objects.runs), areas, *ellipses.axes(), solidity, extent, ellipses.orientation()])
