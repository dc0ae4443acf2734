"""Gradient-boosted trees, on features that are cut into bins beforehand."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from phenolens.learning.fitting import Codes, row_weights
from phenolens.learning.matrix import Matrix


@dataclass
class Boosting:
    """scikit-learn's trees. Its own binning of weighted rows takes many times as long as growing them."""

    seed: int = 0
    cuts: list[NDArray[np.float32]] = field(init=False)
    trees: Any = field(init=False)

    def fit(self, features: Matrix, classes: Codes) -> Self:
        from sklearn.ensemble import HistGradientBoostingClassifier

        bins = int(np.clip(2 * np.sqrt(len(features)), 32, 255))
        self.cuts = [_cuts(column, bins) for column in features.T]
        self.trees = HistGradientBoostingClassifier(
            max_iter=40,
            learning_rate=0.25,
            l2_regularization=1,  # Without it, the leaves of rare classes take huge steps and the fit diverges.
            max_leaf_nodes=int(np.clip(np.cbrt(len(features)), 4, 31)),
            min_samples_leaf=int(np.clip(len(features) // 10, 1, 5)),
            max_features=0.4,
            max_bins=bins,
            early_stopping=False,
            random_state=self.seed,
        )
        with _one_thread():
            self.trees.fit(self._binned(features), classes, sample_weight=row_weights(classes))
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        with _one_thread():
            return np.asarray(self.trees.predict_proba(self._binned(features)))

    def _binned(self, features: Matrix) -> NDArray[np.intp]:
        return np.column_stack(list(map(np.searchsorted, self.cuts, features.T)))


def _cuts(column: Matrix, bins: int) -> NDArray[np.float32]:
    """Evenly among the distinct values, so that a marker's many zeros take one bin and not most of them."""
    distinct = np.unique(column)
    between = (distinct[1:] + distinct[:-1]) / 2
    return np.asarray(between if len(between) < bins else between[np.arange(1, bins) * len(between) // bins])


def _one_thread() -> AbstractContextManager[object]:
    """Keeps OpenMP to the calling thread. Folds run side by side, and its threads spin when cores are shared."""
    limit: AbstractContextManager[object] = _openmp().limit(limits=1)
    return limit


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
