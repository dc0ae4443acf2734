"""A weighted mean of several estimators' probabilities, with the weights learned from rows that they did not see."""

import copy
import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, Estimator, row_weights
from phenolens.learning.matrix import Matrix

_INNER_FOLDS = 4
_ENOUGH_HELD_OUT = 400
_SPARED, _MOST_SPARED = 0.08, 2000  # A share and a number of rows, without which a model is hardly worse.
_PLENTY = 10_000
_PRIOR_ROWS = 2  # For each member, so that a handful of rows cannot tip the weights.
_LEAST_WEIGHT = 0.05
_FLOOR = 0.01  # Of a probability, so that one confident mistake does not outweigh many right calls.


@dataclass
class Blend:
    """Stacking (Wolpert 1992) by likelihood. A member that earns under 5% is dropped, which saves its time."""

    members: dict[str, Estimator]
    seed: int = 0
    weights: dict[str, float] = field(default_factory=dict)

    def fit(self, features: Matrix, classes: Codes) -> Self:
        """With plenty of rows a few are spared for the weights, and each member is fitted only once, on the others."""
        if len(classes) >= _PLENTY:
            every = max(round(1 / _SPARED), len(classes) // _MOST_SPARED)
            rows = self._shuffled(classes, fewest=every)[::every]
            self._weigh(_chances(self.members, features, classes, rows), row_weights(classes)[rows])
            return self
        order = self._shuffled(classes, fewest=2)
        folds = [order[fold::_INNER_FOLDS] for fold in range(min(_INNER_FOLDS, len(order)))]
        folds = folds[: math.ceil(_ENOUGH_HELD_OUT * _INNER_FOLDS / len(classes))]
        chances = [_chances(copy.deepcopy(self.members), features, classes, held) for held in folds]
        if folds:
            self._weigh(np.concatenate(chances), row_weights(classes)[np.concatenate(folds)])
        else:
            self.weights = dict.fromkeys(self.members, 1 / len(self.members))
        for member in self.members.values():
            member.fit(features, classes)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        shares = [self.weights[name] * member.predict_proba(features) for name, member in self.members.items()]
        return np.asarray(np.sum(shares, axis=0))

    def _shuffled(self, classes: Codes, *, fewest: int) -> NDArray[np.intp]:
        """The rows that may be held out, class by class. A class with under `fewest` needs them all to be learned."""
        order = np.lexsort((np.random.default_rng(self.seed).random(len(classes)), classes))
        return np.asarray(order[np.bincount(classes)[classes[order]] >= fewest])

    def _weigh(self, chances: NDArray[np.floating], importance: NDArray[np.floating]) -> None:
        earned = dict(zip(self.members, mixture_weights(chances, importance).tolist(), strict=True))
        kept = {name: weight for name, weight in earned.items() if weight >= _LEAST_WEIGHT}
        self.weights = {name: weight / sum(kept.values()) for name, weight in kept.items()}
        self.members = {name: self.members[name] for name in kept}


def _chances(
    members: dict[str, Estimator], features: Matrix, classes: Codes, held: NDArray[np.intp]
) -> NDArray[np.floating]:
    """Fit the members on the other rows, and give the (held, members) probabilities of the true classes."""
    seen, of_truth = np.setdiff1d(np.arange(len(classes)), held), []
    for member in members.values():
        member.fit(features[seen], classes[seen])
        of_truth.append(member.predict_proba(features[held])[np.arange(len(held)), classes[held]])
    return np.column_stack(of_truth)


def mixture_weights(chances: NDArray[np.floating], importance: NDArray[np.floating]) -> NDArray[np.float64]:
    """The mixture of the columns under which the rows are likeliest, by expectation maximisation.

    >>> mixture_weights(np.tile([0.9, 0.1], (1000, 1)), np.ones(1000)).round(2).tolist()
    [1.0, 0.0]
    """
    weights = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(200):
        shares = (chances + _FLOOR) * weights
        weights = importance @ (shares / shares.sum(axis=1, keepdims=True)) + _PRIOR_ROWS
        weights /= weights.sum()
    return weights
