"""An image's masks as runs, from wherever they come, checked before they are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phenolens.buckets import as_path
from phenolens.errors import InputError
from phenolens.features.adjacency import count_pieces
from phenolens.files import PathLike
from phenolens.formats.images.image import Image
from phenolens.imaging.runs import Runs, join, trace
from phenolens.imaging.tiling import Box, tiles
from phenolens.study.records import CELLS, NUCLEI
from phenolens.tasks.runner import Runner

TILE_SIZE = 2048
_MOST_PIECES = 4  # Of a mask's only label, if that is to pass for one cell.


class MaskChannel(NamedTuple):
    """One channel of an open mask."""

    image: Image
    channel: int = 0


@dataclass(frozen=True)
class Masks:
    """The compartments of one image, of which either may be missing. A nucleus has its cell's label."""

    cells: Runs | MaskChannel | None = None
    nuclei: Runs | MaskChannel | None = None

    @classmethod
    def of(cls, opened: Mapping[str, Image]) -> "Masks":
        """From open masks by the names `cells` and `nuclei`."""
        return cls(**{compartment: MaskChannel(mask) for compartment, mask in opened.items()})


class GivenMask(NamedTuple):
    """A file or a folder that the user named, and the plane to read."""

    path: Path
    plane: str | None
    named_for_nuclei: bool


def given_masks(mask: PathLike | None, nuclei_mask: PathLike | None, planes: str | None) -> dict[str, GivenMask]:
    """By compartment. With no file of their own, the plane of nuclei is one of `mask`.

    >>> {role: (str(each.path), each.plane) for role, each in given_masks("both.tif", None, "2, 1").items()}
    {'cells': ('both.tif', '2'), 'nuclei': ('both.tif', '1')}
    """
    cells, _, nuclei = (each.strip() for each in str("" if planes is None else planes).partition(","))
    if mask is None:
        return {} if nuclei_mask is None else {NUCLEI: GivenMask(as_path(nuclei_mask), nuclei or cells or None, True)}
    given = {CELLS: GivenMask(as_path(mask), cells or None, False)}
    if nuclei or nuclei_mask is not None:
        given[NUCLEI] = GivenMask(as_path(nuclei_mask or mask), nuclei or None, nuclei_mask is not None)
    return given


def tile_shape(image: Image, size: int) -> tuple[int, int]:
    """The width and height of tiles of about `size` squared pixels, made of whole chunks of the file."""
    width, _, chunk_width, chunk_height = image.levels[0]
    tile_width = min(width, max(1, round(size / chunk_width)) * chunk_width)
    return tile_width, max(1, round(size * size / tile_width / chunk_height)) * chunk_height


def trace_mask(mask: Image, channel: int, runner: Runner, *, tile_size: int = TILE_SIZE) -> Runs:
    """The objects in one channel of an open mask, which is read a tile at a time."""
    grid = tiles(mask.bounds, *tile_shape(mask, tile_size))
    return join(list(runner.map(partial(_trace_tile, mask, channel), grid, "Reading the mask")))


def trace_masks(
    image: Image, masks: Masks, runner: Runner, *, tile_size: int = TILE_SIZE
) -> tuple[Runs | None, Runs | None]:
    """The runs of the cells and of the nuclei, unless they plainly are not the labels of `image`'s cells."""
    for mask in (masks.cells, masks.nuclei):
        if mask is not None:
            _check_size(mask, image)
    cells, nuclei = (
        _trace_labels(mask, runner, tile_size) if isinstance(mask, MaskChannel) else mask
        for mask in (masks.cells, masks.nuclei)
    )
    if cells and nuclei and not _correspond(cells, nuclei):
        raise InputError(
            f"The labels of {_name(masks.nuclei)} are not those of {_name(masks.cells)}: "
            "most nuclei lie outside the cell with the same label. "
            "Give each nucleus its cell's label, or measure one mask at a time."
        )
    return cells, nuclei


def _trace_tile(mask: Image, channel: int, tile: Box) -> Runs:
    return trace(mask.read(tile, channels=[channel])[0], left=tile.left, top=tile.top)


def _trace_labels(mask: MaskChannel, runner: Runner, tile_size: int) -> Runs:
    runs = trace_mask(mask.image, mask.channel, runner, tile_size=tile_size)
    if len(runs) == 1 and (pieces := count_pieces(runs)) > _MOST_PIECES:
        raise InputError(
            f"{_name(mask)} is a binary mask: its {pieces:,} objects all have the value {runs.labels[0]}. "
            "Give each its own number (label the connected components, as scipy.ndimage.label does)."
        )
    return runs


def _check_size(mask: Runs | MaskChannel, image: Image) -> None:
    if isinstance(mask, MaskChannel):
        _, _, width, height = mask.image.bounds
        fits = mask.image.bounds == image.bounds
    else:
        width, height = mask.boxes[:, 2:].max(axis=0, initial=0)
        fits = width <= image.bounds.width and height <= image.bounds.height
    if not fits:
        raise InputError(
            f"The size of {_name(mask)} is {width} x {height} pixels, but that of {image.source.paths[0]} is "
            f"{image.bounds.width} x {image.bounds.height}. Give this image's mask, at full resolution."
        )


def _correspond(cells: Runs, nuclei: Runs) -> bool:
    """Whether, of the labels in both masks, at least half have the nucleus's middle in the cell's box.

    Boxes let a ring around the nucleus pass for its cell.
    """
    shared, in_cells, in_nuclei = np.intersect1d(cells.labels, nuclei.labels, assume_unique=True, return_indices=True)
    outer, inner = cells.boxes[in_cells], nuclei.boxes[in_nuclei]
    middles = (inner[:, :2] + inner[:, 2:]) / 2
    inside = ((outer[:, :2] <= middles) & (middles <= outer[:, 2:])).all(axis=1)
    return 0 < len(shared) <= 2 * int(inside.sum())


def _name(mask: Runs | MaskChannel | None) -> str:
    return str(mask.image.source.paths[0]) if isinstance(mask, MaskChannel) else "the segmentation"
