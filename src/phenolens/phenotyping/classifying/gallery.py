"""What a gallery shows of a labelling and of each cell, whether or not there is an image."""

from dataclasses import dataclass

import numpy as np

from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.classifying.live import kept_inputs, labelling_so_far
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.viewing.colouring import ClassCount
from phenolens.stats.sampling import thinned

_MOST_COMPARED = 80
_MOST_BARS = 5
_SAMPLE = 4000


@dataclass(frozen=True)
class Bar:
    feature: str
    value: float
    share: float
    """From 0 to 1, between the feature's 1st and 99th percentiles in the study."""


@dataclass(frozen=True)
class GalleryCell:
    name: str | None
    by_person: bool
    bars: list[Bar] | None
    """For a cell without an image, the features in which it stands highest."""


@dataclass(frozen=True)
class Gallery:
    classes: list[ClassCount]
    """With how many cells people have labelled."""
    cells: list[GalleryCell]


def gallery(now: Snapshot, labelling: str, rows: Rows) -> Gallery:
    own = labelling_so_far(now, labelling)
    counts = own.counts(np.flatnonzero(own.by_person & now.included)).tolist()
    pictured = [bool(now.cells.records[address.image].pixels) for address in now.cells.addresses(rows)]
    bars = [None] * len(rows) if all(pictured) else _bars(now, rows)
    cells = [
        GalleryCell(name, bool(own.by_person[row]), None if has_picture else its_bars)
        for row, name, has_picture, its_bars in zip(rows, own.names(rows), pictured, bars, strict=True)
    ]
    return Gallery(list(map(ClassCount, own.classes, own.colours, counts)), cells)


def _bars(now: Snapshot, rows: Rows) -> list[list[Bar]]:
    kept = kept_inputs(now)
    names = kept.names[:_MOST_COMPARED]
    sample = np.sort(kept.of_many(now, thinned(np.arange(len(now.cells)), _SAMPLE), names), axis=0)
    known = np.isfinite(sample).sum(axis=0)
    low, middle, high = (sample[(share * known).astype(int), range(len(names))] for share in (0.01, 0.5, 0.99))
    values, span = kept.of_few(now, rows)[:, : len(names)], np.where(high > low, high - low, np.nan)
    shares, heights = ((values - low) / span).clip(0, 1), (values - middle) / span
    return [
        [Bar(names[at], float(values[cell, at]), float(shares[cell, at])) for at in best if shares[cell, at] >= 0]
        for cell, best in enumerate(np.argsort(-heights, axis=1, kind="stable")[:, :_MOST_BARS])
    ]
