"""An image of the study with its masks, open for viewing. Pixels never wait for the cell table."""

import math
import weakref
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_name
from phenolens.errors import InputError
from phenolens.formats.images import open_image
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.cells import Cells
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.viewing.contrast import Contrast, contrast
from phenolens.phenotyping.viewing.pictures import Picture
from phenolens.stats.sampling import spread_order
from phenolens.study.pyramids import Pyramid
from phenolens.study.records import CELLS, IMAGE, ImageRecord
from phenolens.tasks.runner import Runner

UNLISTED = 2**31
"""In a tile of cells, the bit that marks an object which the cell table does not have."""
_JUDGED_IMAGES = 5


def open_slide(cells: Cells, image: str) -> "Slide":
    """The most recently used stay open for as long as `cells` is in use."""
    name = image if image in cells.records else find_name(image, list(cells.records), kind="image", where="the study")
    return cells.open_slides.get(name, lambda: Slide(cells, name))


def _judged(cells: Cells) -> list[str]:
    names = list(cells.records)
    return [names[place] for place in spread_order(len(names))[:_JUDGED_IMAGES]]


def _study_diameter(cells: Cells, pixel_size: float | None) -> float | None:
    diameters = []
    for name in _judged(cells):
        with suppress(InputError):
            if cells.records[name].pixel_size == pixel_size and (slide := open_slide(cells, name)).extent:
                diameters.append(slide.diameter)
    return float(np.median(diameters)) if diameters else None


def _study_range(cells: Cells, channel: str, tile_type: str) -> tuple[float, float] | None:
    """From a few images, without those that are lost or would have to be read whole. One outlier sets no range."""
    ranges = []
    for name in _judged(cells):
        with suppress(InputError):
            slide = open_slide(cells, name)
            channels = slide.record.own_channels
            if channel in channels and slide.tile_type == tile_type and not slide.image.wants_building:
                ranges.append(slide.own_contrast(channels.index(channel)).range)
    if not ranges:
        return None
    lows, highs = np.transpose(ranges)
    return float(np.quantile(lows, 0.25, method="lower")), float(np.quantile(highs, 0.75, method="higher"))


def require_files(record: ImageRecord, study: Path) -> None:
    if lost := [path for path in record.paths if not path.exists()]:
        raise InputError(f"{lost[0]} is no longer there. Find it with: phenolens relink {study} FOLDER")


