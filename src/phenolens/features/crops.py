"""Measurements of single-cell crops, in which a cell has no place and no neighbours."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import PREFIX
from phenolens.features.field import measure
from phenolens.features.selection import FULL
from phenolens.imaging.crops import central_object

if TYPE_CHECKING:
    import polars as pl

_OF_PLACE = re.compile(r"Cells_(Location|Neighbors|Context|Number|AreaShape_(Center|BoundingBoxM))|[XY]_centroid$")
_DISC = 3 / 8  # Its radius, as a share of the crop's side.


def without_places(cells: "pl.DataFrame") -> "pl.DataFrame":
    """A cell table without the features that only say where a crop was laid among others."""
    return cells.drop(name for name in cells.columns if _OF_PLACE.match(name))


def measure_crops(crops: NDArray[Any], channels: Sequence[str]) -> "pl.DataFrame":
    """A row for each of (crop, channel, y, x): the `full` features of its central object, and of a central disc.

    The disc's, which begin with `Disc_`, hold whatever a threshold misses, such as a pale cytoplasm.
    """
    import polars as pl

    count, _, height, width = crops.shape
    y, x = np.ogrid[:height, :width]
    disc = np.hypot(y - (height - 1) / 2, x - (width - 1) / 2) <= max(_DISC * min(height, width), 1)
    pixels = crops.swapaxes(0, 1).reshape(len(channels), -1, width)

    def measured(inside: NDArray[np.bool_]) -> pl.DataFrame:
        mask = (inside * np.arange(1, count + 1, dtype=np.uint32)[:, None, None]).reshape(-1, width)
        cells = without_places(measure(pixels, mask, channels=channels, features=FULL, per_cell=True))
        return cells.drop(name for name in cells.columns if name.startswith(PREFIX))

    of_disc = measured(disc).select(pl.exclude("^Cells_AreaShape_.*$"))
    of_object = measured(np.stack([central_object(crop) for crop in crops]))
    return of_object.hstack(of_disc.rename(lambda name: name.replace("Cells_", "Disc_", 1)))
