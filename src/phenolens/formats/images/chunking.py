"""Cutting an image that is being written, and its pyramid, into square chunks."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from phenolens.errors import InputError
from phenolens.formats.images.image import SIMULATED_MARKER
from phenolens.imaging.pyramid import level_bounds, pyramid_tiles
from phenolens.imaging.tiling import Box

CHUNK = 512
ReadChannel = Callable[[Box, int], NDArray[Any]]
"""From a box and a channel's index to its pixels as (y, x)."""


class Place(NamedTuple):
    """Which chunk. Sorted, places are in the order of a TIFF file."""

    level: int
    channel: int
    row: int
    column: int


def written_levels(width: int, height: int, pyramid: bool) -> list[Box]:
    return level_bounds(width, height, CHUNK) if pyramid else [Box(0, 0, width, height)]


def chunks(
    read: ReadChannel, levels: list[Box], channels: int, dtype: DTypeLike, labels: bool
) -> Iterator[tuple[Place, NDArray[Any]]]:
    """Every chunk, little-endian and padded with zeros. A box's channels are read one after another."""
    stored = np.dtype(dtype).newbyteorder("<")

    def read_channels(box: Box) -> NDArray[Any]:
        pixels = np.empty((channels, box.height, box.width), stored)
        for channel, target in enumerate(pixels):
            plane = read(box, channel)
            if plane.shape != target.shape:
                raise ValueError(f"pixels of shape {plane.shape} were given for {box}")
            target[...] = plane
            if labels and not np.can_cast(plane.dtype, stored) and (changed := plane[plane != target]).size:
                raise InputError(
                    f"The label {changed[0]:,} does not fit a mask of {stored.name}. Number the cells anew."
                )
        return pixels

    for level, box, pixels in pyramid_tiles(read_channels, levels, CHUNK, labels=labels):
        for channel, plane in enumerate(pixels):
            chunk = plane
            if plane.shape != (CHUNK, CHUNK):
                chunk = np.zeros((CHUNK, CHUNK), stored)
                chunk[box.slices(box)] = plane
            yield Place(level, channel, box.top // CHUNK, box.left // CHUNK), chunk


def described(description: str, simulated: bool) -> str:
    return f"{SIMULATED_MARKER}. {description}".strip() if simulated else description
