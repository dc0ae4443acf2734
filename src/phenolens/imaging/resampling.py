"""Reading any part of an image at any resolution.

A **scale** is the side of a pixel that is read, in full-resolution pixels: microns wanted over `image.pixel_size`.
A pixel's centre has whole coordinates. No result depends on how a region is cut into tiles.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError
from phenolens.imaging.pyramid import level_scale
from phenolens.imaging.tiling import Box, tiles

_PIECE = 2048
"""The side of what is decoded at once."""
_SUBPIXELS = 256
"""Positions are rounded to these, so that they are the same numbers in single precision from any tile's corner."""
_OPENCV_TYPES = ("uint8", "uint16", "float32")


class Pyramid(Protocol):
    """What the methods need of an open image. `phenolens.formats.images.open_image` gives one."""

    @property
    def channels(self) -> tuple[str, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def levels(self) -> Sequence[Sequence[int]]:
        """Each begins with its width and height."""

    @property
    def bounds(self) -> Box: ...
    @property
    def pixel_size(self) -> float | None: ...
    def read(
        self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None
    ) -> NDArray[Any]: ...


class ArrayImage:
    """A (channel, y, x) or (y, x) array as a `Pyramid`."""

    def __init__(self, pixels: NDArray[Any], pixel_size: float | None = None, channels: Sequence[str] = ()) -> None:
        self._pixels = pixels[None] if pixels.ndim == 2 else pixels
        if self._pixels.ndim != 3 or self._pixels.shape[2] <= 4 < len(self._pixels):
            raise InputError(f"An image is (channel, y, x) or (y, x), not the shape {pixels.shape}. Move its axes.")
        count, height, width = self._pixels.shape
        self.channels = tuple(channels) or tuple(f"Channel_{number + 1}" for number in range(count))
        self.dtype, self.pixel_size = pixels.dtype, pixel_size
        self.levels, self.bounds = [(width, height)], Box(0, 0, width, height)

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        window = self._pixels[:, *(region or self.bounds).slices()]
        return window.copy() if channels is None else window[list(channels)]


def scaled_bounds(image: Pyramid, scale: float) -> Box:
    """The whole image in pixels of that scale."""
    return Box(0, 0, max(1, round(image.bounds.width / scale)), max(1, round(image.bounds.height / scale)))


def centres(box: Box, scale: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The full-resolution x of a box's columns and y of its rows.

    >>> centres(Box(1, 0, 3, 1), 4)
    (array([5.5, 9.5]), array([1.5]))
    """
    return (np.arange(box.left, box.right) + 0.5) * scale - 0.5, (np.arange(box.top, box.bottom) + 0.5) * scale - 0.5


def read_scaled(
    image: Pyramid,
    box: Box | None = None,
    scale: float = 1.0,
    *,
    channels: Sequence[int] | None = None,
    fill: ArrayLike | None = None,
) -> NDArray[Any]:
    """A box, in pixels of that scale, as (channel, y, x) in the image's own type.

    The box may reach beyond the image. Pixels there are `fill` (one value, or one for each channel), or else
    repeat the image's edge.

    >>> image = ArrayImage(np.array([[0, 2, 10, 10, 4, 4], [2, 4, 10, 10, 4, 4]], np.uint8))
    >>> read_scaled(image, Box(0, 0, 4, 1), 2, fill=255).tolist()
    [[[2, 10, 4, 255]]]
    """
    box = box or scaled_bounds(image, scale)
    if scale == 1 and box.clipped(image.bounds) == box:
        return image.read(box, channels=channels)
    x, y = centres(box, scale)
    return read_at(image, x[None], y[:, None], scale, channels=channels, fill=fill)


def read_at(
    image: Pyramid,
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    scale: float,
    *,
    channels: Sequence[int] | None = None,
    fill: ArrayLike | None = None,
) -> NDArray[Any]:
    """The image at positions about `scale` apart, where `x` and `y` broadcast to (rows, columns).

    The nearest finer level is averaged in blocks down to about that scale, and then interpolated linearly.
    """
    import cv2

    reduction = _reduction(image, scale)
    columns, rows = (
        np.clip(np.rint(((along + 0.5) / step - 0.5) * _SUBPIXELS) / _SUBPIXELS, 0, size - 1)
        for along, step, size in zip((x, y), reduction.steps, reduction.size, strict=True)
    )
    box = Box(int(columns.min()), int(rows.min()), math.ceil(columns.max()) + 1, math.ceil(rows.max()) + 1)
    maps = np.empty((2, *np.broadcast_shapes(x.shape, y.shape)), np.float32)
    maps[0], maps[1] = columns - box.left, rows - box.top
    planes = _averaged(image, reduction, box, channels)
    pixels = np.stack(
        [cv2.remap(plane, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in planes]
    )
    if pixels.dtype != image.dtype:
        pixels = (pixels if image.dtype.kind == "f" else np.rint(pixels)).astype(image.dtype)
    if fill is not None:
        pixels[:, ~covers(image.bounds, x, y)] = np.reshape(fill, (-1, 1))
    return pixels


def covers(bounds: Box, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which positions lie on a pixel of the box."""
    return ((x >= bounds.left - 0.5) & (x < bounds.right - 0.5)) & ((y >= bounds.top - 0.5) & (y < bounds.bottom - 0.5))


class _Reduction(NamedTuple):
    """A level averaged in squares of `block` pixels: its size, and its pixels' sides at full resolution."""

    level: int
    block: int
    size: tuple[int, ...]
    steps: tuple[float, ...]


def _reduction(image: Pyramid, scale: float) -> _Reduction:
    steps = [
        [level_scale(full, size) for full, size in zip(image.levels[0][:2], one[:2], strict=True)]
        for one in image.levels
    ]
    level = max(index for index, step in enumerate(steps) if index == 0 or step[0] <= 1.1 * scale)
    block = max(1, round(scale / steps[level][0]))
    size = tuple(-(-side // block) for side in image.levels[level][:2])
    return _Reduction(level, block, size, tuple(step * block for step in steps[level]))


def _averaged(image: Pyramid, reduction: _Reduction, box: Box, channels: Sequence[int] | None) -> NDArray[Any]:
    import cv2

    level, block = reduction[:2]
    dtype = image.dtype if image.dtype.name in _OPENCV_TYPES else np.dtype(np.float32)
    if block == 1:
        return image.read(box, level=level, channels=channels).astype(dtype, copy=False)
    means = np.empty((len(image.channels if channels is None else channels), box.height, box.width), dtype)
    for part in tiles(box, max(1, _PIECE // block)):
        wanted = Box(*(block * edge for edge in part))
        stored = wanted.clipped(Box(0, 0, *image.levels[level][:2]))
        lacking = (0, wanted.height - stored.height), (0, wanted.width - stored.width)
        for mean, plane in zip(means, image.read(stored, level=level, channels=channels), strict=True):
            whole = (plane if stored == wanted else np.pad(plane, lacking, mode="edge")).astype(dtype, copy=False)
            mean[part.slices(box)] = cv2.resize(whole, (part.width, part.height), interpolation=cv2.INTER_AREA)
    return means


def blurred(plane: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    import cv2

    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma))
