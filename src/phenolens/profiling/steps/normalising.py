"""Centring and scaling each feature on the controls or on all wells, plate by plate or over the screen."""

from typing import ClassVar, Literal

import numpy as np

from phenolens.errors import InputError, listing
from phenolens.profiling.steps.grouped import Grouped, grouped, varies
from phenolens.profiling.steps.plates import PlateStep
from phenolens.profiling.steps.step import Context, State
from phenolens.profiling.table import Floats, Profiles


class Normalise(PlateStep):
    """Subtract a centre and divide by a spread. A feature that has no spread on some plate is dropped.

    `method`: median and 1.4826 MAD (`mad`), mean and population SD (`z`), or median and interquartile range (`iqr`).
    `scale`: each `plate`'s own spread; one spread about the plates' centres, `pooled` over the same rows or taken over
    `all` rows; or `none`.
    """

    name: ClassVar[str] = "normalise"
    method: Literal["mad", "z", "iqr"] = "mad"
    scale: Literal["plate", "pooled", "all", "none"] = "plate"

    def fit(self, data: Profiles, context: Context) -> State:
        state = self._by_plate(data, context)
        if self.scale in ("pooled", "all"):
            rows = context.reference(data.metadata, self.on if self.scale == "pooled" else "all")
            if rows.sum() <= len(state["plates"]):
                raise InputError(
                    f"{self.name}: no plate has two {'controls' if self.on == 'controls' else 'rows'}, so there is no "
                    'spread to divide by. Give the step scale = "all", as the recipe `fractions` does.'
                )
            residuals = data.values[rows] - state["centres"].T[self.plate_codes(data, state, context)[rows]]
            state["spreads"] = self._spread(grouped(residuals))
        return state | {"reasons": self._faults(state)}

    def refit(self, data: Profiles, state: State, context: Context) -> State:
        if self.by == ():
            return state
        state = state | self._by_plate(data, context)
        for feature, old, new in zip(data.features, state["reasons"], self._faults(state), strict=True):
            if new and not old:
                context.ledger.note(self.name, feature, f"is missing where it {new}")
        return state

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        data, kept = self.without(data, state["reasons"], context), state["reasons"] == ""
        centres, spreads = state["centres"][kept], state["spreads"][kept]
        factors = 1 / np.where(varies(spreads, centres), spreads, np.nan)
        codes = self.plate_codes(data, state, context)
        codes = codes if len(state["plates"]) > 1 else codes[:1]
        scaled = np.empty(data.values.shape[::-1])
        # A few features at a time, so that the centres and factors spread over the rows stay in the cache.
        width = max(1, 2**15 // len(data))
        for start in range(0, len(scaled), width):
            some = slice(start, start + width)
            np.subtract(data.values.T[some], centres[some].take(codes, axis=1, mode="clip"), out=scaled[some])
            scaled[some] *= factors[some].take(codes, axis=1, mode="clip")
        return data.with_values(scaled.T)

    def _by_plate(self, data: Profiles, context: Context) -> State:
        plates, reference, codes = self.references(data, context, least=2 if self.scale == "plate" else 1)
        rows = grouped(reference.values, codes)
        state = {"plates": plates, "centres": rows.mean() if self.method == "z" else rows.median()}
        if self.scale == "plate":
            state["spreads"] = self._spread(rows)
        elif self.scale == "none":
            state["spreads"] = np.ones((len(data.features), 1))
        return state

    def _spread(self, rows: Grouped) -> Floats:
        return rows.sd(0) if self.method == "z" else rows.mad() if self.method == "mad" else rows.iqr()

    def _faults(self, state: State) -> np.ndarray:
        absent, flat = np.isnan(state["centres"]), ~varies(state["spreads"], state["centres"])
        rows = "the controls of " if self.on == "controls" and self.scale != "all" else ""
        spread = {"mad": "a MAD", "z": "an SD", "iqr": "an interquartile range"}[self.method]
        reasons = [""] * len(flat)
        for place in np.flatnonzero(flat.any(axis=1)):
            fault, where = ("no value", absent[place]) if absent[place].any() else (f"{spread} of 0", flat[place])
            reasons[place] = f"has {fault} in {rows}{listing(state['plates'][where], 3)}"
        return np.array(reasons)
