"""Bright-field slides whose tiles only OpenSlide can put in place: MRXS, SCN, BIF, VMS, Philips and DICOM."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from openslide import OpenSlide, OpenSlideError

from phenolens.errors import InputError
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.failures import require_file
from phenolens.formats.images.handle import Handle
from phenolens.formats.images.image import Level, Series, Source
from phenolens.formats.images.planes import ChunkedPlane, Contents, Decoder, rgb_channels

CHUNK = 512


def series(path: Path) -> list[Series]:
    _opened(path).close()
    return [Series(Source.of(path))]


def contents(path: Path, series: int, time: int) -> Contents | None:
    """The scanned part of the slide, as QuPath shows it: MRXS and SCN describe the whole glass."""
    if series or time:
        return None
    handle = Handle(lambda: _opened(path))
    slide = handle.get()
    stated = slide.properties
    left, top, width, height = (
        int(stated.get(f"openslide.bounds-{key}", default))
        for key, default in zip(("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True)
    )
    planes = [
        ScannedPlane(path, handle, index, (left, top), (round(width / step), round(height / step)))
        for index, step in enumerate(slide.level_downsamples)
        if min(width, height) >= step
    ]
    return Contents(
        rgb_channels(planes), microns(stated.get("openslide.mpp-x"), stated.get("openslide.mpp-y"), "um"), rgb=True
    )


class ScannedPlane(ChunkedPlane):
    """One level. OpenSlide resamples to wherever a read starts, so reads keep to a grid of their own."""

    def __init__(self, path: Path, handle: Handle, index: int, origin: tuple[int, int], size: tuple[int, int]) -> None:
        super().__init__(path, Level(*size, CHUNK, CHUNK), np.uint8, handle)
        self._index, self._origin = index, origin

    def decoder(self) -> AbstractContextManager[Decoder]:
        return nullcontext(self._decode)

    def _decode(self, row: int, column: int) -> NDArray[Any]:
        assert self.handle
        try:
            return self._on_glass(self.handle.get(), row, column)
        except OpenSlideError:
            self.handle.abandon()  # After one damaged tile, OpenSlide would fail every other too.
            raise

    def _on_glass(self, slide: OpenSlide, row: int, column: int) -> NDArray[Any]:
        step = CHUNK * slide.level_downsamples[self._index]
        corner = self._origin[0] + round(column * step), self._origin[1] + round(row * step)
        region = slide.read_region(corner, self._index, (CHUNK, CHUNK))
        # What was not scanned is transparent, which would otherwise be black.
        glass = PIL.Image.new("RGB", region.size, "#" + slide.properties.get("openslide.background-color", "FFFFFF"))
        glass.paste(region, mask=region)
        return np.asarray(glass)


def _opened(path: Path) -> OpenSlide:
    require_file(path)
    try:
        slide = OpenSlide(path)
    except OpenSlideError as error:
        beside = f"Keep the folder {path.stem} beside it" if path.suffix.lower() == ".mrxs" else "Copy it again"
        raise InputError(
            f"{path} cannot be opened by OpenSlide: {error}. {beside}, or export it as OME-TIFF."
        ) from None
    if slide.properties.get("mirax.GENERAL.SLIDE_TYPE") == "SLIDE_TYPE_FLUORESCENCE":
        slide.close()
        raise InputError(
            f"{path} is a fluorescence scan, of which OpenSlide gives only three channels, as colours. "
            "Export it as OME-TIFF, or convert it with bioformats2raw."
        )
    return slide
