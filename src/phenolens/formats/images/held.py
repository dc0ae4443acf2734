"""A field that is decoded once, for work that reads it several times."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from phenolens.formats.images.image import Image
from phenolens.imaging.tiling import FIELD_PIXELS, Box

_MOST_PIXELS = 6 * FIELD_PIXELS


class _HeldImage(Image):
    def __init__(self, image: Image) -> None:
        self._image, self._pixels = image, image.read()
        self.source, self.channels, self.dtype, self.levels = image.source, image.channels, image.dtype, image.levels
        self.pixel_size, self.rgb, self.z_planes, self.simulated = (
            image.pixel_size,
            image.rgb,
            image.z_planes,
            image.simulated,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the paths, and reads what it needs."""
        return _as_it_is, (self._image,)

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        if level:
            return self._image.read(region, level=level, channels=channels)
        window = self._pixels[:, *(region or self.bounds).slices()]
        return window.take(range(len(window)) if channels is None else channels, axis=0)

    def close(self) -> None:
        self._image.close()


def _as_it_is(image: Image) -> Image:
    return image


def held(image: Image) -> Image:
    """The image in memory if it is a field with few channels; otherwise as it is."""
    pixels = image.bounds.width * image.bounds.height
    return _HeldImage(image) if pixels <= FIELD_PIXELS and pixels * len(image.channels) <= _MOST_PIXELS else image
