"""Scores of a classifier's calls. A confusion matrix counts (true class, called class)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.stats.ranks import share_below

Confusion = NDArray[np.number]
Floats = NDArray[np.float64]


def confusion_matrix(truth: NDArray[np.intp], called: NDArray[np.intp], classes: int) -> NDArray[np.intp]:
    return np.bincount(truth * classes + called, minlength=classes * classes).reshape(classes, classes)


def precision(confusion: Confusion) -> Floats:
    """For each class, the share of its calls that are right; NaN if it was never called."""
    return _ratio(confusion.diagonal(), confusion.sum(axis=0))


def recall(confusion: Confusion) -> Floats:
    """For each class, the share of its rows that were found; NaN if it has none."""
    return _ratio(confusion.diagonal(), confusion.sum(axis=1))


def f1(confusion: Confusion) -> Floats:
    return _ratio(2 * confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1))


SCORES: dict[str, Callable[[Confusion], float]] = {
    "accuracy": lambda confusion: float(confusion.trace() / confusion.sum()),
    "balanced_accuracy": lambda confusion: float(np.nanmean(recall(confusion))),
    "macro_f1": lambda confusion: float(np.mean(f1(confusion)[confusion.sum(axis=1) > 0])),
}
SCORE_TITLES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro-F1"}


def balanced_accuracy_by_luck(counts: NDArray[np.intp]) -> float:
    """What guessing would reach one time in forty, with so many rows in each class.

    >>> round(balanced_accuracy_by_luck(np.array([50, 50])), 3)
    0.598
    """
    chance = 1 / len(counts)
    return float(chance + 1.96 * chance * np.sqrt(chance * (1 - chance) * np.sum(1 / counts)))


class Roc(NamedTuple):
    false_positive_rates: Floats
    true_positive_rates: Floats
    auc: float


def averaged_roc(positive: NDArray[np.bool_], scores: NDArray[np.floating], points: int = 60) -> Roc:
    """The ROC curve of (repeats, rows) scores, threshold-averaged over the repeats (Fawcett 2006).

    The thresholds are quantiles of each side's scores. The area is the mean of the repeats' exact areas.

    >>> averaged_roc(np.array([False, True, False, True]), np.array([[0.1, 0.2, 0.3, 0.4]])).auc
    0.75
    """
    negatives, positives = np.sort(scores[:, ~positive]), np.sort(scores[:, positive])
    steps = (1 - np.cos(np.linspace(0, np.pi, points))) / 2  # Closer together at the ends, where the curve bends.
    cuts = np.unique([np.quantile(side, steps, method="nearest") for side in (negatives, positives)])
    cuts = np.append(cuts, np.inf)[::-1]
    false, true = (
        1 - np.mean([np.searchsorted(repeat, cuts) for repeat in side], axis=0) / side.shape[1]
        for side in (negatives, positives)
    )
    return Roc(false, true, float(np.mean(list(map(share_below, positives, negatives)))))


def _ratio(part: Confusion, whole: Confusion) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
