"""Label masks: one plane of whole numbers, whatever type they were saved as."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_position
from phenolens.errors import InputError, listing
from phenolens.formats.images.image import Image, Source
from phenolens.formats.images.reader import Location, PlaneImage, as_source
from phenolens.imaging.tiling import Box

LARGEST_LABEL = 2**32 - 1


def open_mask(source: Location, *, channel: str | None = None) -> Image:
    """Open a label mask as a one-channel image of uint32. `channel` chooses a plane, by name or number from 1.

    Its layout is checked here, and its values as they are read.
    """
    source = as_source(source)
    return Mask(replace(source, plane=channel or source.plane))


class Mask(Image):
    """One channel of an image, read as labels."""

    def __init__(self, source: Source) -> None:
        image = self._image = PlaneImage(source, labels=True)
        self._path = source.paths[0]
        if image.rgb and source.plane is None:
            raise InputError(
                f"{self._path} is a colour picture, not a label mask. "
                "Save the labels themselves, one whole number for each cell, as a TIFF."
            )
        if image.z_planes > 1:
            raise InputError(
                f"{self._path} has {image.z_planes} Z planes, and labels cannot be projected. "
                "Save the one plane that you want as its own file."
            )
        if source.plane is None and len(image.channels) > 1:
            raise InputError(
                f"{self._path} has {len(image.channels)} planes ({listing(image.channels)}), but a mask has "
                "one. Say which holds the cells, and which any nuclei, as in --mask-planes 1 or --mask-planes 1,2."
            )
        self._index = find_position(source.plane or "1", image.channels, kind="plane", where=str(self._path))
        self.source, self.channels = source, (image.channels[self._index],)
        self.dtype, self.levels = np.dtype("uint32"), image.levels
        self.pixel_size, self.simulated = image.pixel_size, image.simulated

    def __reduce__(self) -> tuple[Any, ...]:
        return Mask, (self.source,)

    def read(
        self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None
    ) -> NDArray[np.uint32]:
        chosen = [[self._index][index] for index in ([0] if channels is None else channels)]
        values = self._image.read(region, level=level, channels=chosen)
        if fault := _fault(values):
            raise InputError(
                f"{self._path} is not a label mask: it holds {fault}. Give a mask with 0 for the background "
                "and one whole number for each cell; resize masks only by nearest neighbour."
            )
        return values.astype(np.uint32, copy=False)

    def close(self) -> None:
        self._image.close()


def _fault(values: NDArray[Any]) -> str | None:
    if not values.size or np.can_cast(values.dtype, np.uint32):
        return None
    lowest, highest = values.min().item(), values.max().item()
    if np.isnan(lowest):
        return "missing values (NaN)"
    if lowest < 0:
        return f"negative values, such as {lowest:g}"
    if highest > LARGEST_LABEL:
        return f"values above {LARGEST_LABEL:,}, such as {highest:,.0f}"
    if values.dtype.kind == "f" and (fractional := values != np.floor(values)).any():
        return f"fractions, such as {values.flat[fractional.argmax()]!s}"
    return None
