"""Heads that pool a bag into one vector, and classify that."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.codes import Codes
from phenolens.learning.estimators import random_forest

_CELLS_AT_ONCE = 8192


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


class Forest(NamedTuple):
    """A random forest on the mean code, as in iCellCnn. All trees' nodes lie end to end, so it is saved as arrays."""

    roots: Positions
    children: Positions
    """Of (nodes, 2). A leaf is its own child."""
    features: Positions
    thresholds: Floats
    votes: Floats

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        forest = random_forest(seed)
        forest.fit(codes.cells.means(), classes)
        trees = [each.tree_ for each in forest.estimators_]  # type: ignore[attr-defined]
        counts = [tree.node_count for tree in trees]
        roots = np.cumsum(counts) - counts
        children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        children = np.where(children < 0, np.arange(len(children))[:, None], children + roots.repeat(counts)[:, None])
        features, thresholds, votes = (
            np.concatenate([getattr(tree, name) for tree in trees]) for name in ("feature", "threshold", "value")
        )
        return cls(roots, children, features.clip(min=0), thresholds, votes[:, 0])

    def scores(self, codes: Codes) -> Floats:
        return self._voted(codes.cells.means())

    def cell_probabilities(self, codes: Codes) -> Floats:
        """Each cell is taken as a bag of its own."""
        cells = codes.cells.values
        parts = np.split(cells, range(_CELLS_AT_ONCE, len(cells), _CELLS_AT_ONCE))
        return np.concatenate([self._voted(part) for part in parts])

    def _voted(self, vectors: Floats) -> Floats:
        nodes, rows = np.tile(self.roots, (len(vectors), 1)), np.arange(len(vectors))[:, None]
        while (self.children[nodes, 0] != nodes).any():
            beyond: NDArray[np.bool_] = vectors[rows, self.features[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, beyond.astype(np.intp)]
        return np.asarray(self.votes[nodes].mean(axis=1))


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
