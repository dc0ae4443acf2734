"""Logistic regression that keeps only its coefficients, so that applying it needs no scikit-learn."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, softmax
from phenolens.learning.matrix import Matrix


@dataclass
class Logistic:
    """`freedom` is the inverse of the L2 penalty, often called C."""

    freedom: float = 0.5
    weights: Matrix = field(init=False, repr=False)
    biases: Matrix = field(init=False, repr=False)

    def fit(self, features: Matrix, classes: Codes, sample_weight: NDArray[np.floating]) -> Self:
        from sklearn.linear_model import LogisticRegression

        # C multiplies the rows' losses, and so do their weights, which every release of scikit-learn takes.
        fitted = LogisticRegression(tol=1e-3, max_iter=2000).fit(features, classes, self.freedom * sample_weight)
        lacking = len(fitted.classes_) - len(fitted.coef_)  # Of two classes, the first has a score of 0.
        self.weights = np.pad(fitted.coef_, ((lacking, 0), (0, 0))).T.copy()
        self.biases = np.pad(fitted.intercept_, (lacking, 0))
        return self

    def predict_proba(self, features: Matrix) -> Matrix:
        return softmax(features @ self.weights + self.biases)
