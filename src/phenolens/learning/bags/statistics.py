"""How well bags were called, with intervals over the bags. Repeats average out the folds' luck, and add no bags.

`probabilities` are of (repeats, bags, classes). With more classes than two, an AUC is the mean of each against all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.assessment import Estimate, wilson
from phenolens.learning.bags.bags import Floats, Positions
from phenolens.stats.ranks import share_below

_Z = 1.96
_BINS = 5


def placements(scores: Floats, positive: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """For each positive and for each negative, the share of the other side that it is ranked rightly against.

    A tie counts half. The mean of either is the AUC.

    >>> [side.tolist() for side in placements(np.array([1, 2, 2, 3]), np.array([False, False, True, True]))]
    [[0.75, 1.0], [1.0, 0.75]]
    """

    return share_below(scores[positive], scores[~positive]), 1 - share_below(scores[~positive], scores[positive])


def auc(truth: Positions, probabilities: Floats) -> Estimate:
    """With DeLong's variance in Wilson's interval, which stays between 0 and 1 and doubts a perfect score too."""
    values, influences = _influences(truth, probabilities)
    value, variance = float(values.mean()), float(np.square(influences).sum(axis=1).mean())
    bags = _effective_bags(truth)
    return wilson(value, min(value * (1 - value) / variance, bags) if variance > 1e-12 else bags)


def auc_gain(truth: Positions, probabilities: Floats, rival: Floats) -> Estimate:
    """How much higher the AUC is than a rival's on the same bags and folds (DeLong et al. 1988)."""
    (values, influences), (rivals, theirs) = _influences(truth, probabilities), _influences(truth, rival)
    gain, reach = float((values - rivals).mean()), _Z * float(np.square(influences - theirs).sum(axis=1).mean()) ** 0.5
    return Estimate(gain, gain - reach, gain + reach)


def auc_within(truth: Positions, scores: Floats, strata: Positions) -> float:
    """The AUC of (bags, classes) scores over pairs of bags in the same stratum; NaN if none holds two classes."""
    right = pairs = 0.0
    for stratum in np.unique(strata):
        own = strata == stratum
        for code in present if len(present := np.unique(truth[own])) > 1 else ():
            positives, negatives = placements(scores[own, code], truth[own] == code)
            right, pairs = right + positives.sum() * len(negatives), pairs + len(positives) * len(negatives)
    return float(right / pairs) if pairs else np.nan


def recall(truth: Positions, probabilities: Floats, code: int) -> Estimate:
    """The share of a class's bags that were called as that class."""
    own = truth == code
    return wilson(float((probabilities[:, own].argmax(axis=2) == code).mean()), int(own.sum()))


def specificity(truth: Positions, probabilities: Floats, code: int) -> Estimate:
    """The share of the other bags that were not called as that class."""
    others = truth != code
    return wilson(float((probabilities[:, others].argmax(axis=2) != code).mean()), int(others.sum()))


def balanced_accuracy(truth: Positions, probabilities: Floats) -> Estimate:
    recalls = [recall(truth, probabilities, code).value for code in range(probabilities.shape[2])]
    return wilson(float(np.mean(recalls)), _effective_bags(truth))


class Calibration(NamedTuple):
    """Bags weigh one over their class's size, since the probabilities are for classes of equal size."""

    predicted: list[float]
    observed: list[float]
    shares: list[float]
    """For each fifth of the range of probabilities that has any."""
    brier: float
    error: float
    """The mean gap between predicted and observed."""

    @classmethod
    def of(cls, truth: Positions, probabilities: Floats, codes: list[int]) -> "Calibration":
        """Of the probabilities of the classes `codes`."""
        given = probabilities[..., codes]
        happened = np.broadcast_to(truth[:, None] == codes, given.shape).ravel()
        weights = np.broadcast_to(1 / np.bincount(truth)[truth][:, None], given.shape).ravel()
        weights, given = weights / weights.sum(), given.ravel()
        bins = np.unique(np.minimum(given * _BINS, _BINS - 1).astype(np.intp), return_inverse=True)[1]
        shares = np.bincount(bins, weights)
        predicted, observed = (np.bincount(bins, weights * each) / shares for each in (given, happened))
        brier, error = weights @ np.square(given - happened), shares @ np.abs(predicted - observed)
        return cls(predicted.tolist(), observed.tolist(), shares.tolist(), float(brier), float(error))


def _influences(truth: Positions, probabilities: Floats) -> tuple[Floats, Floats]:
    """Each repeat's AUC, and each bag's part in its error. Their squares add up to DeLong's variance."""
    repeats, _, classes = probabilities.shape
    values, influences = np.zeros(repeats), np.zeros((repeats, len(truth)))
    for repeat, code in np.ndindex(repeats, classes):
        own = truth == code
        sides = placements(probabilities[repeat, :, code], own)
        values[repeat] += sides[0].mean() / classes
        for mask, side in zip((own, ~own), sides, strict=True):
            influences[repeat, mask] += (side - side.mean()) / np.sqrt(len(side) * max(len(side) - 1, 1)) / classes
    return values.clip(0, 1), influences


def _effective_bags(truth: Positions) -> float:
    """So many bags in classes of equal size would say as much."""
    counts = np.bincount(truth)
    return float(len(counts) ** 2 / np.sum(1 / counts))
