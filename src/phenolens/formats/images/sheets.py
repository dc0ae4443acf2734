"""A sample's single-cell crops as one image: a contact sheet that is put together as it is read."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.formats.images.cache import CACHE
from phenolens.formats.images.image import Image, Level, Source
from phenolens.formats.images.reader import PlaneImage
from phenolens.imaging.crops import central_object, centred
from phenolens.imaging.tiling import Box

_CHUNK = 512


def read_crop(path: Path, channels: int) -> NDArray[Any]:
    """(channel, y, x) as stored. A grey picture among colour ones is given their three channels."""
    with PlaneImage(Source.of(path)) as image:
        pixels = image.read()
    if len(pixels) != channels and (len(pixels), channels) != (1, 3):
        raise InputError(f"{path} no longer has the channels of its sample. Add the crops again.")
    return pixels if len(pixels) == channels else pixels.repeat(channels, axis=0)


class SheetImage(Image):
    """Each crop lies in the middle of its square of the source's `sheet`, with zeros around it."""

    def __init__(self, source: Source) -> None:
        assert source.sheet
        self.source, self.sheet = source, source.sheet
        self.channels, self.rgb, self.dtype = self.sheet.channels, self.sheet.rgb, np.dtype(self.sheet.dtype)
        self.levels = (Level(*self.sheet.size, _CHUNK, _CHUNK),)
        self._paths = dict(zip(self.sheet.labels, source.paths, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source,)

    def crop(self, label: int) -> NDArray[Any]:
        """One cell's own picture, at its own size."""
        return read_crop(self._paths[label], len(self.sheet.channels))

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        region, wanted = region or self.bounds, list(range(len(self.channels)) if channels is None else channels)
        pixels = np.zeros((len(wanted), region.height, region.width), self.dtype)
        for label in filter(self._paths.__contains__, self.sheet.labels_in(region)):
            square = self.sheet.square(label)
            part = square.clipped(region)
            content = CACHE.get((self, label, 0), partial(self._square, label))
            pixels[:, *part.slices(region)] = content[wanted, *part.slices(square)]
        return pixels

    def close(self) -> None:
        CACHE.forget({self})

    def _square(self, label: int) -> NDArray[Any]:
        return centred(self.crop(label), self.sheet.side, 0)


class SheetMask(SheetImage):
    """The central object of each crop, under the crop's label."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.channels, self.rgb, self.dtype = ("cells",), False, np.dtype(np.uint32)

    def _square(self, label: int) -> NDArray[Any]:
        return centred(central_object(self.crop(label))[None] * np.uint32(label), self.sheet.side, 0)
