"""How a model sees cells: which channels, how much around each cell, and at what scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import CROP_HEIGHT, CROP_WIDTH, find_name
from phenolens.errors import InputError, listing
from phenolens.formats.images.sheets import SheetImage
from phenolens.imaging.crops import central_object, centred
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.viewing.slides import open_slide
from phenolens.study.records import ImageRecord

Pictures = NDArray[np.float32]

LARGEST_SIZE = 128
_CELLS_ACROSS = 3
_SMALLEST_SIDE = 16
_WHOLE_CROPS = 0.99  # The share of crops that fit the frame; the others lose their edges.


@dataclass(frozen=True)
class Framing:
    """A square of `side` pixels of `pixel_size` microns around a cell, resampled to `size` pixels."""

    channels: tuple[str, ...]
    side: int
    size: int
    pixel_size: float | None
    rgb: bool

    @classmethod
    def of(cls, cells: Cells, rows: Rows, using: Sequence[str] = (), without: Sequence[str] = ()) -> "Framing":
        """As wide as the crops, or as three cells of the first image. By default, with all that image's channels."""
        first = _pictured(cells, next(iter(cells.by_image(rows))))
        chosen, dropped = (
            [find_name(name, first.channels, kind="channel", where=first.name) for name in typed]
            for typed in (using, without)
        )
        if not (channels := tuple(name for name in dict.fromkeys(chosen or first.channels) if name not in dropped)):
            raise InputError("No channel is left to learn from. Name fewer in --without.")
        if first.sheet:
            side = np.nanquantile(np.fmax(cells.values(CROP_WIDTH), cells.values(CROP_HEIGHT)), _WHOLE_CROPS)
        else:
            side = _CELLS_ACROSS * open_slide(cells, first.name).diameter
        side = max(round(side), _SMALLEST_SIDE)
        rgb = bool(first.pixels and first.pixels.rgb) and channels == first.own_channels
        return cls(channels, side, min(side, LARGEST_SIZE), first.pixel_size, rgb)

    def facts(self) -> dict[str, str | int]:
        scale = f" of {self.pixel_size:.4g} µm" if self.pixel_size else ""
        return {"channels": ", ".join(self.channels), "frame": f"{self.side} pixels{scale} across"}

    def check(self, cells: Cells, rows: Rows) -> list[str]:
        """Refuse cells that cannot be framed like this, and return what the user should know of the others."""
        records = [_pictured(cells, image) for image in cells.by_image(rows)]
        for record in records:
            if lacking := [name for name in self.channels if name not in record.channels]:
                raise InputError(
                    f"The model needs the channels {listing(lacking, 20)}, and {record.name} has "
                    f"{listing(record.channels, 20)}. Name them as in training, or train --using what both have."
                )
        if unsure := [each.name for each in records if (each.pixel_size is None) != (self.pixel_size is None)]:
            return [
                f"The pixel size is known for only one of the model and {listing(unsure, 3)}, so the two were taken "
                "to have the same. If they differ, give --pixel-size for both."
            ]
        return []


class Cutter:
    """Cuts pictures from one image of a study, as float32 in the image's own units. Threads may share it."""

    def __init__(self, cells: Cells, image: str, framing: Framing) -> None:
        self.cells, self.framing, self.record = cells, framing, cells.records[image]
        self._channels = [self.record.channels.index(name) for name in framing.channels]
        self._slide = open_slide(cells, image)
        finer = framing.pixel_size / self.record.pixel_size if framing.pixel_size and self.record.pixel_size else 1
        self._scale = finer * framing.side / framing.size

    def centres(self, rows: Rows) -> NDArray[np.intp]:
        """The (x, y) of cells, in the framing's pixels."""
        centres = np.array([self._slide.centre(row) for row in rows])
        return np.asarray((centres + 0.5) // self._scale, np.intp)

    def pictures(self, rows: Rows) -> Pictures:
        """(cell, channel, y, x), with each cell in the middle."""
        if not self.record.sheet:
            return np.stack([self.pixels(box) for box in self._frames(rows)])
        return np.stack([self._resampled(centred(crop[self._channels], self._side)) for crop in self._crops(rows)])

    def outlines(self, rows: Rows) -> NDArray[np.uint32]:
        """The (cell, y, x) labels that go with `pictures`."""
        if not self.record.sheet:
            return np.stack([self.labels(box) for box in self._frames(rows)])
        masks = [centred(central_object(crop)[None], self._side, 0)[0] for crop in self._crops(rows)]
        inside = np.stack([_nearest(mask, self._square) for mask in masks])
        return np.asarray(inside * self.cells.labels[rows, None, None])

    def pixels(self, box: Box) -> Pictures:
        """The (channel, y, x) of a box in the framing's pixels, with zeros beyond the image."""
        source = self._in_image(box)
        return self._resampled(np.stack([self._slide.image.read(source, 0, index) for index in self._channels]), box)

    def labels(self, box: Box) -> NDArray[np.uint32]:
        if not (mask := self._slide.mask()):
            raise InputError(f"{self.record.name} has no mask. Give it with --mask, or choose --model encoder.")
        return _nearest(mask.read(self._in_image(box)), box)

    @cached_property
    def _square(self) -> Box:
        return Box(0, 0, self.framing.size, self.framing.size)

    @cached_property
    def _side(self) -> int:
        return max(self._in_image(self._square).width, 1)

    def _frames(self, rows: Rows) -> list[Box]:
        size = self.framing.size
        return [Box(x, y, x + size, y + size) for x, y in (self.centres(rows) - size // 2).tolist()]

    def _crops(self, rows: Rows) -> Iterator[NDArray[Any]]:
        """From their own files, since on the sheet a crop's neighbours would give its sample away."""
        sheet = self._slide.image.image
        assert isinstance(sheet, SheetImage)
        return map(sheet.crop, self.cells.labels[rows].tolist())

    def _in_image(self, box: Box) -> Box:
        return Box(*(round(edge * self._scale) for edge in box))

    def _resampled(self, pixels: NDArray[Any], box: Box | None = None) -> Pictures:
        import cv2

        _, _, width, height = Box(0, 0, box.width, box.height) if box else self._square
        planes = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        if planes.shape[1:] == (height, width):
            return planes
        how = cv2.INTER_AREA if self._scale > 1 else cv2.INTER_LINEAR
        return np.stack([cv2.resize(plane, (width, height), interpolation=how) for plane in planes], dtype=np.float32)


def batches(cells: Cells, rows: Rows, most: int) -> list[tuple[str, Rows]]:
    """The same in parts of at most so many rows."""
    return [(image, part) for image, own in cells.by_image(rows).items() for part in in_parts(own, most)]


def in_parts(rows: Rows, most: int) -> list[Rows]:
    return [rows[start : start + most] for start in range(0, len(rows), most)]


def _pictured(cells: Cells, image: str) -> ImageRecord:
    if not cells.records[image].pixels:
        raise InputError(
            f"{image} is a cell table with no image, and this model looks at pixels. "
            "Add its image, or use a model on features, such as --model auto."
        )
    return cells.records[image]


def _nearest(plane: NDArray[Any], box: Box) -> NDArray[Any]:
    rows, columns = (
        ((np.arange(wanted) + 0.5) * have / wanted).astype(np.intp)
        for have, wanted in zip(plane.shape, (box.height, box.width), strict=True)
    )
    return np.asarray(plane[rows][:, columns])
