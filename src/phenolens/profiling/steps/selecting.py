"""Dropping features that are mostly missing, hardly vary, are known to be noisy, or repeat another."""

import re
from collections.abc import Callable
from fnmatch import translate
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, NonNegativeFloat

from phenolens.errors import InputError
from phenolens.profiling.steps.correlations import Correlation, correlations, pearson
from phenolens.profiling.steps.grouped import grouped
from phenolens.profiling.steps.step import Context, Names, Reference, Share, State, Step, listed
from phenolens.profiling.table import Floats, Mask, Profiles

Operation = Literal["missing", "variance", "frequency", "blocklist", "outliers", "noise", "correlation", "redundancy"]

_STAIN = "(AGP|DNA|ER|Mito|RNA)"
_NOISY = rf"Nuclei_(Correlation_(Manders|RWC)_{_STAIN}|Granularity_1[456])_{_STAIN}$"  # Way 2019.
_SINGLE_PRECISION = 1e-4  # Well above the error of a correlation in float32.


class Selection(Step):
    """A step whose `fit` gives `reasons`: for each feature, why it goes, or an empty text."""

    selects: ClassVar[bool] = True

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        return self.without(data, state["reasons"], context)


class Select(Selection):
    """Apply `operations` in turn, each to the features that are left. The thresholds are pycytominer's.

    `correlation` drops, of each pair above `max_correlation`, the one with the greater sum of absolute correlations.
    `redundancy` counts negative correlations too, and drops one feature at a time until no such pair is left.
    """

    name: ClassVar[str] = "select"
    operations: Annotated[tuple[Operation, ...], BeforeValidator(listed)] = (
        "missing",
        "variance",
        "frequency",
        "blocklist",
        "correlation",
    )
    on: Reference = "all"
    max_missing: Share = 0.05
    min_variance: NonNegativeFloat = 1e-6
    min_frequency_ratio: Share = 0.05
    """The count of the second commonest value over that of the commonest."""
    min_unique: Share = 0.01
    blocklist: Names | None = None
    """Names, in which `*` stands for any text. By default Cell Painting's."""
    max_value: NonNegativeFloat = 500
    max_noise: NonNegativeFloat = 0.8
    """The mean SD among replicates."""
    max_correlation: Share = 0.9
    correlation: Correlation = "pearson"

    @property
    def supervised(self) -> bool:
        return "noise" in self.operations

    def fit(self, data: Profiles, context: Context) -> State:
        rows = context.reference(data.metadata, self.on)
        context.require(self, ["the table"], np.array([rows.sum()]), 2, self.on)
        data = data if rows.all() else data.take(rows)
        reasons = np.full(len(data.features), "", object)
        for operation in self.operations:
            # The others judge each feature by itself, and are spared a copy of the table.
            left = (reasons == "") | (operation not in ("correlation", "redundancy"))
            if left.any():
                dropped, reason = _OPERATIONS[operation](self, data.keep(left), context)
                reasons[np.flatnonzero(left)[dropped & (reasons[left] == "")]] = reason
        return {"reasons": reasons.astype(str)}


def mostly_missing(values: Floats, most: float) -> tuple[Mask, str]:
    return np.isnan(values).sum(axis=0) / len(values) > most, f"is missing in more than {most * 100:g}% of the rows"


