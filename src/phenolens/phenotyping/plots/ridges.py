"""What a ridge plot draws: a histogram for each feature, and lines through them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.columns import find_name
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.plots.axes import Axis, binned, places
from phenolens.phenotyping.recipes import Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.robust import finite
from phenolens.stats.sampling import thinned

MOST_LINES = 300
MOST_CLASSES = 40
_CLASS_SAMPLE = 5000


@dataclass(frozen=True)
class Ridge:
    axis: Axis
    counts: list[int]
    """Of all the cells, in equal bins along the axis."""
    lines: list[int]
    """The places of up to `MOST_LINES` cells: the same ones in every ridge."""


@dataclass(frozen=True)
class ClassLine:
    name: str
    colour: str
    count: int
    places: list[int]
    """Of the class's median on each ridge, from up to 5,000 of its cells."""


def ridges(now: Snapshot, cells: Mask, features: Sequence[str] | None = None) -> list[Ridge]:
    """On square-root axes, as in Facetto. By default the markers."""
    features = now.cells.markers if features is None else features
    now.cells.load([feature for feature in features if feature in now.cells.schema])
    rows = np.flatnonzero(cells)
    drawn = thinned(rows, MOST_LINES)
    return [
        Ridge(bins.axis, bins.counts(rows), places(now, bins.axis, drawn))
        for bins in (binned(now, feature, skewed="sqrt") for feature in features)
    ]


def class_lines(now: Snapshot, cells: Mask, labelling: str, features: Sequence[str] | None = None) -> list[ClassLine]:
    """A line for each class among the cells, largest first, up to `MOST_CLASSES`."""
    features = now.cells.markers if features is None else features
    axes = [binned(now, feature, skewed="sqrt").axis for feature in features]
    classes = now.labelling(labelling)
    codes = np.where(cells, classes.codes, NONE)
    counts, lines = np.bincount(codes[codes != NONE]), []
    for code in np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]:
        rows = thinned(np.flatnonzero(codes == code), _CLASS_SAMPLE)
        medians = [_median_place(axis, now, rows) for axis in axes]
        lines.append(ClassLine(classes.classes[code], classes.colours[code], int(counts[code]), medians))
    return lines


def pixel_unit(now: Snapshot, image: str, feature: str) -> float:
    """The pixel value that 1 of a channel's mean stands for: CellProfiler's columns run from 0 to 1."""
    from phenolens.features.pixels import full_scale

    record = now.cells.records[find_name(image, list(now.cells.records), kind="image", where="the study")]
    return full_scale(np.dtype(record.pixels.dtype)) if record.pixels and feature not in record.channels else 1.0


def _median_place(axis: Axis, now: Snapshot, rows: Rows) -> int:
    known = finite(now.values(axis.feature)[rows])
    return axis.places(np.median(known, keepdims=True))[0] if known.size else -1
