"""What the plate browser shows of a plate: any value for each well, and a well's cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import BORDER, PLATE, TIME, WELL, bare
from phenolens.errors import InputError
from phenolens.phenotyping.cells import CellAddress
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.report.pictures import Rgb
from phenolens.screening.controls import ROLE, well_roles
from phenolens.screening.flags import FLAGS
from phenolens.screening.layout import COLUMN, IMAGES, KEYS, ROW, layout_of
from phenolens.screening.readouts import Measured, WellScore
from phenolens.screening.result import ScreenResult
from phenolens.screening.well_cells import WellReader
from phenolens.stats.robust import finite
from phenolens.stats.sampling import spaced
from phenolens.study.results import result_stamp
from phenolens.tasks.runner import Runner
from phenolens.wells import Well, plate_shape

CELLS = "cells"
RESULTS = ("score", "percent", "robust_z", "b_score", "viability")
"""The columns of the latest screen that a plate can show."""

_NO_VALUE = (39, 45, 55)


@dataclass(frozen=True)
class WellView:
    well: str
    row: int
    column: int
    images: list[str]
    value: float | None
    role: str
    hit: bool
    flags: str | None
    about: dict[str, str]


@dataclass(frozen=True)
class PlateView:
    rows: int
    columns: int
    low: float | None
    high: float | None
    """The ends of the colours. For a screen's results they are the same on all plates."""
    wells: list[WellView]

    def thumbnail(self) -> Rgb:
        """A pixel for each well."""
        from matplotlib import colormaps

        picture = np.full((self.rows, self.columns, 3), _NO_VALUE, np.uint8)
        if self.low is not None and self.high is not None:
            known = np.array([(own.row - 1, own.column - 1, own.value) for own in self.wells if own.value is not None])
            rows, columns, values = known.reshape(-1, 3).T
            colours = colormaps["viridis"]((values - self.low) / (self.high - self.low or 1), bytes=True)
            picture[rows.astype(int), columns.astype(int)] = colours[:, :3]
        return picture


def latest_screen(now: Snapshot) -> ScreenResult | None:
    folder = now.cells.study.folder
    return None if (stamp := result_stamp(folder, "screen")) is None else _kept(folder, stamp)


def plate_view(
    now: Snapshot,
    plate: str,
    time: str | None = None,
    shown: str = CELLS,
    *,
    positive: str | None = None,
    negative: str | None = None,
) -> PlateView:
    """`shown` is `cells`, one of `RESULTS`, a feature or 'A / B'. The controls are given as to `screen`."""
    layout, screened = layout_of(now.cells), latest_screen(now)
    here = (pl.col(PLATE) == plate) & pl.col(TIME).eq_missing(time)
    wells = layout.wells.with_columns(well_roles(now, positive, negative)).filter(here)
    if wells.is_empty():
        raise InputError(f"The study has no plate '{plate}'{f' at time {time}' if time else ''}.")
    found = wells.select(hit=pl.repeat(False, pl.len()), flags=None, **dict.fromkeys(RESULTS, pl.lit(None, pl.Float64)))
    if screened:
        results = screened.frames["wells"].filter(here)
        found = wells.select(KEYS).join(results, on=KEYS, how="left", nulls_equal=True, maintain_order="left")
    values = found[shown] if shown in RESULTS else _measured(now, wells, shown)
    scale = finite(screened.frames["wells"][shown] if screened and shown in RESULTS else values)
    low, high = np.quantile(scale, [0.002, 0.998], method="nearest").tolist() if scale.size else (None, None)
    views = [
        WellView(
            *(row[WELL], row[ROW], row[COLUMN], row[IMAGES], value, row[ROLE], bool(hit), flags),
            about={bare(name): row[name] for name in layout.described if row[name]},
        )
        for row, value, hit, flags in zip(wells.to_dicts(), values, found["hit"], found[FLAGS], strict=True)
    ]
    return PlateView(*plate_shape(Well(view.row, view.column) for view in views), low, high, views)


def well_gallery(now: Snapshot, images: Sequence[str], count: int) -> list[CellAddress]:
    """Cells that count towards a score, taken evenly and never by their looks, so that they are a fair sample."""
    spans = [now.cells.rows_of(image) for image in images]
    rows = np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in spans)])
    rows = rows[now.included[rows]]
    if BORDER in now.cells.schema:
        rows = rows[~now.cells.take(rows, [BORDER])[BORDER].fill_null(False).to_numpy()]
    return now.cells.addresses(spaced(rows, count))


def _measured(now: Snapshot, wells: pl.DataFrame, shown: str) -> pl.Series:
    if now.cells.index.counts["cells"].is_null().all():
        return pl.Series([None] * wells.height, dtype=pl.Float64)
    reader = WellReader(now, Runner())
    if shown == CELLS:
        counts = pl.Series([_stored_count(now, images) for images in wells[IMAGES].to_list()], dtype=pl.Float64)
        if (unknown := counts.is_null().arg_true()).is_empty():
            return counts
        return counts.scatter(unknown, reader.map(lambda _, own: float(len(own)), wells[unknown], [], "Counting"))
    scores = Measured.parse(now, shown).map_cells(reader, wells, lambda _, values: WellScore.of(values).score)
    return pl.Series(scores).fill_nan(None)


def _stored_count(now: Snapshot, images: Sequence[str]) -> int | None:
    """The cells that count in a well, from what its run noted; None if single ones are excluded."""
    index, total = now.cells.index, 0
    for image in images:
        included = now.included[now.cells.rows_of(image)]
        if included.all():
            total += len(included) - (index.counts["border"][index.positions[image]] or 0)
        elif included.any():
            return None
    return total


@lru_cache(maxsize=1)
def _kept(study: Path, _stamp: int) -> ScreenResult:
    return ScreenResult.kept(study)
