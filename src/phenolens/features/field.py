"""Measure an image that is in memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import unique_names
from phenolens.errors import InputError, counted
from phenolens.features.families import (
    FEATURE_SETS,
    MARKERS,
    Batch,
    check_feature_set,
    compartments,
    measure_families,
)
from phenolens.features.markers import SHAPE_COLUMNS, marker_columns, marker_shapes
from phenolens.features.objects import Objects
from phenolens.features.pixels import sum_pixels
from phenolens.features.table import Block, cell_table
from phenolens.imaging.runs import Runs, join, split, trace
from phenolens.imaging.tiling import Box
from phenolens.kernels import PIXEL_TYPES

if TYPE_CHECKING:
    import polars as pl


def measure(
    pixels: NDArray[Any],
    cells: NDArray[Any] | None = None,
    nuclei: NDArray[Any] | None = None,
    *,
    channels: Sequence[str],
    features: str = MARKERS,
) -> "pl.DataFrame":
    """The cell table of (channel, y, x) `pixels`: a row for each label in either (y, x) mask, ascending.

    A nucleus belongs to the cell with the same label. `markers` measures the cells, or the nuclei if they are
    given alone; `basic` measures each compartment. What cannot be computed is null.

    >>> table = measure(np.array([[[2, 4, 9]]]), np.array([[7, 7, 0]]), channels=["CD3"])
    >>> table.select("Metadata_Label", "Metadata_X", "CD3", "Area").rows()
    [(7, 0.5, 3.0, 2.0)]
    """
    check_feature_set(features)
    if pixels.ndim != 3 or len(pixels) != len(channels):
        raise InputError(
            f"The pixels have the shape {pixels.shape}, with {counted(len(channels), 'channel name')}. "
            "Give them as (channel, y, x), with a name for each channel."
        )
    bounds = Box(0, 0, pixels.shape[2], pixels.shape[1])
    cell_runs = None if cells is None else _trace_labels(cells, "cell", pixels.shape[1:])
    nuclear_runs = None if nuclei is None else _trace_labels(nuclei, "nuclear", pixels.shape[1:])
    runs = outermost(cell_runs, nuclear_runs)
    if features == MARKERS:
        values = [sum_pixels(pixels, bounds, runs) / runs.areas, marker_shapes(Objects(runs, bounds))]
        block = Block(runs.labels, marker_columns(channels) + SHAPE_COLUMNS, np.concatenate(values))
    else:
        batches = (Batch([name], [(bounds, pixels[[at]])]) for at, name in enumerate(unique_names(channels)))
        block = measure_families(compartments(cell_runs, nuclear_runs, bounds), batches, pixels.dtype, features)
    return cell_table(cell_runs, nuclear_runs, bounds, block)


def outermost(cells: Runs | None, nuclei: Runs | None) -> Runs:
    """The cells if there is a mask of them, or else the nuclei."""
    runs = nuclei if cells is None else cells
    if runs is None:
        raise InputError("There is nothing to measure. Give a mask of cells, of nuclei or of both.")
    return runs


def compile_kernels() -> None:
    """Run every kernel of the features and of `Runs` on every type of pixel, so that its code is cached."""
    mask = np.ones((3, 3), np.uint32)
    for dtype in PIXEL_TYPES:
        for features in FEATURE_SETS:
            measure(mask[None].astype(dtype), mask, mask, channels=["any"], features=features)
    bounds = Box(0, 0, 3, 3)
    join(split(trace(mask), bounds, 2, 2)).paint(bounds)


def _trace_labels(mask: NDArray[Any], kind: str, shape: tuple[int, ...]) -> Runs:
    if mask.shape != shape:
        raise InputError(
            f"The {kind} mask has the shape {mask.shape} and each channel {shape}. Give this image's mask."
        )
    with np.errstate(invalid="ignore"):
        labels = mask.astype(np.uint32, copy=False)
    if not np.can_cast(mask.dtype, np.uint32) and not np.array_equal(labels, mask):
        raise InputError(
            f"The {kind} mask holds {mask[labels != mask][0]}, which is not a label. "
            f"Give whole numbers from 0 (the background) to {np.iinfo(np.uint32).max:,}."
        )
    return trace(labels)
