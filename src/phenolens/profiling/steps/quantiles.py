"""Features as tables of quantiles, and quantile normalisation between plates."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from phenolens.profiling.steps.grouped import grouped
from phenolens.profiling.steps.plates import PlateStep
from phenolens.profiling.steps.step import Context, Reference, State
from phenolens.profiling.table import Floats, Profiles, group_rows


def quantiles(values: Floats, most: int) -> Floats:
    """(features, quantiles), evenly spaced from the least value to the greatest: the values themselves, if few."""
    return _quantiles(values, min(most, len(values)))


def _quantiles(values: Floats, number: int) -> Floats:
    rows = grouped(values)
    table = np.full((values.shape[1], number), np.nan)
    for own, ordered, count in zip(table, rows.ordered, rows.counts[:, 0], strict=True):
        if count:
            own[:] = np.interp(np.arange(number) * (count - 1) / (number - 1), np.arange(count), ordered[:count])
    return table


def positions(values: Floats, table: Floats) -> Floats:
    """Where values lie among their feature's quantiles, from 0 to 1. A tie lies midway along its run."""
    shares = np.linspace(0, 1, table.shape[1])
    found = np.empty(values.shape[::-1])
    for own, column, marks in zip(found, values.T, table, strict=True):
        own[:] = (np.interp(column, marks, shares) + np.interp(-column, -marks[::-1], shares[::-1])) / 2
    found[np.isnan(table[:, 0])] = np.nan
    return found.T


class QuantileNormalise(PlateStep):
    """Give each feature the same distribution on every plate: the mean of the plates' quantiles (Bolstad et al. 2003).

    Only for plates that hold similar treatments. A value beyond its plate's quantiles keeps its distance from them.
    """

    name: ClassVar[str] = "quantile_normalise"
    on: Reference = "all"
    quantiles: Annotated[int, Field(ge=2)] = 1000

    def fit(self, data: Profiles, context: Context) -> State:
        state = self._by_plate(data, context, None)
        tables = state["quantiles"]
        return state | {"target": grouped(tables.reshape(len(tables), -1)).mean().reshape(tables.shape[1:])}

    def refit(self, data: Profiles, state: State, context: Context) -> State:
        return state | self._by_plate(data, context, state["target"].shape[1])

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        values, shares = np.empty_like(data.values), np.linspace(0, 1, state["target"].shape[1])
        for table, rows in zip(state["quantiles"], group_rows(self.plate_codes(data, state, context)), strict=False):
            own = data.values[rows]
            places = zip(positions(own, table).T, state["target"], strict=True)
            mapped = np.array([np.interp(place, shares, target) for place, target in places]).T
            values[rows] = mapped + own - own.clip(table[:, 0], table[:, -1])
        return data.with_values(values)

    def _by_plate(self, data: Profiles, context: Context, number: int | None) -> State:
        plates, reference, codes = self.references(data, context, least=3)
        number = number or min(self.quantiles, np.bincount(codes).max())
        tables = [_quantiles(reference.values[rows], number) for rows in group_rows(codes)]
        return {"plates": plates, "quantiles": np.array(tables)}
