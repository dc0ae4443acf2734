"""A weighted mean of several estimators' probabilities, with the weights learned from rows that they did not see."""

import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, Estimator, row_weights
from phenolens.learning.matrix import Matrix

_INNER_FOLDS = 4
_ENOUGH_HELD_OUT = 1000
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
        rows, chances = self._held_out(features, classes)
        earned = dict(zip(self.members, mixture_weights(chances, row_weights(classes)[rows]).tolist(), strict=True))
        kept = {name: weight for name, weight in earned.items() if weight >= _LEAST_WEIGHT}
        self.weights = {name: weight / sum(kept.values()) for name, weight in kept.items()}
        self.members = {name: self.members[name] for name in kept}
        for member in self.members.values():
            member.fit(features, classes)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        shares = [self.weights[name] * member.predict_proba(features) for name, member in self.members.items()]
        return np.asarray(np.sum(shares, axis=0))

    def _held_out(self, features: Matrix, classes: Codes) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Some rows, and the (rows, members) probabilities of their true classes. A class of one is never held out."""
        order = np.lexsort((np.random.default_rng(self.seed).random(len(classes)), classes))
        order = order[np.bincount(classes)[classes[order]] > 1]
        rows, chances = np.empty(0, np.intp), [np.empty((0, len(self.members)))]
        for fold in range(_INNER_FOLDS):
            held = order[fold::_INNER_FOLDS]
            if len(rows) >= _ENOUGH_HELD_OUT or not len(held):
                break
            seen = np.setdiff1d(np.arange(len(classes)), held)
            of_truth = []
            for member in copy.deepcopy(self.members).values():
                member.fit(features[seen], classes[seen])
                of_truth.append(member.predict_proba(features[held])[np.arange(len(held)), classes[held]])
            rows = np.append(rows, held)
            chances.append(np.column_stack(of_truth))
        return rows, np.concatenate(chances)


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
