"""What a kind of classifier must offer, and the ways in which the built-in ones are fitted."""

from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.information_gain import best_features
from phenolens.learning.matrix import Matrix

Codes = NDArray[np.intp]

_LINEAR_WITHIN = np.float32(4)  # Standard deviations.


class Estimator(Protocol):
    """What a kind of classifier must offer; scikit-learn's classifiers do.

    It sees finite, standardised float32 features, and classes numbered from 0, each of which occurs.
    """

    def fit(self, features: NDArray[Any], classes: NDArray[Any], /) -> object: ...

    def predict_proba(self, features: NDArray[Any], /) -> NDArray[Any]: ...


def row_weights(classes: Codes) -> NDArray[np.float64]:
    """One over the root of the class's size, with a mean of 1.

    Unweighted, a rare class is seldom called. With all classes made equal, it is called far too often.

    >>> row_weights(np.array([0, 0, 0, 0, 1])).round(2).tolist()
    [0.83, 0.83, 0.83, 0.83, 1.67]
    """
    weights = np.bincount(classes)[classes] ** -0.5
    return np.asarray(weights / weights.mean())


def capped_sample(classes: Codes, most: int, seed: int) -> NDArray[np.intp]:
    """At most `most` rows, in order. Only the largest classes lose any, and each keeps one.

    >>> classes = np.array([0, 0, 0, 0, 0, 1, 1])
    >>> classes[capped_sample(classes, 4, seed=0)].tolist()
    [0, 0, 1, 1]
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    place_in_class = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[np.argsort(place_in_class, kind="stable")[: max(most, len(np.unique(classes)))]])


@dataclass
class Weighted:
    """Fits a model with `row_weights`, on features whose far outliers are drawn in by an inverse hyperbolic sine."""

    model: Any

    def fit(self, features: Matrix, classes: Codes) -> Self:
        self.model.fit(tamed(features), classes, sample_weight=row_weights(classes))
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        return np.asarray(self.model.predict_proba(tamed(features)))


@dataclass
class Selected:
    """Shows an estimator only the `most` features with the highest information gain among its training rows."""

    estimator: Estimator
    most: int
    columns: NDArray[np.intp] = field(init=False)

    def fit(self, features: Matrix, classes: Codes) -> Self:
        count = features.shape[1]
        self.columns = best_features(features, classes, self.most) if count > self.most else np.arange(count)
        self.estimator.fit(features[:, self.columns], classes)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        return self.estimator.predict_proba(features[:, self.columns])


def softmax(scores: Matrix, axis: int = 1) -> Matrix:
    odds = np.exp(np.maximum(scores - scores.max(axis=axis, keepdims=True), -30))
    return np.asarray(odds / odds.sum(axis=axis, keepdims=True))


def tamed(features: Matrix) -> Matrix:
    return np.asarray(np.arcsinh(features / _LINEAR_WITHIN) * _LINEAR_WITHIN)
