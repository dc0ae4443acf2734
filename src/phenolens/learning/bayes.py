"""Gaussian naive Bayes. scikit-learn's takes a hundred times longer to import than this takes to train."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes
from phenolens.learning.matrix import Matrix

Floats = NDArray[np.float64]

_FLOOR = 0.02  # Of the largest variance. It keeps a marker that is 0 throughout a class from ruling the class out.


@dataclass
class NaiveBayes:
    """Within a class, the features are taken as normal and independent. Means and variances are (classes, features)."""

    priors: Floats = field(init=False, repr=False)
    means: Floats = field(init=False, repr=False)
    variances: Floats = field(init=False, repr=False)

    def fit(self, features: Matrix, classes: Codes, sample_weight: NDArray[np.floating]) -> Self:
        totals = np.bincount(classes, sample_weight)
        self.priors = totals / totals.sum()
        self.means, self.variances = np.empty((2, len(totals), features.shape[1]))
        for code, total in enumerate(totals):
            rows, shares = features[classes == code], sample_weight[classes == code] / total
            self.means[code] = shares @ rows
            self.variances[code] = shares @ (rows - self.means[code]) ** 2
        self.variances += _FLOOR * features.var(axis=0).max()
        return self

    def predict_proba(self, features: Matrix) -> Floats:
        values, precisions = features.astype(np.float64), 1 / self.variances
        constants = (self.means**2 * precisions + np.log(self.variances)).sum(axis=1)
        scores = np.log(self.priors) + values @ (self.means * precisions).T - (values**2 @ precisions.T + constants) / 2
        # `softmax` puts a floor under the odds, which would tie most cells where there are many features.
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
