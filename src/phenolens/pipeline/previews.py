"""Small pictures of images and their outlines, for a run's report and for a dry run."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import X, Y
from phenolens.errors import InputError
from phenolens.formats.images import Image
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.pipeline.channels import find_channel
from phenolens.pipeline.plan import Recipe
from phenolens.report import Picture, composite, draw_outlines, draw_scale_bar, enlarge
from phenolens.report.pictures import Rgb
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
    # An image that cannot be read is among the run's problems already.
    with suppress(InputError), record.open() as image, study.masks(record) as masks:
        for box in _places(points, record.bounds, count):
            background, colours = stained(image, record, recipe, box)
            labels = {role: mask.read(box)[0] for role, mask in masks.items()}
            picture = with_outlines(background, labels, record.pixel_size, factor=math.ceil(_PICTURE / box.width))
            pictures.append(Picture(picture, f"{record.name} at x = {box.left}, y = {box.top}; {colours}"))
    return pictures


def stained(image: Image, record: ImageRecord, recipe: Recipe | None, box: Box) -> tuple[Rgb, str]:
    """A region in the channels that are segmented, and words that say which has which colour."""
    if recipe and recipe.hematoxylin:
        return _in_own_colours(image.read(box, channels=[0, 1, 2])), "in its own colours"
    channels = _shown_channels(record, recipe)
    names = (f"{record.channels[index]} {colour}" for index, colour in zip(channels, ("blue", "green"), strict=False))
    return composite(image.read(box, channels=channels), _COLOURS[: len(channels)]), " and ".join(names)


def with_outlines(background: Rgb, labels: Mapping[str, NDArray[Any]], pixel_size: float | None, *, factor: int) -> Rgb:
    """Enlarged `factor` times, with each compartment's outlines and a scale bar."""
    picture = enlarge(background, factor)
    for role, colour in _OUTLINES.items():
        if role in labels:
            picture = draw_outlines(picture, labels[role], colour, factor=factor)
    return draw_scale_bar(picture, pixel_size, factor=factor)


def thumbnail(record: ImageRecord) -> Rgb | None:
    """The whole image's nuclear channel, unless that means decoding a slide that has no pyramid."""
    with suppress(InputError), record.open() as image:
        if (pixels := _reduced(image, _shown_channels(record, None)[:1], 1200)) is not None:
            return composite(pixels)
    return None


def glimpse(record: ImageRecord, channel: str | None = None) -> Rgb:
    """One channel in grey or, by default, the whole as it is first shown. A slide with no pyramid shows its middle."""
    with record.open() as image:
        coloured = channel is None and image.rgb
        chosen = [find_channel(channel, record)] if channel else _shown_channels(record, None)[:1]
        channels, (*_, width, height) = [0, 1, 2] if coloured else chosen, image.bounds
        if (pixels := _reduced(image, channels, _PICTURE)) is None:
            middle = Box(width // 2, height // 2, width // 2, height // 2).padded(_PICTURE)
            pixels = image.read(middle.clipped(image.bounds), channels=channels)
    return _in_own_colours(pixels) if coloured else composite(pixels)


def _reduced(image: Image, channels: list[int], width: int) -> NDArray[Any] | None:
    """All of the image, at least two thirds of `width` wide if it can be."""
    level = max(index for index, size in enumerate(image.levels) if index == 0 or size.width >= width * 2 / 3)
    size = image.levels[level]
    if size.width * size.height > _LARGEST_THUMBNAIL:
        return None
    step = max(1, size.width // width)
    return image.read(level=level, channels=channels)[:, ::step, ::step]


def _in_own_colours(pixels: NDArray[Any]) -> Rgb:
    return composite(pixels, _RGB, [(0, 255)] * 3 if pixels.dtype == np.uint8 else None)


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
