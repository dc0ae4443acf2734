"""A trained random forest as plain arrays. scikit-learn's own trees do not load in its other releases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.compiled_arrays import check_tree
from phenolens.learning.forest_votes import mean_votes
from phenolens.learning.matrix import Matrix

Positions = NDArray[np.intp]
Floats = NDArray[np.floating]

SCIKIT_LEARNS = "RandomForestClassifier"


@dataclass
class Forest:
    """All trees' nodes lie end to end."""

    roots: Positions
    children: Positions
    """(nodes, 2). A leaf is its own child, and any other node's children come after it."""
    features: Positions
    thresholds: Floats
    votes: Floats
    """(nodes, classes)."""

    def __post_init__(self) -> None:
        """The kernel checks no index, and the arrays may come from anyone's file."""
        count, shapes = len(self.votes), (self.children.shape, self.features.shape, self.thresholds.shape)
        if not (
            shapes == ((count, 2), (count,), (count,))
            and self.roots.ndim + 1 == self.votes.ndim == 2
            and all(each.dtype.kind == "i" for each in (self.roots, self.children, self.features))
            and 0 <= self.roots.min() <= self.roots.max() < count
        ):
            raise ValueError("a forest's arrays do not fit each other")
        (left, right), self._width = self.children.T, int(self.features.max()) + 1
        check_tree(left != np.arange(count), left, right, self.features, self._width)

    @classmethod
    def of(cls, trained: Any) -> Self:
        """From scikit-learn's `RandomForestClassifier`."""
        return cls.of_trees([each.tree_.__getstate__() for each in trained.estimators_])

    @classmethod
    def of_trees(cls, states: Sequence[Any]) -> Self:
        """From the `nodes` and `values` of each of scikit-learn's trees."""
        trees, values = ([state[name] for state in states] for name in ("nodes", "values"))
        counts, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        roots = np.cumsum(counts) - counts
        children = np.column_stack([nodes["left_child"], nodes["right_child"]])
        children = np.where(children < 0, np.arange(len(nodes))[:, None], children + roots.repeat(counts)[:, None])
        return cls(roots, children, nodes["feature"].clip(min=0), nodes["threshold"].copy(), np.vstack(values)[:, 0])

    def predict_proba(self, features: Matrix) -> Floats:
        if features.shape[1] < self._width:
            raise ValueError("a forest needs more features than it was given")
        return mean_votes(features, self.roots, self.children, self.features, self.thresholds, self.votes)
