"""Images as a model takes them: H&E as 8-bit colour at a known scale, and targets with their markers in order."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, counted
from phenolens.formats.images import Image, open_image
from phenolens.formats.images.planes import RGB_NAMES
from phenolens.imaging.tiling import Box

_SAME_SCALE = 0.03  # Scanners that say 0.499 and 0.504 microns need no resampling.
_COARSEST = 5  # Times the model's pixels. A 5x objective passes; an overview would only be blown up.


class Slide:
    """A `Pyramid` whose channel `i` is the brightest of the image's `picks[i]`, as a marker may be in colour."""

    def __init__(
        self, image: Image, names: Sequence[str], picks: Sequence[Sequence[int]], pixel_size: float | None = None
    ) -> None:
        self._image, self._picks = image, picks
        self.channels, self.dtype, self.pixel_size = tuple(names), image.dtype, image.pixel_size or pixel_size
        self.levels, self.bounds, self.simulated = image.levels, image.bounds, image.simulated

    @classmethod
    def in_colour(cls, image: Image, pixel_size: float | None = None) -> "Slide":
        """A brightfield image, in 8 bits."""
        if len(image.channels) != 3 or image.dtype not in (np.uint8, np.uint16):
            raise InputError(
                f"{image.source.paths[0]} has {counted(len(image.channels), 'channel')} of {image.dtype}. "
                "A brightfield slide is needed here: give it as 8-bit or 16-bit RGB."
            )
        slide = cls(image, RGB_NAMES, [[0], [1], [2]], pixel_size)
        slide.dtype = np.dtype(np.uint8)
        return slide

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        picks = self._picks if channels is None else [self._picks[index] for index in channels]
        pixels = self._image.read(region, level=level, channels=[index for pick in picks for index in pick])
        if len(pixels) > len(picks):
            pixels = pixels.reshape(len(picks), -1, *pixels.shape[1:]).max(axis=1)
        return pixels if pixels.dtype == self.dtype else (pixels >> 8).astype(np.uint8)

    def close(self) -> None:
        """Release the files. A later `read` opens them again."""
        self._image.close()


@contextmanager
def open_source(path: Path, pixel_size: float | None) -> Iterator[Slide]:
    """An H&E image. `pixel_size` serves if it states none."""
    with open_image(path) as image:
        yield Slide.in_colour(image, pixel_size)


def working_scale(slide: Slide, resolution: float | None, path: Path) -> float:
    """How many of the slide's pixels make one of a model that works at `resolution` microns per pixel."""
    if resolution is None:
        return 1.0
    if slide.pixel_size is None:
        raise InputError(
            f"{path} states no pixel size, and the model works at {resolution:.3g} µm per pixel. Give --pixel-size."
        )
    scale = resolution / slide.pixel_size
    if scale < 1 / _COARSEST:
        raise InputError(
            f"{path} has pixels of {slide.pixel_size:.3g} µm, and the model works at {resolution:.3g} µm. "
            "Give a finer scan, or check its pixel size."
        )
    return float(round(scale)) if math.isclose(scale, round(scale), rel_tol=_SAME_SCALE) else scale
