"""A small picture of a whole site, with its cells outlined in their classes' colours."""

from collections.abc import Sequence

import numpy as np

from phenolens.phenotyping.changes import ChannelStyle
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.viewing.crops import painted
from phenolens.phenotyping.viewing.slides import Slide
from phenolens.report.pictures import WHITE, Rgb, draw_outlines

_NO_CLASS = "#8b95a5"


def site_picture(
    now: Snapshot, slide: Slide, channels: Sequence[ChannelStyle], labelling: str | None, size: int
) -> Rgb:
    """At most `size` pixels along its longer side. Excluded cells, and those with no class, are grey."""
    box = slide.record.bounds
    step = max(box.width / size, box.height / size, 1)
    nearest = np.ix_(*(np.arange(0, length - 0.5, step).astype(int) for length in (box.height, box.width)))
    picture = painted(slide, box, nearest, channels)
    if not (mask := slide.mask()):
        return picture
    labels = mask.read(box)[nearest]
    outline = draw_outlines(np.zeros_like(picture), labels, WHITE).any(axis=2)
    # An outline's pixel may lie just outside its cell, above it or to its left.
    owners = np.where(labels, labels, np.maximum(np.roll(labels, -1, 0), np.roll(labels, -1, 1)))[outline]
    rows, codes, colours = now.cells.find(slide.record.name, owners), np.full(len(owners), -1), []
    if labelling is not None and len(now.cells):
        classes = now.labelling(labelling)
        codes, colours = np.where((rows >= 0) & now.included[rows], classes.codes[rows], -1), classes.colours
    picture[outline] = np.array([list(bytes.fromhex(colour[1:])) for colour in (*colours, _NO_CLASS)])[codes]
    return picture
