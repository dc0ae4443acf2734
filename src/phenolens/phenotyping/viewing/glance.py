"""What the viewer says about one cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from phenolens.columns import BORDER, LABEL
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.viewing.slides import Slide


@dataclass(frozen=True)
class CellClass:
    labelling: str
    name: str
    colour: str


@dataclass(frozen=True)
class Glance:
    image: str
    label: int
    number: int
    """What stands for it in a tile of cells."""
    x: float
    y: float
    excluded: bool
    values: dict[str, float | None]
    classes: list[CellClass]


def glance(now: Snapshot, slide: Slide, row: int, features: Sequence[str] = ()) -> Glance:
    """The cell's place, its values of these features, and its class in each labelling."""
    values = {feature: now.value(feature, row) for feature in features}
    named = [name for name in now.labellings if name != BORDER]
    classes = [
        CellClass(each.name, each.classes[code], each.colours[code])
        for each in map(now.labelling, named)
        if (code := each.codes[row]) != NONE
    ]
    finite = {feature: value if math.isfinite(value) else None for feature, value in values.items()}
    label, number = now.cells.cell(row, LABEL), row - slide.rows.start + 1
    return Glance(slide.record.name, label, number, *slide.centre(row), not now.included[row], finite, classes)
