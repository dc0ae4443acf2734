"""Measure an image of any size, a tile and a few channels at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import unique_names
from phenolens.errors import InputError, counted
from phenolens.features.families import Batch, compartments, measure_families
from phenolens.features.field import outermost
from phenolens.features.markers import SHAPE_COLUMNS, marker_columns, marker_shapes
from phenolens.features.neighbours import REACHES
from phenolens.features.objects import Objects
from phenolens.features.pixels import sum_pixels
from phenolens.features.population import population_features
from phenolens.features.selection import FULL, MARKERS, Selection, select_features
from phenolens.features.table import Block, all_labels, cell_table
from phenolens.formats.images.image import Image
from phenolens.imaging.runs import LEFT, Runs, Y, split
from phenolens.imaging.tiling import Box, tiles
from phenolens.pipeline.masks import TILE_SIZE, Masks, tile_shape, trace_masks
from phenolens.tasks.checkpoints import Arrays, resumable_map
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    import polars as pl

_BATCH_PIXELS = 1 << 24  # What one read may hold, over all its channels.
_SHAPES_PER_TASK = 8192
_FULL_TILE_SIZE = 512  # `full` works with some 200 bytes a pixel.


class _Grid(NamedTuple):
    """How an image is read: in tiles of this size, and in these batches of channels."""

    image: Image
    width: int
    height: int
    batches: list[range]

    def split(self, runs: Runs) -> list[Runs]:
        return split(runs, self.image.bounds, self.width, self.height)


class _Share(NamedTuple):
    """The objects that one task measures whole. Unless they are all, also the nuclei that may overlap any of
    these cells, and the cells that may be neighbours."""

    cells: Runs | None
    nuclei: Runs | None
    nuclei_around: Runs | None = None
    cells_around: Runs | None = None


def measure_image(
    image: Image,
    masks: Masks,
    *,
    channels: Sequence[str],
    features: Selection | str,
    runner: Runner,
    checkpoints: Path | None = None,
    tile_size: int = TILE_SIZE,
) -> "pl.DataFrame":
    """The table of `phenolens.features.measure`, whatever the tile size and the number of workers.

    `channels` names each of the image's. Finished tiles are kept under `checkpoints`, whose name must
    fingerprint the image, the masks, the channels and the selection.
    """
    selection = select_features(features, channels, image.bounds) if isinstance(features, str) else features
    if len(channels) != len(image.channels):
        raise InputError(
            f"{image.source.paths[0]} has {counted(len(image.channels), 'channel')}, "
            f"but there are names for {len(channels)}. Give one name for each."
        )
    cells, nuclei = trace_masks(image, masks, runner, tile_size=tile_size)
    runs = outermost(cells, nuclei)
    grid = _plan(image, selection, tile_size)
    folder = checkpoints / f"{selection.name}-{grid.width}x{grid.height}" if checkpoints else None
    if selection.name == MARKERS:
        values = [_means(grid, runs, runner, folder), _shapes(runs, image.bounds, runner)]
        block = Block(runs.labels, marker_columns(channels) + SHAPE_COLUMNS, np.concatenate(values))
    else:
        shares = _shares(grid, cells, nuclei)
        workers = runner.workers if len(shares) == 1 and not runner.executor else 1
        task = partial(_measure_share, grid, unique_names(channels), selection, workers)
        results = resumable_map(runner, task, shares, "Measuring", folder)
        block = _assemble(all_labels(cells, nuclei), results)
    population = population_features(block, runs, image.bounds) if selection.name == FULL else []
    return cell_table(cells, nuclei, image.bounds, block, *population)


def _plan(image: Image, selection: Selection, tile_size: int) -> _Grid:
    indices = range(len(image.channels))
    if selection.whole_field:
        width, height = image.bounds.width, image.bounds.height
    elif selection.name == MARKERS:
        # Seams are free here, so tiles shrink until a read has all the channels, which may share chunks.
        width, height = tile_shape(image, min(tile_size, isqrt(_BATCH_PIXELS // 3 // len(indices))))
    else:
        if selection.name == FULL:
            tile_size = min(tile_size, _FULL_TILE_SIZE)
        width, height = tile_shape(image, tile_size)
        # A huge chunk is too much to gather at once, and the reader keeps it decoded.
        if width * height >= 4 * tile_size**2:
            width = height = tile_size
    step = max(1, _BATCH_PIXELS // (width * min(height, image.bounds.height)))
    return _Grid(image, width, height, [indices[first : first + step] for first in indices[::step]])


def _means(grid: _Grid, runs: Runs, runner: Runner, folder: Path | None) -> NDArray[np.float64]:
    """Sums add up across tiles, so no chunk is decoded twice, and those without cells never are."""
    grid_tiles = tiles(grid.image.bounds, grid.width, grid.height)
    jobs = [
        (tile, part, batch)
        for tile, part in zip(grid_tiles, grid.split(runs), strict=True)
        for batch in grid.batches
        if part
    ]
    sums = np.zeros((len(grid.image.channels), len(runs)))
    results = resumable_map(runner, partial(_sum_tile, grid.image), jobs, "Measuring", folder)
    with np.errstate(invalid="ignore"):  # Infinite pixels of both signs.
        for (_, part, batch), result in zip(jobs, results, strict=True):
            sums[batch.start : batch.stop, np.searchsorted(runs.labels, part.labels)] += result["sums"]
    sums /= runs.areas
    return sums


def _sum_tile(image: Image, job: tuple[Box, Runs, range]) -> Arrays:
    tile, runs, batch = job
    return {"sums": sum_pixels(image.read(tile, channels=batch), tile, runs)}


def _shapes(runs: Runs, bounds: Box, runner: Runner) -> NDArray[np.float64]:
    firsts = range(0, max(len(runs), 1), _SHAPES_PER_TASK)
    parts = [runs.between(first, first + _SHAPES_PER_TASK) for first in firsts]
    return np.hstack(list(runner.map(partial(_shapes_of, bounds), parts, "Measuring shapes")))


def _shapes_of(bounds: Box, runs: Runs) -> NDArray[np.float64]:
    return marker_shapes(Objects(runs, bounds))


def _shares(grid: _Grid, cells: Runs | None, nuclei: Runs | None) -> list[_Share]:
    """Give each label to the tile with its first pixel. Most then reach only a little way into the next."""
    labels = all_labels(cells, nuclei)
    grid_tiles = tiles(grid.image.bounds, grid.width, grid.height)
    if len(grid_tiles) == 1 or not len(labels):
        return [_Share(cells, nuclei)]
    columns = -(-grid.image.bounds.width // grid.width)
    owners = np.empty(len(labels), np.intp)
    for runs in filter(None, (nuclei, cells)):
        first = runs.spans[runs.starts[:-1]]
        tile = first[:, Y] // grid.height * columns + first[:, LEFT] // grid.width
        owners[np.searchsorted(labels, runs.labels)] = tile
    order = np.argsort(owners, kind="stable")
    shares = []
    for own in np.split(labels[order], np.flatnonzero(np.diff(owners[order])) + 1):
        own_cells, own_nuclei = _with_labels(cells, own), _with_labels(nuclei, own)
        reach = _extent([runs for runs in (own_cells, own_nuclei) if runs]).padded(max(REACHES.values()))
        around = [None if runs is None else runs.take(runs.touching(reach)) for runs in (nuclei, cells)]
        shares.append(_Share(own_cells, own_nuclei, *around))
    return shares


def _with_labels(runs: Runs | None, labels: NDArray[np.uint32]) -> Runs | None:
    if not runs:
        return runs
    places = np.searchsorted(runs.labels, labels).clip(max=len(runs) - 1)
    return runs.take(places[runs.labels[places] == labels])


def _extent(parts: Sequence[Runs]) -> Box:
    boxes = np.concatenate([runs.boxes for runs in parts])
    return Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())


def _measure_share(grid: _Grid, channels: Sequence[str], selection: Selection, workers: int, share: _Share) -> Arrays:
    """Read only what the objects cover of each tile, so that a label's far-off piece costs one more chunk."""
    by_tile = zip(*(grid.split(runs) for runs in (share.cells, share.nuclei) if runs), strict=True)
    bounds = grid.image.bounds
    windows = [bounds] if selection.whole_field else [_extent(parts) for parts in by_tile if any(parts)]
    batches = (Batch([channels[at] for at in batch], _read(grid.image, windows, batch)) for batch in grid.batches)
    found, around = compartments(share.cells, share.nuclei, bounds, nuclei_within=share.nuclei_around), None
    if selection.name == FULL and (share.cells_around or share.nuclei_around):
        around = compartments(share.cells_around, share.nuclei_around, bounds)
    each = partial(Runner(workers, Progress()).map, title="")
    block = measure_families(found, bounds, batches, grid.image.dtype, selection, around=around, each=each)
    return {"labels": block.labels, "names": np.array(block.names), "values": block.values}


def _read(image: Image, windows: Sequence[Box], batch: range) -> Iterator[tuple[Box, NDArray[Any]]]:
    for window in windows:
        yield window, image.read(window, channels=batch)


def _assemble(labels: NDArray[np.uint32], results: Iterator[Arrays]) -> Block:
    """Copy each result into place as it comes, so that the table is held once."""
    first = next(results)
    values = np.empty((len(first["names"]), len(labels)))
    for result in chain([first], results):
        values[:, np.searchsorted(labels, result["labels"])] = result["values"]
    return Block(labels, first["names"].tolist(), values)
