"""How a model sees cells: which channels, how much around each cell, and at what scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.columns import CROP_HEIGHT, CROP_WIDTH, find_name
from phenolens.errors import InputError, listing
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.viewing.slides import open_slide
from phenolens.study.records import ImageRecord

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
    corrected: bool = False
    """Whether fields are read through the illumination correction of their run. Early models were not."""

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
        return cls(channels, side, min(side, LARGEST_SIZE), first.pixel_size, rgb, corrected=True)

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


def _pictured(cells: Cells, image: str) -> ImageRecord:
    if not cells.records[image].pixels:
        raise InputError(
            f"{image} is a cell table with no image, and this model looks at pixels. "
            "Add its image, or use a model on features, such as --model auto."
        )
    return cells.records[image]
