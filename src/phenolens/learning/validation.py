"""Cross-validation: every row is predicted by a model that saw neither it nor its group."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.display import Described
from phenolens.learning.classifier import Scaling, encode_labels
from phenolens.learning.estimators import DEFAULT_KIND, Kind, new_estimator
from phenolens.learning.folds import Folds, make_folds
from phenolens.learning.matrix import Features, feature_matrix
from phenolens.learning.scores import SCORE_TITLES, SCORES, confusion_matrix

Positions = NDArray[np.intp]
HoldOut = Callable[[Positions, Positions], NDArray[np.floating]]
"""Learns from the first rows, and gives the second rows' probabilities of the classes that it saw, in their order."""
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Validation(Described):
    """Out-of-fold probabilities of (rows, classes), with each row's true class as a position in `classes`."""

    classes: tuple[str, ...]
    truth: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    folds: Folds

    @property
    def called(self) -> NDArray[np.intp]:
        """Each row's likeliest class; of tied ones, the first."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts of (true class, predicted class)."""
        return confusion_matrix(self.truth, self.called, len(self.classes))

    @property
    def accuracy(self) -> float:
        return SCORES["accuracy"](self.confusion)

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return SCORES["balanced_accuracy"](self.confusion)

    @property
    def macro_f1(self) -> float:
        return SCORES["macro_f1"](self.confusion)

    def facts(self) -> dict[str, str]:
        scores = {title: f"{SCORES[name](self.confusion):.3f}" for name, title in SCORE_TITLES.items()}
        return {"Folds": f"{len(self.folds)}, {self.folds.scheme}", **scores}

    def summary(self) -> dict[str, object]:
        """The scores and how they were got, in JSON's types."""
        return {
            "held_out": self.folds.scheme,
            "folds": len(self.folds),
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "macro_f1": self.macro_f1,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }


def cross_validate(
    features: Features,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    kind: Kind = DEFAULT_KIND,
    names: Sequence[str] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Validation:
    """Fit the scaling and the estimator inside each fold of `make_folds`.

    A class that lies wholly in one fold cannot be learned there, and counts as missed.
    """
    matrix, _ = feature_matrix(features, names)
    classes, truth = encode_labels(labels, len(matrix))
    dealt = make_folds(np.take(classes, truth), groups=groups, positions=positions, folds=folds, seed=seed)
    return validate(matrix_hold_out(matrix, truth, kind, seed), classes, truth, [dealt])[0]


def matrix_hold_out(matrix: NDArray[np.float32], truth: Positions, kind: Kind, seed: int) -> HoldOut:
    def hold_out(seen: Positions, held: Positions) -> NDArray[np.floating]:
        codes = np.unique(truth[seen], return_inverse=True)[1]
        scaling, estimator = Scaling.fit(matrix[seen]), new_estimator(kind, seed)[1]
        if not scaling.factors.any():
            return np.tile(np.bincount(codes) / len(codes), (len(held), 1))
        estimator.fit(scaling.apply(matrix[seen]), codes)
        return estimator.predict_proba(scaling.apply(matrix[held]))

    return hold_out


def validate(
    hold_out: HoldOut, classes: tuple[str, ...], truth: Positions, repeats: Sequence[Folds], run: Map = map
) -> list[Validation]:
    """Hold out each fold of each repeat, for any kind of model. `run` may work on several folds at once."""
    results = [Validation(classes, truth, np.zeros((len(truth), len(classes)), np.float32), each) for each in repeats]

    def fill(task: tuple[Validation, int]) -> None:
        result, fold = task
        held, seen = np.flatnonzero(result.folds.of_row == fold), np.flatnonzero(result.folds.of_row != fold)
        learned = np.unique(truth[seen])
        result.probabilities[np.ix_(held, learned)] = hold_out(seen, held) if len(learned) > 1 else 1

    list(run(fill, [(result, fold) for result in results for fold in range(len(result.folds))]))
    return results
