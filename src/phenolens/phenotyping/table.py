"""The cell table as the workbench shows it: a window of rows and columns, with people's corrections."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from phenolens.columns import find_name
from phenolens.phenotyping.cells import CellAddress, Rows
from phenolens.phenotyping.labellings import NONE, TREE, Labelling
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot

ColumnKind = Literal["feature", "labelling", "subset", "number", "text"]
"""A feature and a labelling can be corrected. Whole numbers that identify are text, so that none is rounded."""

Extent = tuple[float, float]

_IMAGES_FOR_EXTENT = 16


class ColumnWindow(BaseModel):
    values: list[float | str | None]
    originals: dict[int, float | str | None] = {}
    """What a person replaced, by position in the window."""
    colours: list[str | None] | None = None
    extent: Extent | None = None
    """The ends of a feature's bars."""


class TablePage(BaseModel):
    total: int
    start: int
    cells: list[CellAddress]
    selected: list[bool]
    columns: dict[str, ColumnWindow]


def column_kinds(now: Snapshot) -> dict[str, ColumnKind]:
    """Every column that a page can hold: classes, markers, other features, then the other metadata."""
    kinds: dict[str, ColumnKind] = {name: "subset" if name == TREE else "labelling" for name in now.labellings}
    kinds |= dict.fromkeys([*now.cells.markers, *now.cells.features], "feature")
    for name, dtype in now.cells.schema.items():
        kinds.setdefault(name, "number" if dtype.is_float() else "text")
    return kinds


def table_page(
    now: Snapshot,
    scope: Scope,
    columns: Sequence[str],
    *,
    sort: str | None = None,
    descending: bool = False,
    start: int = 0,
    count: int = 100,
) -> TablePage:
    """Some of the rows that the scope shows. Their ranks are those of a `Ranked` recipe with the same sorting."""
    ranking = now.ranking(scope.shown(now), sort, descending=descending)
    rows = ranking[start : start + count].astype(np.intp)
    kinds = column_kinds(now)
    names = [name if name in kinds else find_name(name, list(kinds), where="the cell table") for name in columns]
    stored = now.cells.take(rows, [name for name in names if name not in now.labellings])
    features = [name for name in names if kinds[name] == "feature"]
    extents = _extents(now, features, sort)

    def window(name: str) -> ColumnWindow:
        if name in now.labellings:
            return _classes(now.labelling(name), rows)
        if kinds[name] == "text":
            return ColumnWindow(values=stored[name].cast(pl.String).to_list())
        return _numbers(stored[name], rows, now.corrections.get(name, {}), extents.get(name))

    return TablePage(
        total=len(ranking),
        start=start,
        cells=now.cells.addresses(rows),
        selected=scope.selected(now)[rows].tolist(),
        columns={name: window(name) for name in names},
    )


def _classes(labelling: Labelling, rows: Rows) -> ColumnWindow:
    originals = labelling.names(rows, original=True).to_list()
    return ColumnWindow(
        values=labelling.names(rows).to_list(),
        originals={place: originals[place] for place in np.flatnonzero(labelling.by_person[rows]).tolist()},
        colours=[None if code == NONE else labelling.colours[code] for code in labelling.codes[rows]],
    )


def _numbers(column: pl.Series, rows: Rows, corrections: dict[int, float], extent: Extent | None) -> ColumnWindow:
    measured = dict(zip(rows.tolist(), column.cast(pl.Float64).fill_nan(None), strict=True))
    return ColumnWindow(
        values=[corrections.get(row, value) for row, value in measured.items()],
        originals={place: value for place, (row, value) in enumerate(measured.items()) if row in corrections},
        extent=extent,
    )


def _extents(now: Snapshot, features: Sequence[str], sort: str | None) -> dict[str, Extent | None]:
    """Of a few images spread through the study, as a plate has thousands of files; the sorted column's is of all."""

    @cache
    def sample() -> dict[str, pl.Series]:
        spans = [span for span in now.cells.images.values() if span.stop]
        spread = spans[:: math.ceil(len(spans) / _IMAGES_FOR_EXTENT) or 1]
        if len(spread) == len(spans):
            now.cells.load(features)
            return {name: now.cells.column(name) for name in features}
        return now.cells.take(np.r_[tuple(spread)], features)

    def extent(name: str) -> Extent | None:
        values = now.values(name) if name == sort else sample()[name].cast(pl.Float64).to_numpy()
        finite = np.isfinite(values)
        known = values if finite.all() else values[finite]
        return (float(known.min()), float(known.max())) if len(known) else None

    return {name: now.per_feature(name, ("extent", name == sort), partial(extent, name)) for name in features}
