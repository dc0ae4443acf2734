"""What each format supplies: planes that can be read by region, and the channels that they make up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from phenolens.formats.images.cache import CACHE
from phenolens.formats.images.handle import Handle
from phenolens.formats.images.image import Level
from phenolens.imaging.tiling import Box

LARGE_CHUNK_PIXELS = 1024 * 1024
RGB_NAMES = ("Red", "Green", "Blue")
Piece = tuple[Box, NDArray[Any]]
"""A part of a plane, and its pixels as (y, x, sample)."""
Decoder = Callable[[int, int], NDArray[Any]]
"""From a chunk's row and column to its pixels as (y, x, sample)."""


class Plane(ABC):
    """A rectangle of pixels in one file. It has several samples if channels are stored interleaved."""

    def __init__(self, path: Path, level: Level, dtype: DTypeLike, handle: Handle | None = None) -> None:
        self.path, self.level, self.dtype, self.handle = path, level, np.dtype(dtype), handle

    @abstractmethod
    def pieces(self, region: Box) -> Iterator[Piece]:
        """Parts that cover `region` exactly. Each is valid only until the next is asked for."""

    def close(self) -> None:
        """Release the file. Most planes hold it only while they are read."""
        if self.handle:
            self.handle.close()


class ChunkedPlane(Plane):
    """A plane stored as a grid of chunks, each of which has to be decoded whole."""

    costly = False
    """Whether a chunk is kept even if all of it was wanted, as its other samples will be wanted next."""

    @property
    def has_large_chunks(self) -> bool:
        return self.level.chunk_width * self.level.chunk_height > LARGE_CHUNK_PIXELS

    def chunk_at(self, row: int, column: int) -> Box:
        """A chunk's place, which may overhang the plane."""
        _, _, width, height = self.level
        return Box(column * width, row * height, (column + 1) * width, (row + 1) * height)

    @abstractmethod
    def decoder(self) -> AbstractContextManager[Decoder]:
        """Access to the chunks, for one read in one thread."""

    def pieces(self, region: Box) -> Iterator[Piece]:
        _, _, width, height = self.level
        bounds = Box(0, 0, self.level.width, self.level.height)
        far_larger = self.has_large_chunks or width >= 2 * region.width or height >= 2 * region.height
        with self.decoder() as decode:
            for row in range(region.top // height, (region.bottom - 1) // height + 1):
                for column in range(region.left // width, (region.right - 1) // width + 1):
                    chunk = self.chunk_at(row, column)
                    part = chunk.clipped(region)
                    if self.costly or (far_larger and part != chunk.clipped(bounds)):
                        pixels = CACHE.get((self, row, column), partial(decode, row, column))
                    else:
                        pixels = decode(row, column)
                    yield part, pixels[part.slices(chunk)]


class WholePlane(ChunkedPlane):
    """A plane that can only be decoded all at once."""

    def __init__(
        self,
        path: Path,
        width: int,
        height: int,
        dtype: DTypeLike,
        decode: Callable[[], NDArray[Any]],
        handle: Handle | None = None,
    ) -> None:
        super().__init__(path, Level(width, height, width, height), dtype, handle)
        self._decode = decode

    def decoder(self) -> AbstractContextManager[Decoder]:
        return nullcontext(lambda _row, _column: np.atleast_3d(self._decode()))


class Channel(NamedTuple):
    """One sample of the planes in `stacks`, which holds a Z-stack for each level."""

    name: str | None
    stacks: tuple[tuple[Plane, ...], ...]
    sample: int = 0


def rgb_channels(levels: Sequence[Plane]) -> list[Channel]:
    """Red, green and blue, from one interleaved plane for each level."""
    stacks = tuple((plane,) for plane in levels)
    return [Channel(name, stacks, sample) for sample, name in enumerate(RGB_NAMES)]


@dataclass(frozen=True)
class Contents:
    """One image, as its files describe it."""

    channels: list[Channel]
    pixel_size: float | None = None
    rgb: bool = False
    simulated: bool = False
    prediction: str = ""
