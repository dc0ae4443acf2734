"""The three ways with missing values: drop the rows, drop the features, or fill them in."""

from typing import ClassVar, Literal

import numpy as np

from phenolens.columns import LABEL, WELL
from phenolens.profiling.steps.grouped import grouped
from phenolens.profiling.steps.selecting import Selection, mostly_missing
from phenolens.profiling.steps.step import Context, Reference, Share, State, Step
from phenolens.profiling.table import Profiles


class DropCells(Step):
    """Drop the cells, or wells, that lack more than `max_missing` of their features."""

    name: ClassVar[str] = "drop_cells"
    selects: ClassVar[bool] = True
    max_missing: Share = 0

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        dropped, _ = mostly_missing(data.values.T, self.max_missing)
        lacking = f"more than {self.max_missing * 100:g}% of the features" if self.max_missing else "a value"
        record = context.ledger.cells if _holds_cells(data, context) else context.ledger.wells
        record(self.name, data.metadata.filter(dropped), f"lacks {lacking}")
        return data.take(~dropped) if dropped.any() else data


def _holds_cells(data: Profiles, context: Context) -> bool:
    if LABEL in data.metadata.columns or WELL not in data.metadata.columns:
        return True
    return data.groups([*context.plates(data.metadata), WELL])[0].height < len(data)


class DropFeatures(Selection):
    """Drop the features that are missing in more than `max_missing` of the rows."""

    name: ClassVar[str] = "drop_features"
    max_missing: Share = 0.05

    def fit(self, data: Profiles, context: Context) -> State:
        dropped, reason = mostly_missing(data.values, self.max_missing)
        return {"reasons": np.where(dropped, reason, "")}


class Impute(Step):
    """Fill gaps with a feature's median or mean, or with 0. Normalise first, if plates differ."""

    name: ClassVar[str] = "impute"
    method: Literal["median", "mean", "zero"] = "median"
    on: Reference = "all"

    def fit(self, data: Profiles, context: Context) -> State:
        rows = grouped(context.reference_values(self, data, self.on, least=1))
        usual = (rows.median() if self.method == "median" else rows.mean())[:, 0]
        known = ~np.isnan(usual)
        return {
            "fills": usual[known] * (self.method != "zero"),
            "reasons": np.where(known, "", "has no value to fill its gaps from"),
        }

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        data = self.without(data, state["reasons"], context)
        gaps = np.isnan(data.values)
        if not gaps.any():
            return data
        for name, count in zip(data.features, gaps.sum(axis=0).tolist(), strict=True):
            if count:
                context.ledger.note(self.name, name, f"had gaps filled with {self.method}", count)
        return data.with_values(np.where(gaps, state["fills"], data.values))
