"""What other kinds of model and fewer features would score, and how a model divides up the best features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.assessment import Assessment
from phenolens.learning.classifier import Scaling
from phenolens.learning.estimators import CLASSIFIERS, Kind, new_estimator
from phenolens.learning.fitting import Selected
from phenolens.learning.folds import Folds
from phenolens.learning.matrix import Matrix
from phenolens.learning.validation import Positions, matrix_hold_out, validate

_GRID = 160
_MOST_FEATURES = 256


class Trial(NamedTuple):
    """A kind of model, and how many of each training fold's best features it sees."""

    kind: str
    features: int

    def run(self, matrix: Matrix, classes: tuple[str, ...], truth: Positions, folds: Folds, seed: int) -> Assessment:
        kind, most = self
        hold_out = matrix_hold_out(matrix, truth, lambda seed: Selected(CLASSIFIERS[kind](seed), most), seed)
        return Assessment(validate(hold_out, classes, truth, [folds]))


def feature_counts(features: int) -> list[int]:
    """How many features to try: about twice as many each time, and then all.

    >>> feature_counts(22)
    [1, 2, 3, 5, 10, 22]
    """
    steps = (1, 2, 3, 5, 10, 20, 40, 100, _MOST_FEATURES)
    return [*(count for count in steps if count < 0.8 * features), features]


class Regions(NamedTuple):
    """The class that is called on a grid over two features, at one level of a third if there is one."""

    x: NDArray[np.float32]
    y: NDArray[np.float32]
    level: float | None
    called: NDArray[np.intp]
    """(y, x)."""


def decision_regions(matrix: Matrix, truth: Positions, kind: Kind, seed: int) -> list[Regions]:
    """Of a model that learns from these two or three columns alone. Three give slices at the third's 10, 50 and 90%."""
    scaling, estimator = Scaling.fit(matrix), new_estimator(kind, seed)[1]
    estimator.fit(scaling.apply(matrix), truth)
    x, y = (np.linspace(*_limits(column), _GRID, dtype=np.float32) for column in matrix.T[:2])
    plane = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    levels = np.unique(np.nanquantile(matrix[:, 2], [0.1, 0.5, 0.9])).tolist() if matrix.shape[1] > 2 else [None]
    regions = []
    for level in levels:
        grid = plane if level is None else np.insert(plane, 2, level, axis=1)
        called = estimator.predict_proba(scaling.apply(grid)).argmax(axis=1)
        regions.append(Regions(x, y, level, called.reshape(_GRID, _GRID)))
    return regions


def _limits(column: Matrix) -> tuple[float, float]:
    low, high = np.nanquantile(column, [0.005, 0.995])
    low, high = (low, high) if low < high else (np.nanmin(column), np.nanmax(column))
    return low - 0.03 * (high - low), high + 0.03 * (high - low)
