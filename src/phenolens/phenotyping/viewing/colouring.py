"""What decides the colour of each of an image's cells, in a byte or two per cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.report.pictures import display_range

INCLUDED, IN_SUBSET, SELECTED = 1, 2, 4
NO_COLOUR = 2**16 - 1
RAMP_STEPS = 256
_MOST_LISTED = 40


@dataclass(frozen=True)
class ClassCount:
    name: str
    colour: str
    count: int


@dataclass(frozen=True)
class ClassLegend:
    palette: list[str]
    classes: list[ClassCount]
    """The largest of the classes that the image has, in the labelling's order."""
    unlisted: int
    """How many more classes it has."""


def cell_states(now: Snapshot, image: str, scope: Scope) -> NDArray[np.uint8]:
    """For each cell, the sum of those of `INCLUDED`, `IN_SUBSET` and `SELECTED` that apply."""
    rows, masks = now.cells.rows_of(image), {INCLUDED: now.included, IN_SUBSET: scope.subset(now)}
    if scope.selection:
        masks[SELECTED] = scope.selected(now)
    return np.asarray(sum(mask[rows] * np.uint8(bit) for bit, mask in masks.items()), np.uint8)


def class_legend(now: Snapshot, image: str, labelling: str) -> ClassLegend:
    """Counts leave out excluded cells."""
    found, rows = now.labelling(labelling), now.cells.rows_of(image)
    codes = found.codes[rows][now.included[rows]]
    counts = np.bincount(codes[codes != NONE], minlength=len(found.classes))
    largest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LISTED])
    listed = [
        ClassCount(found.classes[code], found.colours[code], int(counts[code])) for code in largest if counts[code]
    ]
    return ClassLegend(sorted(set(found.colours)), listed, int(np.count_nonzero(counts)) - len(listed))


def class_colours(now: Snapshot, image: str, labelling: str) -> NDArray[np.uint16]:
    """For each cell, the position of its colour in the legend's palette, or `NO_COLOUR`."""
    found = now.labelling(labelling)
    places = np.unique(found.colours, return_inverse=True)[1]
    return np.append(places, NO_COLOUR).astype(np.uint16)[found.codes[now.cells.rows_of(image)]]


def feature_range(now: Snapshot, feature: str) -> tuple[float, float]:
    """The values at the ends of the colour ramp. They are the whole study's, so that images can be compared."""
    return now.per_feature(feature, "ramp", lambda: display_range(now.values(feature)))


def feature_colours(now: Snapshot, image: str, feature: str) -> NDArray[np.uint16]:
    """For each cell, its step on the colour ramp, or `NO_COLOUR` where the value is missing."""
    low, high = feature_range(now, feature)
    shares = np.clip((now.values(feature)[now.cells.rows_of(image)] - low) / (high - low), 0, 1)
    return np.nan_to_num(np.rint(shares * (RAMP_STEPS - 1)), nan=NO_COLOUR).astype(np.uint16)
