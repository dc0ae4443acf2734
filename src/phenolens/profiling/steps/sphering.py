"""Sphering: undoing the covariance of the controls, so that what varies without any treatment counts for less."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from phenolens.errors import InputError
from phenolens.profiling.steps.covariance import principal_axes, shrunk_gains, standardised, standardising, whitened
from phenolens.profiling.steps.plates import PlateStep
from phenolens.profiling.steps.step import Context, Names, State
from phenolens.profiling.table import Floats, Profiles, group_rows

_FEWEST_ROWS = 3


class Sphere(PlateStep):
    """Whiten on the controls (Kessy et al. 2018), over the whole table unless `by` names batches.

    The `-cor` methods standardise first, and `ZCA` keeps the features' names. The covariance moves towards a multiple
    of the identity by `shrinkage`, which by default is chosen from the data. With `epsilon` there is instead
    pycytominer's rule: it is added to each singular value, and directions that the controls do not span get the least.
    """

    name: ClassVar[str] = "sphere"
    by: Names | None = ()
    method: Literal["ZCA-cor", "ZCA", "PCA-cor", "PCA"] = "ZCA-cor"
    shrinkage: Annotated[float, Field(gt=0, le=1)] | None = None
    epsilon: Annotated[float, Field(ge=0)] | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        if self.shrinkage is not None and self.epsilon is not None:
            raise InputError("sphere is regularised by shrinkage or by epsilon. Give one of them.")
        if self.by != () and self.method.startswith("PCA"):
            raise InputError("sphere: each batch would get principal axes of its own. With `by`, use a ZCA method.")
        plates, reference, codes = self.references(data, context, least=_FEWEST_ROWS)
        scales = standardising(reference.values, scaled=self.method.endswith("-cor"))
        self.without(reference, scales["reasons"], Context())
        return scales | self._by_plate(plates, standardised(reference.values, scales), codes)

    def refit(self, data: Profiles, state: State, context: Context) -> State:
        if self.by == ():
            return state
        plates, reference, codes = self.references(data, context, least=_FEWEST_ROWS)
        return state | self._by_plate(plates, standardised(reference.values, state), codes)

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        data = self.without(data, state["reasons"], context)
        values = standardised(data.values, state)
        empty = self.fill_gaps(values, data.features, context)
        if self.by == ():
            values = self._sphered(values, state, 0)
        else:
            for plate, rows in enumerate(group_rows(self.plate_codes(data, state, context))):
                values[rows] = self._sphered(values[rows] - state[f"mean{plate}"], state, plate)
        values[empty] = np.nan
        if self.method.startswith("ZCA"):
            return data.with_values(values)
        return data.with_values(values, [f"PC{number + 1}" for number in range(values.shape[1])])

    def _by_plate(self, plates: np.ndarray, values: Floats, codes: np.ndarray) -> State:
        state = {"plates": plates}
        values = np.nan_to_num(values, copy=False)
        for plate, rows in enumerate(group_rows(codes)):
            own = values if len(plates) == 1 else values[rows]
            mean = own.mean(axis=0)
            own -= mean
            axes = principal_axes(own, exact=self.epsilon is not None)
            if not len(axes.lengths):
                raise InputError(f"sphere: the rows to fit on are all alike in {plates[plate]}. Leave these out.")
            if self.epsilon is None:
                gains, rest = shrunk_gains(own, axes, self.shrinkage)
            else:
                gains = np.sqrt(len(own) - 1) / (axes.lengths + self.epsilon)
                rest = gains[-1]
            learned = {"mean": mean, "axes": axes.directions, "gains": gains, "rest": np.array(rest)}
            state |= {f"{name}{plate}": array for name, array in learned.items()}
        return state

    def _sphered(self, values: Floats, state: State, plate: int) -> Floats:
        directions, gains, rest = state[f"axes{plate}"], state[f"gains{plate}"], float(state[f"rest{plate}"])
        if self.method.startswith("ZCA"):
            return whitened(values, directions, gains, rest)
        others = np.linalg.qr(directions.T, mode="complete").Q[:, len(directions) :]
        return np.asarray((np.vstack([directions * gains[:, None], rest * others.T]) @ values.T).T)
