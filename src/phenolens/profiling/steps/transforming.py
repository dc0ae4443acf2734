"""Making each feature's distribution more nearly normal, and testing how far from it each is."""

from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from phenolens.profiling.steps.grouped import grouped, varies
from phenolens.profiling.steps.quantiles import positions, quantiles
from phenolens.profiling.steps.step import Context, Reference, State, Step
from phenolens.profiling.table import Floats, Profiles, ProfilesLike

_POWERS = np.linspace(-2, 2, 41)
_LEAST_SHARE = 1e-7 - np.spacing(1)  # Where scikit-learn, and so pycytominer, clips the normal quantile.


class Transform(Step):
    """`glog`: the generalised logarithm (Huber et al. 2002), linear within the 5th percentile of the magnitudes.

    `box_cox`: the power from -2 to 2, in tenths, with the greatest likelihood. Values are shifted if any is 0 or less.
    `rank_normal`: the normal quantile of a value's rank, with Blom's offsets. Ties share their mean rank.
    `inverse_normal`: pycytominer's form of that, which puts the least and the greatest value at ±5.2.
    """

    name: ClassVar[str] = "transform"
    method: Literal["glog", "box_cox", "rank_normal", "inverse_normal"] = "rank_normal"
    on: Reference = "all"
    quantiles: Annotated[int, Field(ge=2)] = 1000
    """The most that the rank methods keep of each feature."""

    def fit(self, data: Profiles, context: Context) -> State:
        values = context.reference_values(self, data, self.on, least=2)
        if self.method == "glog":
            knees = grouped(np.where(values == 0, np.nan, np.abs(values))).quantile(0.05)[:, 0]
            return {"knees": np.nan_to_num(knees, nan=1)}
        if self.method == "box_cox":
            return _box_cox(values)
        return {"quantiles": quantiles(values, self.quantiles), "counts": (~np.isnan(values)).sum(axis=0)}

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        from scipy.special import boxcox, ndtri

        if self.method == "glog":
            return data.with_values(np.arcsinh(data.values / state["knees"]) + np.log(state["knees"] / 2))
        if self.method == "box_cox":
            shifted = (data.values + state["shifts"]) / state["units"]
            for name, count in zip(data.features, (shifted <= 0).sum(axis=0).tolist(), strict=True):
                if count:
                    context.ledger.note(self.name, name, "is missing where it is too low for Box-Cox", count)
            return data.with_values(boxcox(np.where(shifted > 0, shifted, np.nan), state["powers"]))
        shares = positions(data.values, state["quantiles"])
        if self.method == "rank_normal":
            return data.with_values(ndtri((shares * (state["counts"] - 1) + 5 / 8) / (state["counts"] + 1 / 4)))
        shares[data.values == state["quantiles"][:, -1]] = 1
        shares[data.values == state["quantiles"][:, 0]] = 0
        return data.with_values(ndtri(shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)))


def _box_cox(values: Floats) -> State:
    """In units of the geometric mean, the likeliest power is the one that leaves the least variance."""
    rows = grouped(values)
    least, spread = rows.quantile(0)[:, 0], rows.sd(0)[:, 0]
    shifts = np.where(least > 0, 0, np.where(spread > 0, spread, 1) - least)
    logs = np.log(values + shifts)
    centres = grouped(logs).mean()[:, 0]
    logs -= centres
    spreads = [grouped(np.expm1(power * logs) / power if abs(power) > 1e-9 else logs).sd(0)[:, 0] for power in _POWERS]
    return {"shifts": shifts, "units": np.exp(centres), "powers": _POWERS[np.argmin(spreads, axis=0)].round(1)}


def distributions(table: ProfilesLike) -> pl.DataFrame:
    """A row for each feature: its count, skew, excess kurtosis, and distance from the normal of its mean and SD.

    `ks` is the Kolmogorov-Smirnov distance, and `p` Lilliefors' p-value for it (Dallal and Wilkinson 1986), which is
    missing above 0.1, where their formula fails. `kl` is the Kullback-Leibler divergence in nats, over bins that the
    normal would fill equally.
    """
    from scipy.special import ndtr, xlogy

    data = Profiles.of(table)
    rows = grouped(data.values)
    centre, spread, counts = rows.mean(), rows.sd(), rows.counts
    scores = (rows.ordered - centre) / np.where(varies(spread, centre), spread, np.nan)
    count = np.where(varies(spread, centre), counts, np.nan)
    shares, ranks = ndtr(scores), np.arange(len(data))
    distance = np.fmax.reduce(np.maximum(shares - ranks / count, (ranks + 1) / count - shares), axis=1)
    bins = int(np.clip(np.sqrt(len(data)) / 2, 2, 32))
    filled = np.diff([(shares <= edge).sum(axis=1) for edge in np.arange(1, bins + 1) / bins], axis=0, prepend=0)
    count = count[:, 0]
    squares = scores * scores  # Products are many times faster than powers.
    second, third, fourth = (np.nansum(each, axis=1) / count for each in (squares, squares * scores, squares * squares))
    p_values = _lilliefors(distance, count)
    return pl.DataFrame(
        {
            "feature": data.features,
            "count": counts[:, 0],
            "skew": third / second**1.5,
            "kurtosis": fourth / second**2 - 3,
            "ks": distance,
            "p": np.where((p_values <= 0.1) & (count >= 5), p_values, np.nan),
            "kl": xlogy(filled / count, bins * filled / count).sum(axis=0),
        },
        nan_to_null=True,
    )


def _lilliefors(distance: Floats, count: Floats) -> Floats:
    distance, count = distance * np.maximum(count / 100, 1) ** 0.49, np.minimum(count, 100)
    scaled = distance * np.sqrt(count + 2.78019)
    return np.exp(-7.01256 * scaled**2 + 2.99587 * scaled - 0.122119 + 0.974598 / np.sqrt(count) + 1.67997 / count)
