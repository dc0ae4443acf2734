"""A dose curve for each treatment, in its own unit."""

from dataclasses import asdict, fields
from typing import Any

import polars as pl

from phenolens.columns import TIME
from phenolens.errors import listing
from phenolens.screening.controls import ROLE, SAMPLE
from phenolens.screening.design import ASSAY, DOSE, EXPERIMENT, NUMBER, TREATMENT, UNIT
from phenolens.screening.hits import NUMBERS
from phenolens.stats.dose_response import Curve, fit_curve
from phenolens.tasks.runner import Runner

FITTED, NO_FIT = "fitted", "no fit"

_LEAST_PERCENT = 10  # A smaller change, of the controls' window, is as likely a gradient across the plate.
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys([TREATMENT, ASSAY, TIME, "fit", "reason", UNIT], pl.String),
    **dict.fromkeys(["ec50", "ec50_low", "ec50_high", *(field.name for field in fields(Curve))], pl.Float64),
    **{"response": pl.String, "doses": pl.Int64, "wells": pl.Int64, NUMBERS: pl.List(pl.UInt32)},
}


def fit_curves(wells: pl.DataFrame, runner: Runner) -> pl.DataFrame:
    """Each well is a point, as percent of its own controls or, if none of a treatment's has any, as its score."""
    dosed = wells.filter(pl.col(ROLE) == SAMPLE).drop_nulls([DOSE, "score"])
    keys = [TREATMENT, *EXPERIMENT]
    named = dosed.drop_nulls(TREATMENT) if wells[TREATMENT].count() else dosed
    series = named.select(*keys, DOSE, UNIT, NUMBER, "percent", "score").partition_by(keys)
    return pl.DataFrame(list(runner.map(_fitted, series, "Fitting curves")), schema=_SCHEMA)


def _fitted(series: pl.DataFrame) -> dict[str, Any]:
    response = "percent" if series["percent"].count() else "score"
    series = series.drop_nulls(response)
    units = series.filter(pl.col(DOSE) > 0)[UNIT].unique().sort().to_list()
    row = series.select(TREATMENT, *EXPERIMENT).row(0, named=True) | {
        UNIT: units[0] if len(units) == 1 else None,
        "response": response,
        "doses": series[DOSE].n_unique(),
        "wells": series.height,
        NUMBERS: series[NUMBER].to_list(),
    }
    if len(units) > 1:
        return row | {"fit": NO_FIT, "reason": f"doses in several units: {listing(unit or 'none' for unit in units)}"}
    curve = fit_curve(series[DOSE], series[response], least_change=_LEAST_PERCENT * (response == "percent"))
    return row | ({"fit": NO_FIT, "reason": curve} if isinstance(curve, str) else {"fit": FITTED, **asdict(curve)})
