"""From scores and clinical covariates to probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.fitting import tamed

Columns = Mapping[str, NDArray[Any]]
"""A value for each bag: floats, with NaN for none, or objects that are text or None."""

_FREEDOM = 2  # Under the penalty, a standard deviation of a covariate is then expected to be worth up to 3 in log odds.
_PENALTY = 1.0
_FAINT = 0.05
_MOST_STEPS = 50
_DEVIATIONS_BEYOND, _TIMES_BEYOND = 3, 5  # Past the range in training: of a plain number, and of a skewed one.


@dataclass(frozen=True)
class _Number:
    least: float | None
    """Where the logarithm is taken, the least value in training, which stands in for any below it."""
    median: float
    deviation: float
    plausible: tuple[float, float] | None = None
    """A value outside this is likelier in another unit, or a code for none, than true."""

    @classmethod
    def fit(cls, column: Floats) -> "_Number":
        known = column[np.isfinite(column)]
        if not len(known):
            return cls(None, 0, 0)
        least = float(known.min()) if known.min() > 0 and _skew(np.log(known)) < _skew(known) else None
        known = np.log(known) if least else known
        low, median, high = np.quantile(known, [0.25, 0.5, 0.75]).tolist()
        deviation = (high - low) / 1.35 or float(known.std())
        reach = np.log(_TIMES_BEYOND) if least else _DEVIATIONS_BEYOND * known.std()
        limits = np.array([known.min() - reach, known.max() + reach])
        return cls(least, median, deviation, tuple(np.exp(limits) if least else limits) if deviation else None)

    def scaled(self, column: Floats) -> Floats:
        column = np.log(np.maximum(column, self.least)) if self.least else column
        return np.nan_to_num(tamed(((column - self.median) / (self.deviation or np.inf)).astype(np.float32)))


@dataclass(frozen=True)
class Covariates:
    """Numbers are standardised by their quartiles, as logarithms if that makes them less skewed. Text is one-hot.

    A missing number counts as the median, and text that is missing or new as none of the known ones.
    """

    numbers: dict[str, _Number]
    texts: dict[str, list[str]]

    @classmethod
    def fit(cls, columns: Columns) -> "Covariates":
        numbers = {name: _Number.fit(column) for name, column in columns.items() if column.dtype.kind == "f"}
        return cls(numbers, {name: sorted(set(own) - {None}) for name, own in columns.items() if name not in numbers})

    def matrix(self, columns: Columns, bags: int) -> Floats:
        numbers = [number.scaled(columns[name]) for name, number in self.numbers.items()]
        levels = [columns[name] == level for name, own in self.texts.items() for level in own]
        return _FREEDOM * np.array([*numbers, *levels], np.float64).reshape(-1, bags).T


class Logistic(NamedTuple):
    """Multinomial logistic regression in which all classes weigh the same, however many bags each has."""

    weights: Floats
    """Of (features and then a constant, classes)."""

    @classmethod
    def of_scores(cls, scores: Floats, covariates: Floats, classes: Positions) -> "Logistic":
        """For features that are each class's standardised score, and then covariates.

        Scores that ran against the classes did so by chance. They are never turned round, and count only faintly.
        """
        count = scores.shape[1]
        fitted = cls.fit(np.hstack([scores, covariates]), classes, slope=1 / count)
        if fitted.weights[:count].diagonal().mean() > fitted.weights[:count].mean():
            return fitted
        return cls.fit(np.hstack([np.zeros_like(scores), covariates]), classes, slope=_FAINT / count)

    @classmethod
    def fit(cls, features: Floats, classes: Positions, *, slope: float = 0) -> "Logistic":
        """By Newton's method. The penalty draws the first features' weights, one for each class, towards `slope`."""
        inputs, count = _with_constant(features), classes.max() + 1
        size, targets = inputs.shape[1], np.eye(count)[classes]
        importance = len(classes) / count / np.bincount(classes)[classes]
        prior = slope * np.eye(size, count)
        weights = prior.copy()
        for _ in range(_MOST_STEPS):
            fitted = _softmax(inputs @ weights)
            gradient = inputs.T @ (importance[:, None] * (fitted - targets)) + _PENALTY * (weights - prior)
            bends = importance[:, None, None] * fitted[:, :, None] * (np.eye(count) - fitted[:, None, :])
            hessian = np.tensordot(inputs[:, :, None, None] * bends[:, None], inputs, (0, 0)).transpose(0, 1, 3, 2)
            step = np.linalg.solve(
                hessian.reshape(size * count, -1) + _PENALTY * np.eye(size * count), gradient.ravel()
            )
            # Whole steps can overshoot where the classes are separable.
            weights -= step.reshape(size, count) / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-6:
                break
        return cls(weights)

    def probabilities(self, features: Floats) -> Floats:
        return _softmax(_with_constant(features) @ self.weights)


def _with_constant(features: Floats) -> Floats:
    return np.column_stack([features, np.ones(len(features))])


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _skew(values: Floats) -> float:
    """Its size, whichever its side."""
    return float(abs(np.mean((values - values.mean()) ** 3)) / (values.std() ** 3 or 1))
