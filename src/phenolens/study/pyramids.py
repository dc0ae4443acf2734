"""Every zoom level of an image or a mask, as tiles: the file's own levels where it has them, and ours where not."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.files import PARTIAL_PREFIX
from phenolens.formats.images import Image, Level, open_image, write_ome_zarr
from phenolens.formats.images.cache import MEGABYTE, Shelf
from phenolens.formats.images.chunking import CHUNK
from phenolens.imaging.pyramid import halve, level_scale
from phenolens.imaging.tiling import Box, tiles
from phenolens.study.fingerprint import fingerprint
from phenolens.tasks.runner import Runner

TILE = CHUNK
FOLDER = "pyramids"
_QUICK_PIXELS = 2048 * 2048
"""Up to this size an image is halved about as fast as stored levels are read, so a plate's fields store none."""

_ABANDONED_SECONDS = 3600
_RECENT = Shelf(256 * MEGABYTE)


class Zoom(NamedTuple):
    width: int
    height: int
    scale_x: float
    """Full-resolution pixels in one pixel of this level."""
    scale_y: float
    native: int | None
    """Which of the file's levels it is; None for half of the level before."""

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def halved(self) -> "Zoom":
        return Zoom((self.width + 1) // 2, (self.height + 1) // 2, 2 * self.scale_x, 2 * self.scale_y, None)


def zoom_levels(native: tuple[Level, ...]) -> list[Zoom]:
    """The file's levels, with halves in gaps of four times or more and after the last, down to one tile.

    >>> native = Level(9000, 600, 256, 256), Level(2250, 150, 256, 256), Level(750, 50, 256, 256)
    >>> [(level.scale_x, level.native) for level in zoom_levels(native)]
    [(1.0, 0), (2.0, None), (4.0, 1), (12.0, 2), (24.0, None)]
    """
    full, waiting = native[0], list(enumerate(native))[1:]
    levels = [Zoom(full.width, full.height, 1.0, 1.0, 0)]
    while max((last := levels[-1]).width, last.height) > TILE:
        if waiting and last.width < 3.9 * waiting[0][1].width:
            index, (width, height, *_) = waiting.pop(0)
            levels.append(Zoom(width, height, level_scale(full.width, width), level_scale(full.height, height), index))
        else:
            levels.append(last.halved())
    return levels


class Pyramid:
    """A level that is neither in the file nor built yet is computed from the one below, with the same result.

    `content` is a fingerprint of the pixels. A mask's own levels are not used, as they may have been averaged.
    """

    def __init__(self, image: Image, study: Path, content: object, *, labels: bool = False) -> None:
        self.image, self._labels, self._study = image, labels, study
        self.levels = zoom_levels(image.levels[:1] if labels else image.levels)
        self._first_missing = 1 + max(index for index, level in enumerate(self.levels) if level.native is not None)
        self._name = fingerprint(content, labels, self.levels)
        self._path = study / FOLDER / f"{self._name}.ome.zarr.zip"
        self._built: Image | None = None
        with suppress(InputError):  # Absent or damaged, it is built again.
            self._built = open_image(self._path)

    @property
    def wants_building(self) -> bool:
        last = self.levels[self._first_missing - 1]
        return not self._built and last.width * last.height > _QUICK_PIXELS and os.access(self._study, os.W_OK)

    def build(self, runner: Runner) -> None:
        """Store the levels beyond the file's last one in the study, if that is possible and worth it."""
        if not self.wants_building:
            return
        for path in self._path.parent.glob(f"{PARTIAL_PREFIX}*"):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:  # Left by a server that was killed.
                path.unlink(missing_ok=True)
        level, count = self.levels[self._first_missing], len(self.image.channels)
        total, done = len(tiles(level.bounds, TILE)) * count, 0

        def read(box: Box, channel: int) -> NDArray[Any]:
            nonlocal done
            runner.stop_if_cancelled()
            runner.progress.update("Mask" if self._labels else "Image", done := done + 1, total)
            below = self.levels[self._first_missing - 1]
            doubled = Box(*(2 * edge for edge in box)).clipped(below.bounds)
            return halve(self.image.read(doubled, level=below.native or 0, channels=[channel])[0], labels=self._labels)

        names, dtype = [str(number) for number in range(count)], self.image.dtype
        write_ome_zarr(
            self._path, read, width=level.width, height=level.height, channels=names, dtype=dtype, labels=self._labels
        )
        self._built = open_image(self._path)

    def tile_box(self, level: int, column: int, row: int) -> Box:
        box = Box(column * TILE, row * TILE, (column + 1) * TILE, (row + 1) * TILE)
        if not 0 <= level < len(self.levels) or (box := box.clipped(self.levels[level].bounds)).is_empty:
            raise InputError(f"The image has no tile {column}, {row} at level {level}. Reload the page.")
        return box

    def tile(self, level: int, column: int, row: int, channel: int = 0) -> NDArray[Any]:
        """Pixels as (y, x), not to be written to. Tiles on the far edges are smaller."""
        key = (self._name, level, channel), row, column
        if (pixels := _RECENT.get(key)) is None:
            if not 0 <= channel < len(self.image.channels):
                raise InputError(f"The image has no channel {channel}. Reload the page.")
            pixels = self._decode(level, self.tile_box(level, column, row), channel)
            _RECENT.put(key, pixels)
        return pixels

    def bordered_tile(self, level: int, column: int, row: int) -> NDArray[Any]:
        """A tile with the nearest pixel of the four beside it. The corners stay 0, as they would cost four more."""
        left, top, right, bottom = self.tile_box(level, column, row)
        pixels = np.pad(self.tile(level, column, row), 1)
        pixels[:1, 1:-1] = self.read(Box(left, top - 1, right, top), level)
        pixels[-1:, 1:-1] = self.read(Box(left, bottom, right, bottom + 1), level)
        pixels[1:-1, :1] = self.read(Box(left - 1, top, left, bottom), level)
        pixels[1:-1, -1:] = self.read(Box(right, top, right + 1, bottom), level)
        return pixels

    def read(self, box: Box, level: int = 0, channel: int = 0) -> NDArray[Any]:
        """Any box of a level, with zeros where it overhangs."""
        pixels, inside = np.zeros((box.height, box.width), self.image.dtype), box.clipped(self.levels[level].bounds)
        if not inside.is_empty:
            for row in range(inside.top // TILE, (inside.bottom - 1) // TILE + 1):
                for column in range(inside.left // TILE, (inside.right - 1) // TILE + 1):
                    place = self.tile_box(level, column, row)
                    part = place.clipped(inside)
                    pixels[part.slices(box)] = self.tile(level, column, row, channel)[part.slices(place)]
        return pixels

    def _decode(self, level: int, box: Box, channel: int) -> NDArray[Any]:
        if (native := self.levels[level].native) is not None:
            return np.asarray(self.image.read(box, level=native, channels=[channel])[0])
        if self._built and level >= self._first_missing:
            return np.asarray(self._built.read(box, level=level - self._first_missing, channels=[channel])[0])
        doubled = Box(*(2 * edge for edge in box)).clipped(self.levels[level - 1].bounds)
        return halve(self.read(doubled, level - 1, channel), labels=self._labels)
