"""Markers from other files, such as a virtual stain's, as further channels of a colour image."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.formats.images import Image, Source, open_image
from phenolens.imaging.deconvolution import DAB, STAINS, deconvolve
from phenolens.imaging.pyramid import level_scale
from phenolens.imaging.resampling import read_scaled
from phenolens.imaging.tiling import Box


class Markers(NamedTuple):
    """What a file on the image's own pixels adds to it. Each tuple has an entry for each marker."""

    names: tuple[str, ...]
    channels: tuple[int, ...] | None
    """The file's; None for the DAB of a colour picture."""
    tops: tuple[float, ...]
    """Where the display range ends, in the file's values or in optical density. The model fixes it, not the image."""
    gains: tuple[float, ...]
    """What those values are multiplied by, to fit the image's pixel type."""
    predicted: bool
    model: str


class AttachedImage(Image):
    """An image, then the markers of each attached file. Its first three channels stay its colours."""

    def __init__(self, source: Source, attached: Sequence[tuple[Source, Markers]]) -> None:
        self._attached = attached
        with ExitStack() as files:
            self._own = own = files.enter_context(open_image(source))
            opened = [(files.enter_context(open_image(file)), markers) for file, markers in attached]
            for image, _ in opened:
                if image.bounds != own.bounds:
                    raise InputError(
                        f"{image.source.paths[0]} no longer has the size of {source.paths[0]}. "
                        "Make it again, or take it off with: phenolens stain detach"
                    )
            self._files = files.pop_all()
        self._added = [(image, markers, index) for image, markers in opened for index in range(len(markers.names))]
        self.source, self.dtype, self.levels, self.pixel_size = source, own.dtype, own.levels, own.pixel_size
        self.rgb, self.z_planes, self.simulated = own.rgb, own.z_planes, own.simulated
        self.channels = own.channels + tuple(markers.names[index] for _, markers, index in self._added)

    def __reduce__(self) -> tuple[Any, ...]:
        return AttachedImage, (self.source, self._attached)

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        region, count = region or Box(0, 0, *self.levels[level][:2]), len(self._own.channels)
        wanted = np.arange(len(self.channels)) if channels is None else np.array(channels, int)
        pixels = np.empty((len(wanted), region.height, region.width), self.dtype)
        pixels[wanted < count] = self._own.read(region, level=level, channels=wanted[wanted < count].tolist())
        for place in () if region.is_empty else np.flatnonzero(wanted >= count):
            image, markers, index = self._added[wanted[place] - count]
            pixels[place] = self._marker(image, markers, index, region, level)
        return pixels

    def close(self) -> None:
        self._files.close()

    def _marker(self, image: Image, markers: Markers, index: int, region: Box, level: int) -> NDArray[Any]:
        scale = level_scale(self.bounds.width, self.levels[level].width)
        if markers.channels is None:
            values = deconvolve(read_scaled(image, region, scale))[STAINS.index(DAB)]
        else:
            values = read_scaled(image, region, scale, channels=[markers.channels[index]])[0]
        scaled = np.nan_to_num(values * np.float32(markers.gains[index]))
        return np.asarray(np.rint(scaled).clip(0, np.iinfo(self.dtype).max))
