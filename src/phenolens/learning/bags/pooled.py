"""Heads that pool a bag into one vector, and classify that."""

from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np

from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.codes import Codes
from phenolens.learning.estimators import random_forest
from phenolens.learning.forest import Forest


class Mean(NamedTuple):
    """Ridge regression on each feature's mean: a disease that shifts all cells."""

    weights: Floats
    offsets: Floats

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        return cls(*_ridge(codes.means, classes))

    def scores(self, codes: Codes) -> Floats:
        return codes.means @ self.weights + self.offsets


class Spread(NamedTuple):
    """The same on each feature's variance: cells that are more alike than usual, as a clone's are, or less so."""

    weights: Floats
    offsets: Floats

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        return cls(*_ridge(codes.spreads, classes))

    def scores(self, codes: Codes) -> Floats:
        return codes.spreads @ self.weights + self.offsets


class Voting(Forest):
    """A random forest on the mean code, as in iCellCnn."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        forest = random_forest(seed)
        forest.fit(codes.cells.means(), classes)
        return cls.of(forest)

    def scores(self, codes: Codes) -> Floats:
        return self.predict_proba(codes.cells.means())

    def cell_probabilities(self, codes: Codes) -> Floats:
        """Each cell is taken as a bag of its own."""
        return self.predict_proba(codes.cells.values)

    def _asdict(self) -> dict[str, Any]:
        return asdict(self)


def _ridge(vectors: Floats, classes: Positions) -> tuple[Floats, Floats]:
    """Each class against the rest. The penalty is the number of features, which is strong, as patients are few."""
    centre, deviations = vectors.mean(axis=0), vectors.std(axis=0)
    factors = 1 / np.where(deviations > 1e-6, deviations, np.inf)
    scaled, targets = (vectors - centre) * factors, np.eye(classes.max() + 1, dtype=np.float32)[classes]
    targets -= targets.mean(axis=0)
    bags, features = scaled.shape
    if bags < features:
        weights = scaled.T @ np.linalg.solve(scaled @ scaled.T + features * np.eye(bags, dtype=np.float32), targets)
    else:
        weights = np.linalg.solve(scaled.T @ scaled + features * np.eye(features, dtype=np.float32), scaled.T @ targets)
    weights *= factors[:, None]
    return weights, -centre @ weights
