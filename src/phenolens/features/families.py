"""CellProfiler's families of features, the sets that are made of them, and how they are applied."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, listing
from phenolens.features.area_shape import area_shape
from phenolens.features.cytoplasm import cytoplasm
from phenolens.features.intensity import intensity
from phenolens.features.objects import Columns, Objects
from phenolens.features.pixels import full_scale, gather_pixels
from phenolens.features.table import Block, all_labels
from phenolens.imaging.runs import Runs
from phenolens.imaging.tiling import Box

SHAPE_FAMILIES: dict[str, Callable[[Objects], Columns]] = {"area_shape": area_shape}
"""Families that need only the masks."""

CHANNEL_FAMILIES: dict[str, Callable[[Objects, NDArray[np.float32], float], Columns]] = {"intensity": intensity}
"""Families of one channel's gathered pixels and their full scale. The channel's name ends each column's."""

MARKERS = "markers"
FAMILIES = {"basic": ("area_shape", "intensity")}
FEATURE_SETS = (MARKERS, *FAMILIES)


class Batch(NamedTuple):
    """Some channels, and windows of their (channel, y, x) pixels that between them cover the objects."""

    channels: Sequence[str]
    windows: Iterable[tuple[Box, NDArray[Any]]]


def check_feature_set(name: str) -> None:
    if name not in FEATURE_SETS:
        raise InputError(f"There is no feature set '{name}'. Choose from: {listing(FEATURE_SETS)}.")


def compartments(
    cells: Runs | None, nuclei: Runs | None, bounds: Box, *, nuclei_within: Runs | None = None
) -> dict[str, Objects]:
    """The objects of each compartment that the masks give.

    If these are only some of an image's objects, `nuclei_within` is every nucleus that overlaps the cells.
    """
    found = {name: Objects(runs, bounds) for name, runs in (("Nuclei", nuclei), ("Cells", cells)) if runs is not None}
    if cells is not None and nuclei is not None:
        holes = found["Nuclei"] if nuclei_within is None else Objects(nuclei_within, bounds)
        found["Cytoplasm"] = Objects(cytoplasm(cells, holes), bounds)
    return found


def measure_families(
    found: Mapping[str, Objects], batches: Iterable[Batch], dtype: np.dtype[Any], features: str
) -> Block:
    """The set called `features` for every compartment. Only one batch of channels is held at a time."""
    chosen = FAMILIES[features]
    columns: dict[str, Columns] = {name: {} for name in found}
    for name, objects in found.items():
        for shape_family in (SHAPE_FAMILIES[key] for key in chosen if key in SHAPE_FAMILIES):
            columns[name] |= shape_family(objects)
    for batch in batches:
        for name, gathered in _gather(found, batch).items():
            for channel, values in zip(batch.channels, gathered, strict=True):
                for family in (CHANNEL_FAMILIES[key] for key in chosen if key in CHANNEL_FAMILIES):
                    measured = family(found[name], values, full_scale(dtype))
                    columns[name] |= {f"{feature}_{channel}": row for feature, row in measured.items()}
    labels = all_labels(*(objects.runs for objects in found.values()))
    names = [f"{name}_{feature}" for name in found for feature in columns[name]]
    parts = [
        Block(found[name].runs.labels, list(own), np.stack(list(own.values()))).aligned(labels)
        for name, own in columns.items()
    ]
    return Block(labels, names, np.concatenate(parts))


def _gather(found: Mapping[str, Objects], batch: Batch) -> dict[str, NDArray[np.float32]]:
    """Each compartment's pixels, in single precision as in CellProfiler."""
    gathered = {
        name: np.empty((len(batch.channels), objects.offsets[-1]), np.float32) for name, objects in found.items()
    }
    for window, pixels in batch.windows:
        for name, objects in found.items():
            gather_pixels(pixels, window, objects, gathered[name])
    return gathered