def _variance(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    # Any rows' squares about their own mean are a lower bound, so the first few clear most features.
    first = data.values[:64]
    bounds = grouped(first).sd(0)[:, 0] ** 2 * (~np.isnan(first)).sum(axis=0) / len(data)
    doubtful = ~(bounds > step.min_variance)
    doubtful[doubtful] = ~(grouped(data.values[:, doubtful]).sd(0)[:, 0] ** 2 > step.min_variance)
    return doubtful, f"has a variance of {step.min_variance:g} or less"


def _frequency(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    def repetitive(column: Floats) -> bool:
        # Values that differ in single precision differ, and those sort twice as fast.
        ordered = np.sort(column.astype(np.float32))
        ties, known = np.count_nonzero(ordered[1:] == ordered[:-1]), int(ordered.searchsorted(np.float32("nan")))
        if (ties + 1) * step.min_frequency_ratio <= 1 and known - ties >= max(2, step.min_unique * len(column)):
            return False
        counts = np.sort(np.unique_counts(column[~np.isnan(column)]).counts)
        ratio = counts[-2] / counts[-1] if len(counts) > 1 else 0
        return bool(ratio < step.min_frequency_ratio or len(counts) / len(column) < step.min_unique)

    with np.errstate(over="ignore"):
        return np.array(
            [repetitive(column) for column in data.values.T]
        ), "has few distinct values, or one in most rows"


def _blocklist(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    pattern = re.compile(_NOISY if step.blocklist is None else "|".join(map(translate, step.blocklist)) or "$")
    blocked = [bool(pattern.match(name)) or name in (step.blocklist or ()) for name in data.features]
    return np.array(blocked), "is on the blocklist"


def _outliers(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    extremes = np.fmax(np.fmax.reduce(data.values, axis=0), -np.fmin.reduce(data.values, axis=0))
    return extremes > step.max_value, f"has a value beyond {step.max_value:g}"


def _noise(step: Select, data: Profiles, context: Context) -> tuple[Mask, str]:
    if not context.treatment_columns:
        raise InputError("select: the operation 'noise' compares replicates. Give the treatment's columns.")
    spreads = grouped(data.values, data.groups(context.treatment_columns)[1]).sd(0)
    return grouped(spreads.T).mean()[:, 0] > step.max_noise, f"has an SD above {step.max_noise:g} among replicates"


def _correlation(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    """Single precision finds the pairs in half the time. What it cannot settle is worked out again in double."""
    quick = step.correlation == "pearson"
    matrix = pearson(data.values, np.float32) if quick else correlations(data.values, step.correlation)
    later, earlier = np.divmod(np.flatnonzero(matrix > step.max_correlation - _SINGLE_PRECISION), len(matrix))
    later, earlier = later[later > earlier], earlier[later > earlier]
    found, sums = matrix[later, earlier].astype(np.float64), _absolute_sums(matrix)
    near_limit = found < step.max_correlation + _SINGLE_PRECISION
    near_tie = np.abs(sums[later] - sums[earlier]) < 0.02 * _SINGLE_PRECISION * sums[later]
    if quick and near_limit.any():
        columns, places = np.unique([later[near_limit], earlier[near_limit]], return_inverse=True)
        found[near_limit] = pearson(data.values[:, columns])[tuple(places)]
    if quick and len(tied := np.union1d(later[near_tie], earlier[near_tie])):
        sums[tied] = _absolute_sums(pearson(data.values, of=tied))
    # Of two copies of one feature the first stays, whatever the rounding.
    losers = np.where(sums[later] >= sums[earlier] * (1 - 1e-12), later, earlier)[found > step.max_correlation]
    return np.isin(np.arange(len(matrix)), losers), f"correlates above {step.max_correlation:g} with another feature"


def _absolute_sums(matrix: NDArray[Any]) -> Floats:
    np.fmax(np.abs(matrix, out=matrix), 0, out=matrix)
    return np.asarray(matrix.sum(axis=1), np.float64)


def _redundancy(step: Select, data: Profiles, _: Context) -> tuple[Mask, str]:
    matrix = correlations(data.values, step.correlation)
    np.fill_diagonal(matrix, 0)
    sums = _absolute_sums(matrix)
    linked = matrix > step.max_correlation
    partners, dropped = linked.sum(axis=1), np.zeros(len(matrix), bool)
    while (involved := (partners > 0) & ~dropped).any():
        worst = np.where(involved, sums, -1).argmax()
        dropped[worst] = True
        partners -= linked[worst]
        sums -= matrix[worst]
    return dropped, f"correlates beyond {step.max_correlation:g}, either way, with another feature"


_OPERATIONS: dict[Operation, Callable[[Select, Profiles, Context], tuple[Mask, str]]] = {
    "missing": lambda step, data, _: mostly_missing(data.values, step.max_missing),
    "variance": _variance,
    "frequency": _frequency,
    "blocklist": _blocklist,
    "outliers": _outliers,
    "noise": _noise,
    "correlation": _correlation,
    "redundancy": _redundancy,
}
