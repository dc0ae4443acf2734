"""Cutting cells' pictures out of an image, on this machine or on a worker that has no catalogue."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.formats.images.sheets import SheetImage
from phenolens.imaging.crops import central_object, centred
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.pixels.light import light_of
from phenolens.phenotyping.viewing.slides import require_files
from phenolens.pipeline.corrected import CorrectedImage, Illumination
from phenolens.study.masks import open_masks
from phenolens.study.pyramids import Pyramid
from phenolens.study.records import CELLS, ImageRecord
from phenolens.study.steps import SEGMENT, Finished

Pictures = NDArray[np.float32]


@dataclass(frozen=True)
class _Files:
    """Where an image and its masks lie, and how its light is corrected."""

    study: Path
    record: ImageRecord
    segmented: Finished | None
    outlines: str
    light: Illumination | None


class _Opened:
    """Read through pyramids, whose recent tiles the process keeps: a worker decodes none twice, whatever the task."""

    def __init__(self, files: _Files) -> None:
        record, light, stack = files.record, files.light, ExitStack()
        weakref.finalize(self, stack.close)
        require_files(record, files.study)
        raw = stack.enter_context(record.open())
        content = " ".join([*record.pixel_contents, *([light.fingerprint] if light else [])])
        self.image = Pyramid(CorrectedImage(raw, light.of(raw)) if light else raw, files.study, content)
        masks = stack.enter_context(open_masks(record, files.segmented))
        role = CELLS if CELLS in masks else next(iter(masks), "")
        outlines = record.contents.get(role) or files.outlines or content, role
        self.mask = Pyramid(masks[role], files.study, outlines, labels=True) if masks else None


@dataclass(frozen=True)
class Cutter:
    """Some cells of one image, whose pictures it cuts as float32 in the image's own units. A task can carry it."""

    framing: Framing
    rows: Rows
    labels: NDArray[np.uint32]
    positions: NDArray[np.float64]
    """(x, y) in the image's pixels. Crops need none."""
    files: _Files
    recent: Memo
    """The images that were last opened."""

    @classmethod
    def of(cls, cells: Cells, image: str, rows: Rows, framing: Framing) -> Self:
        record, study, labels = cells.records[image], cells.study.folder.absolute(), cells.labels[rows]
        positions = np.full((len(rows), 2), np.nan)
        if not record.sheet:
            if axes := cells.positions():
                positions = np.column_stack([axis[rows] for axis in axes])
            if len(unplaced := labels[~np.isfinite(positions).all(axis=1)]):
                raise InputError(f"The cell table of {image} gives no position for cell {unplaced[0]}.")
        if segmented := cells.study.current(image).get(image, {}).get(SEGMENT):
            segmented = replace(segmented, step=replace(segmented.step, study=study))
        light = light_of(cells, image) if framing.corrected else None
        files = _Files(study, record, segmented, cells.outlines(image), light)
        return cls(framing, rows, labels, positions, files, cells.open_slides)

    @property
    def record(self) -> ImageRecord:
        return self.files.record

    def only(self, places: Rows | slice) -> Self:
        """For some of its cells."""
        return replace(self, rows=self.rows[places], labels=self.labels[places], positions=self.positions[places])

    def batches(self, most: int) -> list[Self]:
        return [self.only(slice(start, start + most)) for start in range(0, len(self.rows), most)]

    def centres(self) -> NDArray[np.intp]:
        """The (x, y) of the cells, in the framing's pixels."""
        return np.asarray((self.positions + 0.5) // self._scale, np.intp)

    def pictures(self) -> Pictures:
        """(cell, channel, y, x), with each cell in the middle."""
        if not self.record.sheet:
            return np.stack([self.pixels(box) for box in self._frames()])
        crops = (centred(crop[self._channels], self._side) for crop in self._crops())
        return np.stack([self._resampled(crop, self._square) for crop in crops])

    def outlines(self) -> NDArray[np.uint32]:
        """The (cell, y, x) labels that go with `pictures`."""
        if not self.record.sheet:
            return np.stack([self.mask(box) for box in self._frames()])
        masks = [centred(central_object(crop)[None], self._side, 0)[0] for crop in self._crops()]
        inside = np.stack([_nearest(mask, self._square) for mask in masks])
        return np.asarray(inside * self.labels[:, None, None])

    def pixels(self, box: Box) -> Pictures:
        """The (channel, y, x) of a box in the framing's pixels, with zeros beyond the image."""
        opened, source = self._open(), self._in_image(box)
        return self._resampled(np.stack([opened.image.read(source, 0, index) for index in self._channels]), box)

    def mask(self, box: Box) -> NDArray[np.uint32]:
        """The labels of the same box."""
        if not (opened := self._open()).mask:
            raise InputError(f"{self.record.name} has no mask. Give it with --mask, or choose --model encoder.")
        return _nearest(opened.mask.read(self._in_image(box)), box)

    def _open(self) -> _Opened:
        return self.recent.get((_Opened, self.record.name, self.files.light is None), lambda: _Opened(self.files))

    @cached_property
    def _channels(self) -> list[int]:
        return [self.record.channels.index(name) for name in self.framing.channels]

    @cached_property
    def _scale(self) -> float:
        """The image's pixels in one of the framing's."""
        framing, own = self.framing, self.record.pixel_size
        return (framing.pixel_size / own if framing.pixel_size and own else 1) * framing.side / framing.size

    @cached_property
    def _square(self) -> Box:
        return Box(0, 0, self.framing.size, self.framing.size)

    @cached_property
    def _side(self) -> int:
        return max(self._in_image(self._square).width, 1)

    def _frames(self) -> list[Box]:
        size = self.framing.size
        return [Box(x, y, x + size, y + size) for x, y in (self.centres() - size // 2).tolist()]

    def _crops(self) -> Iterator[NDArray[Any]]:
        """From their own files, since on the sheet a crop's neighbours would give its sample away."""
        opened = self._open()
        assert isinstance(opened.image.image, SheetImage)
        yield from map(opened.image.image.crop, self.labels.tolist())

    def _in_image(self, box: Box) -> Box:
        return Box(*(round(edge * self._scale) for edge in box))

    def _resampled(self, pixels: NDArray[Any], box: Box) -> Pictures:
        import cv2

        planes, size = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0), (box.width, box.height)
        if planes.shape[1:] == size[::-1]:
            return planes
        how = cv2.INTER_AREA if self._scale > 1 else cv2.INTER_LINEAR
        return np.stack([cv2.resize(plane, size, interpolation=how) for plane in planes], dtype=np.float32)


def cutters(cells: Cells, rows: Rows, framing: Framing) -> list[Cutter]:
    """One for each image that has some of the ascending rows."""
    return [Cutter.of(cells, image, own, framing) for image, own in cells.by_image(rows).items()]


def _nearest(plane: NDArray[Any], box: Box) -> NDArray[Any]:
    rows, columns = (
        ((np.arange(wanted) + 0.5) * have / wanted).astype(np.intp)
        for have, wanted in zip(plane.shape, (box.height, box.width), strict=True)
    )
    return np.asarray(plane[rows][:, columns])
