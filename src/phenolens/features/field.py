"""Measure an image that is in memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import unique_names
from phenolens.errors import InputError, counted
from phenolens.features.families import Batch, compartments, measure_families
from phenolens.features.markers import SHAPE_COLUMNS, marker_columns, marker_shapes
from phenolens.features.objects import Objects
from phenolens.features.pixels import sum_pixels
from phenolens.features.population import population_features
from phenolens.features.selection import BASIC, FULL, MARKERS, select_features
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
    colocalise: Sequence[str] | str | None = None,
    costes: bool = False,
    extra: str | None = None,
    per_cell: bool = False,
) -> "pl.DataFrame":
    """The cell table of (channel, y, x) `pixels`: a row for each label in either (y, x) mask, ascending.

    A nucleus belongs to the cell with the same label. `markers` measures the cells, or the nuclei if they are
    given alone; `basic` and `full` measure each compartment. What cannot be computed is null.

    `full` pairs the channels in `colocalise`: by default all of up to eight, and none of more. `costes` adds
    Costes's coefficients. With `per_cell`, a field is measured as a slide always is: each cell from its own pixels.
    `extra` adds families to `full`: `gabor`, `vesicles` or both, with a comma between them.

    >>> table = measure(np.array([[[2, 4, 9]]]), np.array([[7, 7, 0]]), channels=["CD3"])
    >>> table.select("Metadata_Label", "Metadata_X", "CD3", "Area").rows()
    [(7, 0.5, 3.0, 2.0)]
    """
    if pixels.ndim != 3 or len(pixels) != len(channels):
        raise InputError(
            f"The pixels have the shape {pixels.shape}, with {counted(len(channels), 'channel name')}. "
            "Give them as (channel, y, x), with a name for each channel."
        )
    bounds = Box(0, 0, pixels.shape[2], pixels.shape[1])
    selection = select_features(
        features, channels, bounds, colocalise=colocalise, costes=costes, extra=extra, per_cell=per_cell
    )
    cell_runs = None if cells is None else _trace_labels(cells, "cell", pixels.shape[1:])
    nuclear_runs = None if nuclei is None else _trace_labels(nuclei, "nuclear", pixels.shape[1:])
    runs = outermost(cell_runs, nuclear_runs)
    if features == MARKERS:
        values = [sum_pixels(pixels, bounds, runs) / runs.areas, marker_shapes(Objects(runs, bounds))]
        block = Block(runs.labels, marker_columns(channels) + SHAPE_COLUMNS, np.concatenate(values))
    else:
        batches = (Batch([name], [(bounds, pixels[at : at + 1])]) for at, name in enumerate(unique_names(channels)))
        block = measure_families(
            compartments(cell_runs, nuclear_runs, bounds), bounds, batches, pixels.dtype, selection
        )
    population = population_features(block, runs, bounds) if features == FULL else []
    return cell_table(cell_runs, nuclear_runs, bounds, block, *population)


def outermost(cells: Runs | None, nuclei: Runs | None) -> Runs:
    """The cells if there is a mask of them, or else the nuclei."""
    runs = nuclei if cells is None else cells
    if runs is None:
        raise InputError("There is nothing to measure. Give a mask of cells, of nuclei or of both.")
    return runs


def compile_kernels() -> None:
    """Run every kernel of the features and of `Runs` on every type of pixel, so that its code is cached."""
    mask, bounds = np.pad(np.ones((4, 4), np.uint32), 2), Box(0, 0, 8, 8)
    pixels, channels = np.stack([mask, mask]), ["one", "other"]
    for dtype in PIXEL_TYPES:
        for features in (MARKERS, BASIC):
            measure(pixels.astype(dtype), mask, mask, channels=channels, features=features)
    for image, per_cell in ((pixels, False), (pixels / 2, True)):
        measure(image, mask, mask, channels=channels, features=FULL, costes=True, per_cell=per_cell)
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
