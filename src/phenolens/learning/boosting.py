"""Gradient-boosted trees (Friedman 2001), on features that are cut into bins beforehand.

scikit-learn's spend most of their time in Python: they take several times as long, and folds cannot run side by side.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, row_weights, softmax
from phenolens.learning.matrix import Matrix
from phenolens.learning.tree_growing import grow_tree

Bytes = NDArray[np.uint8]

_ROUNDS = 40
_RATE = 0.25
_FEATURES_TRIED = 0.4  # The share that each leaf may be split on.
_SMALL_GRADIENT = 0.003


@dataclass
class BoostedTrees:
    """Each round adds a tree to the score of each class. It takes at most 256 features."""

    seed: int = 0
    cuts: list[Matrix] = field(init=False, repr=False)
    first_scores: Matrix = field(init=False, repr=False)
    splits: Bytes = field(init=False, repr=False)
    """(round, class, split, 3). Each names a leaf, a feature and a bin; the rows above that bin become a new leaf."""
    steps: Matrix = field(init=False, repr=False)
    """(round, class, leaf). What a leaf adds to its class's score."""

    def fit(self, features: Matrix, classes: Codes) -> Self:
        (rows, width), random, weights = features.shape, np.random.default_rng(self.seed), row_weights(classes)
        bins, leaves = int(np.clip(2 * np.sqrt(rows), 32, 255)), int(np.clip(np.cbrt(rows), 4, 31))
        fewest_rows, count = int(np.clip(rows // 10, 1, 5)), int(classes.max()) + 1
        self.cuts = [_cuts(column, bins) for column in features.T]
        self.first_scores = np.log(np.bincount(classes, weights), dtype=np.float32)
        self.splits = np.zeros((_ROUNDS, count, leaves - 1, 3), np.uint8)
        self.steps = np.zeros((_ROUNDS, count, leaves), np.float32)
        binned, scores = _binned(features, self.cuts), np.repeat(self.first_scores[:, None], rows, axis=1)
        by_row, tried = binned.T.copy(), np.arange(width) < math.ceil(_FEATURES_TRIED * width)
        for splits, steps in zip(self.splits, self.steps, strict=True):
            chances, bars = softmax(scores, axis=0), _SMALL_GRADIENT * random.random(rows, np.float32)
            for code in range(count == 2, count):  # Of two classes, only the difference of their scores matters.
                gradients = chances[code] - (classes == code)
                # Most rows are soon well fitted. A sample of those, weighted up, has the same sums on average.
                kept = np.flatnonzero(np.abs(gradients) > bars)
                gradients, chance = gradients[kept], chances[code, kept]
                factors = weights[kept] * np.maximum(_SMALL_GRADIENT / np.abs(gradients), 1)
                allowed = random.permuted(np.broadcast_to(tried, (leaves - 1, 2, width)), axis=2)
                splits[code], steps[code] = grow_tree(
                    by_row[kept], factors * gradients, factors * chance * (1 - chance), allowed, fewest_rows
                )
            steps *= _RATE
            _add_round(scores, binned, splits, steps)
        return self

    def predict_proba(self, features: Matrix) -> Matrix:
        binned, scores = _binned(features, self.cuts), np.repeat(self.first_scores[:, None], len(features), axis=1)
        for splits, steps in zip(self.splits, self.steps, strict=True):
            _add_round(scores, binned, splits, steps)
        return softmax(scores, axis=0).T


class Boosting:
    """What models of format 1 hold: scikit-learn's trees on the same bins. Stored files name this class."""

    cuts: list[Matrix]
    trees: Any

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        return np.asarray(self.trees.predict_proba(_binned(features, self.cuts).T))


def _add_round(scores: Matrix, binned: Bytes, splits: Bytes, steps: Matrix) -> None:
    """All rows go down all of a round's trees together. On bytes, NumPy does that about as fast as a kernel would."""
    leaf_of = np.zeros(scores.shape, np.uint8)
    for new, (leaves, features, cuts) in enumerate(splits.transpose(1, 2, 0), start=1):
        moving = (leaf_of == leaves[:, None]) & (binned[features] > cuts[:, None])
        np.maximum(leaf_of, moving.view(np.uint8) * np.uint8(new), out=leaf_of)
    for own, of_leaf, leaves in zip(scores, steps, leaf_of, strict=True):
        own += of_leaf.take(leaves)


def _binned(features: Matrix, cuts: list[Matrix]) -> Bytes:
    """(features, rows)."""
    return np.array([np.searchsorted(*each) for each in zip(cuts, features.T, strict=True)], np.uint8)


def _cuts(column: Matrix, bins: int) -> Matrix:
    """Evenly among the distinct values, so that a marker's many zeros take one bin and not most of them."""
    distinct = np.unique(column)
    between = (distinct[1:] + distinct[:-1]) / 2
    return np.asarray(between if len(between) < bins else between[np.arange(1, bins) * len(between) // bins])
