"""A support vector machine that gives probabilities, and whose time has a bound."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, capped_sample
from phenolens.learning.logistic import Logistic
from phenolens.learning.matrix import Matrix

MOST_ROWS = 8000


@dataclass
class SupportVectors:
    """A Gaussian kernel, with a logistic regression on the margins (after Platt 1999).

    Its time grows with the square of the rows, so it learns from `MOST_ROWS` at most, thinning the largest classes.
    """

    seed: int = 0
    machine: Any = field(init=False)
    calibration: Any = field(init=False)

    def fit(self, features: Matrix, classes: Codes, sample_weight: NDArray[np.floating]) -> Self:
        from sklearn.svm import SVC

        rows = capped_sample(classes, MOST_ROWS, self.seed)
        weights = sample_weight[rows] * (np.bincount(classes) / np.bincount(classes[rows]))[classes[rows]]
        features, classes, weights = features[rows], classes[rows], weights / weights.mean()
        self.machine = SVC(C=3, decision_function_shape="ovo").fit(features, classes, weights)
        self.calibration = Logistic(freedom=0.3).fit(self._margins(features), classes, weights)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        return np.asarray(self.calibration.predict_proba(self._margins(features)))

    def _margins(self, features: Matrix) -> NDArray[np.floating]:
        return np.asarray(self.machine.decision_function(features).reshape(len(features), -1))
