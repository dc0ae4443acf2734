"""Outlier detectors. Each is fitted once, on (rows, features) of a whole experiment, and then judges any rows.

A missing value is never an outlier, and a feature with no robust spread (over half its values equal) is not judged.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError, counted
from phenolens.stats.robust import finite, huber_weights, medcouple, robust_spread

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_EXPLAINED = 0.99
_CORE = 0.75
_ROUNDS = 3
_ROWS_PER_FEATURE = 5


class Detector(Protocol):
    def outliers(self, rows: ArrayLike) -> Flags:
        """Whether each row is one."""


@dataclass(frozen=True, eq=False)
class Fences:
    """The least and the greatest ordinary value of each feature."""

    low: Floats
    high: Floats

    def outliers(self, rows: ArrayLike) -> Flags:
        values = _matrix(rows)
        return np.asarray(((values < self.low) | (values > self.high)).any(axis=1))

    def winsorised(self, rows: ArrayLike) -> Floats:
        """A copy with each value beyond a fence moved onto it."""
        return np.asarray(np.clip(_matrix(rows), self.low, self.high))


@dataclass(frozen=True, eq=False)
class _Scored:
    """Rows are outliers where a score of theirs lies beyond fences."""

    score: Callable[[Floats], Floats]
    fences: Fences

    def outliers(self, rows: ArrayLike) -> Flags:
        return self.fences.outliers(self.score(_matrix(rows)))


def robust_z(rows: ArrayLike, limit: float = 5) -> Fences:
    """Fences `limit` robust standard deviations either side of the median.

    >>> robust_z([1, 2, 3, 4, 100], 3).winsorised([100]).round(2).tolist()
    [[7.45]]
    """
    centres, spreads = _centres_and_spreads(_matrix(rows))
    return Fences(centres - limit * spreads, centres + limit * spreads)


def adjusted_box_plot(rows: ArrayLike, limit: float = 1.5) -> Fences:
    """Whiskers of `limit` times the interquartile range, stretched by the skew (Hubert and Vandervieren 2008)."""
    fences = []
    for column in map(finite, _matrix(rows).T):
        first, third = np.quantile(column, [0.25, 0.75]) if column.size else (0, 0)
        if first == third:
            fences.append((-math.inf, math.inf))
            continue
        skew, whisker = medcouple(column), limit * (third - first)
        down, up = (-4, 3) if skew >= 0 else (-3, 4)
        fences.append((first - whisker * math.exp(down * skew), third + whisker * math.exp(up * skew)))
    return Fences(*np.array(fences).T)


def mahalanobis(rows: ArrayLike, limit: float = 5) -> Detector:
    """Distance from the centre along the principal components of the robustly scaled features.

    The components come from the three quarters of the rows that lie closest, so outliers cannot hide each other.
    Those beyond 99% of the variance share one variance. Features are rarely normal, so `limit` is not a quantile of
    chi-square but a robust z of the squared distances' cube roots, which are nearly normal if the features are.
    """
    values = _matrix(rows)
    _require_rows(values)
    centres, spreads = _centres_and_spreads(values)

    def scaled(values: Floats) -> Floats:
        return np.asarray(np.nan_to_num((values - centres) / spreads))

    standard = scaled(values)
    distances = np.square(standard).sum(axis=1)
    for _ in range(_ROUNDS):
        core = standard[distances <= np.quantile(distances, _CORE)]
        middle, whitening = core.mean(axis=0), _whitening(core)
        distances = np.square((standard - middle) @ whitening).sum(axis=1)

    def score(values: Floats) -> Floats:
        return np.asarray(np.cbrt(np.square((scaled(values) - middle) @ whitening).sum(axis=1)))

    return _Scored(score, Fences(np.array([-math.inf]), robust_z(np.cbrt(distances), limit).high))


def regression_residuals(rows: ArrayLike, limit: float = 5) -> Detector:
    """Explain the first feature by the others with Huber's regression; `limit` is a robust z of the residuals."""
    values = _matrix(rows)
    if values.shape[1] < 2:
        raise InputError("A regression needs the feature to explain, then those that explain it. Name at least two.")
    values = values[~np.isnan(values).any(axis=1)]
    _require_rows(values)
    centres, scales = values[:, 1:].mean(axis=0), values[:, 1:].std(axis=0)

    def design(values: Floats) -> Floats:
        return np.column_stack([np.ones(len(values)), (values[:, 1:] - centres) / np.where(scales > 0, scales, np.inf)])

    terms, roots = design(values), np.ones(len(values))
    for _ in range(5 * _ROUNDS):
        slopes = np.linalg.lstsq(terms * roots[:, None], values[:, 0] * roots)[0]
        residuals = values[:, 0] - terms @ slopes
        roots = np.sqrt(huber_weights(residuals))
    if robust_spread(residuals) <= 1e-6 * np.abs(values[:, 0]).mean():
        raise InputError("The first feature follows exactly from the others, so its residuals are only rounding.")
    return _Scored(lambda values: values[:, 0] - design(values) @ slopes, robust_z(residuals, limit))


DETECTORS: dict[str, Callable[..., Detector]] = {
    "z": robust_z,
    "boxplot": adjusted_box_plot,
    "mahalanobis": mahalanobis,
    "regression": regression_residuals,
}


def _matrix(rows: ArrayLike) -> Floats:
    """One feature may come as a vector. Infinite values are missing."""
    values = np.array(rows, np.float64)
    values[np.isinf(values)] = np.nan
    return values[:, None] if values.ndim == 1 else values


def _centres_and_spreads(values: Floats) -> tuple[Floats, Floats]:
    """A feature that cannot be judged has an infinite spread."""
    columns = [finite(column) for column in values.T]
    centres = np.array([np.median(column) if column.size else 0 for column in columns])
    spreads = np.array([robust_spread(column) for column in columns])
    return centres, np.where(spreads > 0, spreads, np.inf)


def _require_rows(values: Floats) -> None:
    rows, features = values.shape
    if rows < _ROWS_PER_FEATURE * features:
        raise InputError(
            f"{counted(rows, 'row')} cannot show how {counted(features, 'feature')} vary together. "
            f"Use at most one feature for every {_ROWS_PER_FEATURE} rows."
        )


def _whitening(rows: Floats) -> Floats:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows, rowvar=False)))
    minor = np.cumsum(variances) < (1 - _EXPLAINED) * variances.sum()
    if minor.any():
        variances[minor] = variances[minor].mean()
    return np.asarray(axes / np.sqrt(np.maximum(variances, 1e-6)))
