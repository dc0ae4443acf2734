"""Pictures of single cells."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_name
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.changes import ChannelStyle
from phenolens.phenotyping.viewing.slides import Slide
from phenolens.report.pictures import WHITE, Rgb, composite, draw_outlines
from phenolens.study.records import CELLS

_CELLS_ACROSS = 3.5
_WIDEST = 1024


def crop(slide: Slide, label: int, channels: Sequence[ChannelStyle], *, size: int = 128, outline: bool = True) -> Rgb:
    """A square of `size` pixels around a cell, with the channels added up and the cell's outline in white.

    All crops of an image, or of a study's plates, have the same scale, except those of cells too large to fit.
    """
    box, inside = _frame(slide, label)
    steps = ((np.arange(size) + 0.5) * box.width / size).astype(int)
    nearest = np.ix_(steps, steps)
    picture = painted(slide, box, nearest, channels)
    return draw_outlines(picture, inside[nearest], WHITE) if outline else picture


def painted(slide: Slide, box: Box, nearest: tuple[NDArray[np.intp], ...], channels: Sequence[ChannelStyle]) -> Rgb:
    """The channels added up, at the rows and columns `nearest` of a box."""
    shown = [style for style in channels if style.visible]
    planes, ranges = np.empty((len(shown), *np.broadcast(*nearest).shape)), []
    for plane, style in zip(planes, shown, strict=True):
        names = slide.record.channels
        index = names.index(find_name(style.name, names, kind="channel", where=slide.record.name))
        plane[...] = slide.image.read(box, 0, index)[nearest]
        ranges.append(style.range or slide.contrast(index).range)
    colours = [np.array(list(bytes.fromhex(style.colour[1:]))) * style.opacity for style in shown]
    return composite(planes, [tuple(colour) for colour in colours], ranges)


def as_png(picture: Rgb) -> bytes:
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "png", compress_level=1)
    return encoded.getvalue()


def _frame(slide: Slide, label: int) -> tuple[Box, NDArray[np.bool_]]:
    """A box that holds the whole cell, and which of its pixels are the cell's."""
    x, y = map(round, slide.centre(slide.row_of(label)))
    if sheet := slide.record.sheet:
        return sheet.square(label), slide.masks[CELLS].read(sheet.square(label)) == label
    mask, margin = slide.mask(), max(12, round(_CELLS_ACROSS * slide.usual_diameter / 2))
    while True:
        box = Box(x, y, x + 1, y + 1).padded(min(margin, _WIDEST // 2))
        inside = mask.read(box) == label if mask else np.zeros((box.height, box.width), np.bool_)
        if box.width >= _WIDEST or inside.sum() == inside[1:-1, 1:-1].sum():
            return box, inside
        margin *= 2
