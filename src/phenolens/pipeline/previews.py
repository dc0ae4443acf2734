"""Small pictures of a study's images, for its report."""

import math
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import X, Y
from phenolens.errors import InputError
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.pipeline.plan import Recipe
from phenolens.report import Picture, composite, draw_outlines, draw_scale_bar
from phenolens.study.records import CELLS, NUCLEI, ImageRecord
from phenolens.study.study import Study

_OUTLINES = {CELLS: (235, 235, 235), NUCLEI: (255, 225, 50)}
_COLOURS = (70, 130, 255), (30, 200, 90)
_RGB = (255, 0, 0), (0, 255, 0), (0, 0, 255)
_CELLS_ACROSS = 8
_PICTURE = 480
_LARGEST_THUMBNAIL = 4096 * 4096


def outlined_sample(
    study: Study, record: ImageRecord, recipe: Recipe | None, cells: pl.DataFrame, *, count: int
) -> list[Picture]:
    """Up to `count` places among the `cells`, enlarged so that outlines can be judged."""
    pictures = []
    points = cells[X, Y].drop_nulls().to_numpy()
    channels = _shown_channels(record, recipe)
    colours = _COLOURS[: len(channels)]
    names = " and ".join(
        f"{record.channels[index]} {colour}" for index, colour in zip(channels, ("blue", "green"), strict=False)
    )
    ranges = None
    if recipe and recipe.hematoxylin:
        channels, colours, names = [0, 1, 2], _RGB, "in its own colours"
        ranges = [(0, 255)] * 3 if record.pixels and record.pixels.dtype == "uint8" else None
    # An image that cannot be read is among the run's problems already.
    with suppress(InputError), record.open() as image, study.masks(record) as masks:
        for box in _places(points, record.bounds, count):
            factor = math.ceil(_PICTURE / box.width)
            picture = composite(image.read(box, channels=channels), colours, ranges)
            for role, colour in _OUTLINES.items():
                if role in masks:
                    picture = draw_outlines(picture, masks[role].read(box)[0], colour, factor=factor)
            picture = draw_scale_bar(picture, record.pixel_size, factor=factor)
            pictures.append(Picture(picture, f"{record.name} at x = {box.left}, y = {box.top}; {names}"))
    return pictures


def thumbnail(record: ImageRecord) -> NDArray[np.uint8] | None:
    """The whole image's nuclear channel, unless that means decoding a slide that has no pyramid."""
    with suppress(InputError), record.open() as image:
        level = max(index for index, size in enumerate(image.levels) if index == 0 or size.width >= 800)
        width, height, *_ = image.levels[level]
        if width * height <= _LARGEST_THUMBNAIL:
            step = max(1, width // 1200)
            return composite(image.read(level=level, channels=_shown_channels(record, None)[:1])[:, ::step, ::step])
    return None


def _shown_channels(record: ImageRecord, recipe: Recipe | None) -> list[int]:
    name = nuclear_channel(record.channels)
    chosen = list(recipe.channels) if recipe else [record.channels.index(name) if name else 0]
    return [chosen[0], 1 - chosen[0]] if len(record.channels) == 2 else chosen


def _places(points: NDArray[np.float64], bounds: Box, count: int) -> list[Box]:
    """Squares around cells from the whole table, each a few cells wide and none on top of another."""
    boxes: list[Box] = []
    for x, y in points[((np.arange(count) + 0.5) / count * len(points)).astype(int)] if len(points) else ():
        neighbour = np.sort(np.hypot(*(points - (x, y)).T))[: _CELLS_ACROSS**2 * 3 // 4][-1]
        side = min(int(np.clip(2 * neighbour, 96, _PICTURE)), bounds.width, bounds.height)
        left = int(np.clip(x - side / 2, 0, bounds.width - side))
        top = int(np.clip(y - side / 2, 0, bounds.height - side))
        box = Box(left, top, left + side, top + side)
        if all(box.clipped(other).is_empty for other in boxes):
            boxes.append(box)
    return boxes