class Slide:
    def __init__(self, cells: Cells, name: str) -> None:
        self.record = record = cells.records[name]
        self.cells = cells
        self._image: Pyramid | None = None
        self._contrasts = Memo(len(record.channels))
        self.pictures: list[Picture] = []
        """The image and its attached stains, if it has any."""
        self._files = files = ExitStack()
        folder = cells.study.folder
        weakref.finalize(self, files.close)
        require_files(record, folder)
        if record.pixels:
            self._image = Pyramid(files.enter_context(record.open()), folder, " ".join(record.pixel_contents))
            for link, markers in record.attached:
                stain = Pyramid(files.enter_context(open_image(link.source)), folder, link.content)
                self.pictures = [*(self.pictures or [Picture(self._image)]), Picture(stain, markers)]

    @cached_property
    def masks(self) -> dict[str, Pyramid]:
        """By compartment, with that of whole cells first. An image that is opened for its contrast needs none."""
        record, study, pyramids = self.record, self.cells.study, {}
        masks = self._files.enter_context(study.masks(record)) if record.pixels else {}
        for role in sorted(masks, key=lambda role: role != CELLS):
            content = record.contents.get(role) or self.cells.outlines(record.name) or record.contents[IMAGE], role
            pyramids[role] = Pyramid(masks[role], study.folder, content, labels=True)
        return pyramids

    @property
    def image(self) -> Pyramid:
        if not self._image:
            raise InputError(f"{self.record.name} is a cell table with no image. Add its image with: phenolens add")
        return self._image

    def mask(self, compartment: str | None = None) -> Pyramid | None:
        """The compartment's mask or, where it has none, the other's."""
        return self.masks.get(compartment or CELLS) or next(iter(self.masks.values()), None)

    @property
    def wants_building(self) -> bool:
        return any(pyramid and pyramid.wants_building for pyramid in (self._image, *self.masks.values()))

    def build(self, runner: Runner) -> None:
        """Store the zoom levels that the image and its masks lack."""
        for pyramid in (*self.masks.values(), self.image):
            pyramid.build(runner)

    @property
    def tile_type(self) -> Literal["uint8", "uint16", "float32"]:
        stored = self.record.pixels and self.record.pixels.dtype
        return "uint8" if stored == "uint8" else "uint16" if stored == "uint16" else "float32"

    def contrast(self, channel: int) -> Contrast:
        """With one range for the whole study, or an image that lacks a marker would show its noise as signal."""
        own = self.own_contrast(channel)
        if channel >= len(self.record.own_channels):
            return own
        key = self.record.channels[channel], self.tile_type
        return replace(
            own, range=self.cells.display_ranges.get(key, lambda: _study_range(self.cells, *key)) or own.range
        )

    def own_contrast(self, channel: int) -> Contrast:
        tops = (np.multiply(markers.tops, markers.gains).tolist() for _, markers in self.record.attached)
        fixed = dict(enumerate(chain.from_iterable(tops), len(self.record.own_channels)))
        return self._contrasts.get(channel, lambda: contrast(self.image, channel, fixed.get(channel)))

    def pixel_tile(self, level: int, column: int, row: int, channel: int) -> NDArray[Any]:
        return self.image.tile(level, column, row, channel).astype(self.tile_type, copy=False)

    def cell_tile(self, level: int, column: int, row: int, compartment: str | None = None) -> NDArray[np.uint32]:
        """A tile of the mask with a border of one pixel, so that outlines have no seams.

        A cell is its position among the image's cells, counted from 1, which keeps the page's table of
        colours small however sparse the labels are. The background is 0.
        """
        if not (mask := self.mask(compartment)):
            raise InputError(f"{self.record.name} has no mask. Segment it with: phenolens run")
        labels = mask.bordered_tile(level, column, row)
        flat = labels.ravel()
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        # Looking up each label once, and in order, is several times faster than looking up each pixel.
        present, runs = np.unique(flat[starts], return_inverse=True)
        rows = self.cells.find(self.record.name, present)
        numbers = np.where(rows < 0, present | np.uint32(UNLISTED), rows - self.rows.start + 1).astype(np.uint32)
        numbers[present == 0] = 0
        return np.repeat(numbers[runs], np.diff(starts, append=flat.size)).reshape(labels.shape)

    @property
    def rows(self) -> slice:
        return self.cells.rows_of(self.record.name)

    @cached_property
    def centres(self) -> NDArray[np.float64]:
        """(x, y) of each of the image's cells, and NaN for one with no position."""
        if positions := self.cells.positions(self.record.name):
            return np.stack(positions, axis=1)
        return np.full((self.rows.stop - self.rows.start, 2), np.nan)

    @cached_property
    def extent(self) -> tuple[float, float, float, float] | None:
        """The left, top, right and bottom of the cells' centres."""
        x, y = self.centres.T
        if not (np.isfinite(x) & np.isfinite(y)).any():
            return None
        return float(np.nanmin(x)), float(np.nanmin(y)), float(np.nanmax(x)), float(np.nanmax(y))

    @cached_property
    def diameter(self) -> float:
        """Roughly how many pixels wide a cell is: from a tile of the mask, or else from how densely cells lie."""
        if not self.extent:
            return 10.0
        if mask := self.mask():
            placed = np.flatnonzero(np.isfinite(self.centres[:, 0]))
            x, y = self.centres[placed[len(placed) // 2]].astype(int).tolist()
            labels = mask.read(Box(x, y, x, y).padded(256))
            if (areas := np.unique(labels[labels > 0], return_counts=True)[1]).size:
                return 2 * math.sqrt(np.median(areas) / math.pi)
        left, top, right, bottom = self.extent
        return 0.7 * math.sqrt((right - left) * (bottom - top) / len(self.centres)) or 10.0

    @property
    def usual_diameter(self) -> float:
        """One for all fields of a study's plates, or cells that a treatment has shrunk would be drawn larger."""
        if not self.record.well:
            return self.diameter
        size = self.record.pixel_size
        return self.cells.usual_diameters.get(size, lambda: _study_diameter(self.cells, size)) or self.diameter

    def row_at(self, x: float, y: float, reach: float = 0) -> int | None:
        """The row of the cell that covers a point, or else of the one whose centre is nearest and within `reach`."""
        if mask := self.mask():
            column, line = math.floor(x + 0.5), math.floor(y + 0.5)
            label = mask.read(Box(column, line, column + 1, line + 1)).item()
            if label and (row := self.cells.find(self.record.name, [label]).item()) >= 0:
                return int(row)
        near = np.flatnonzero(np.abs(self.centres[:, 0] - x) <= reach)
        distances = np.hypot(*(self.centres[near] - (x, y)).T)
        return int(self.rows.start + near[np.nanargmin(distances)]) if (distances <= reach).any() else None

    def row_of(self, label: int) -> int:
        if not 0 <= label < 2**32 or (row := self.cells.find(self.record.name, [label]).item()) < 0:
            raise InputError(f"{self.record.name} has no cell {label}.")
        return int(row)

    def centre(self, row: int) -> tuple[float, float]:
        x, y = self.centres[row - self.rows.start].tolist()
        if not math.isfinite(x + y):
            raise InputError(f"The cell table gives no position for cell {self.cells.labels[row]}.")
        return x, y
