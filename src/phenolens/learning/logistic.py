"""Logistic regression with an L2 penalty.

It fits as scikit-learn's does, which takes far longer to import than a model takes to train.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, softmax
from phenolens.learning.matrix import Matrix

_STOPPING = {"gtol": 1e-3, "ftol": 1e-14, "maxiter": 2000, "maxls": 50}


@dataclass
class Logistic:
    """`freedom` is the inverse of the L2 penalty, often called C."""

    freedom: float = 0.5
    weights: Matrix = field(init=False, repr=False)
    biases: Matrix = field(init=False, repr=False)

    def fit(self, features: Matrix, classes: Codes, sample_weight: NDArray[np.floating]) -> Self:
        """By L-BFGS, in the features' precision. Of two classes, the first has a score of 0."""
        from scipy.optimize import minimize

        count, truth = int(classes.max()) + 1, (classes, np.arange(len(classes)))
        shares = (sample_weight / sample_weight.sum()).astype(features.dtype)
        penalty = 1 / (self.freedom * float(sample_weight.sum()))

        def loss(flat: Matrix) -> tuple[float, Matrix]:
            weights, biases = np.split(flat.astype(features.dtype).reshape(count, -1), [-1], axis=1)
            scores = weights @ features.T + biases  # Sums over the classes are far faster with a row for each.
            errors = softmax(scores, axis=0)
            # The likeliest class's probability cannot underflow, as the true one's can.
            surprises = scores.max(axis=0) - scores[truth] - np.log(errors.max(axis=0))
            errors[truth] -= 1
            errors *= shares
            gradient = np.column_stack([errors @ features + penalty * weights, errors.sum(axis=1)])
            gradient[0] *= count > 2
            return (shares * surprises).sum() + penalty / 2 * np.square(weights).sum(), gradient.ravel()

        first = np.zeros(count * (features.shape[1] + 1))
        fitted = minimize(loss, first, method="L-BFGS-B", jac=True, options=_STOPPING).x
        fitted = fitted.astype(features.dtype).reshape(count, -1)
        self.weights, self.biases = fitted[:, :-1].T.copy(), fitted[:, -1].copy()
        return self

    def predict_proba(self, features: Matrix) -> Matrix:
        return softmax(features @ self.weights + self.biases)
