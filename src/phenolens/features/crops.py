"""Measurements of single-cell crops, in which a cell has no place and no neighbours."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import unique_names
from phenolens.features.families import Batch, measure_families
from phenolens.features.selection import FULL, select_features
from phenolens.features.table import Block, columns_of
from phenolens.imaging.crops import central_object
from phenolens.imaging.runs import trace
from phenolens.imaging.tiling import Box

if TYPE_CHECKING:
    import polars as pl

_OF_PLACE = re.compile(r"Cells_(Location|Neighbors|Context|Number|AreaShape_(Center|BoundingBoxM))|[XY]_centroid$")
_OF_ANY_DISC = re.compile(r"Disc_(AreaShape|Location|Neighbors)")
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
    bounds, labels = Box(0, 0, width, count * height), np.arange(1, count + 1, dtype=np.uint32)
    selection = select_features(FULL, channels, bounds, per_cell=True)

    def measured(name: str, inside: NDArray[np.bool_]) -> Block:
        batches = (Batch([each], [(bounds, pixels[at : at + 1])]) for at, each in enumerate(unique_names(channels)))
        runs = trace((inside * labels[:, None, None]).reshape(-1, width))
        return measure_families({name: runs}, bounds, batches, pixels.dtype, selection)

    cells = np.stack([central_object(crop) for crop in crops])
    block = Block.joined(labels, [measured("Cells", cells), measured("Disc", disc)])
    kept = [at for at, name in enumerate(block.names) if not (_OF_PLACE.match(name) or _OF_ANY_DISC.match(name))]
    return pl.DataFrame(columns_of(Block(labels, [block.names[at] for at in kept], block.values[kept]), labels))
