"""A support vector machine that gives probabilities, and whose time has a bound."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, capped_sample
from phenolens.learning.logistic import Logistic
from phenolens.learning.matrix import Matrix

Floats = NDArray[np.float64]

MOST_ROWS = 8000
_ROWS_AT_ONCE = 256


@dataclass
class SupportVectors:
    """A Gaussian kernel, with a logistic regression on the margins (after Platt 1999).

    Its time grows with the square of the rows, so it learns from `MOST_ROWS` at most, thinning the largest classes.
    """

    seed: int = 0
    gamma: float = field(init=False, repr=False)
    vectors: Floats = field(init=False, repr=False)
    """(vectors, features), class by class."""
    counts: NDArray[np.integer] = field(init=False, repr=False)
    """Of each class's vectors."""
    weights: Floats = field(init=False, repr=False)
    """(classes - 1, vectors): a vector's weight against each class but its own."""
    offsets: Floats = field(init=False, repr=False)
    """For each pair of classes."""
    calibration: Logistic = field(init=False, repr=False)

    def fit(self, features: Matrix, classes: Codes, sample_weight: NDArray[np.floating]) -> Self:
        from sklearn.svm import SVC

        rows = capped_sample(classes, MOST_ROWS, self.seed)
        weights = sample_weight[rows] * (np.bincount(classes) / np.bincount(classes[rows]))[classes[rows]]
        features, classes, weights = features[rows], classes[rows], weights / weights.mean()
        self.gamma = 1 / (features.shape[1] * float(features.astype(np.float64).var()) or 1)
        machine = SVC(C=3, gamma=self.gamma).fit(features, classes, weights)
        self.vectors, self.counts = machine.support_vectors_, machine.n_support_
        self.weights, self.offsets = machine.dual_coef_, machine.intercept_
        self.calibration = Logistic(freedom=0.3).fit(self._margins(features), classes, weights)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        return np.asarray(self.calibration.predict_proba(self._margins(features)))

    def _margins(self, features: Matrix) -> NDArray[Any]:
        """(rows, pairs of classes)."""
        first, second = np.triu_indices(len(self.counts), 1)
        ends, lengths, margins = np.cumsum(self.counts)[:-1], np.square(self.vectors).sum(axis=1), []
        for rows in np.split(features.astype(np.float64), range(_ROWS_AT_ONCE, len(features), _ROWS_AT_ONCE)):
            squares = lengths[:, None] - self.vectors @ (2 * rows.T) + np.square(rows).sum(axis=1)
            by_class = np.split(self.weights, ends, axis=1), np.split(np.exp(-self.gamma * squares), ends)
            pulls = np.array(list(map(np.matmul, *by_class)))  # (class, other class, row)
            margins.append((pulls[first, second - 1] + pulls[second, first]).T + self.offsets)
        return np.concatenate(margins)
