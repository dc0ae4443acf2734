"""Checks of the arrays that compiled code follows without looking at their bounds.

A file can hold any numbers there. A wrong one would crash the program, or send it round a loop for ever.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def check_arrays(estimator: Any) -> None:
    """Raise `ValueError` if a tree or a support vector machine anywhere in a loaded estimator is unsound."""
    from sklearn.ensemble._base import BaseEnsemble
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
    from sklearn.svm import SVC
    from sklearn.tree._tree import Tree

    # With each part goes the number of features that the nearest estimator around it insists on.
    waiting, seen = [(estimator, 0, False)], set()
    while waiting:
        part, width, in_ensemble = waiting.pop()
        if (key := (id(part), width, in_ensemble)) in seen:
            continue
        seen.add(key)
        if isinstance(part, Tree):
            if not 0 < part.node_count <= part.capacity:
                raise ValueError("a tree miscounts its nodes")
            check_tree(part.children_left != -1, part.children_left, part.children_right, part.feature, width)
        elif isinstance(part, TreePredictor):
            nodes = part.nodes
            if nodes["is_categorical"].any():
                raise ValueError("a tree splits on categories")
            check_tree(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width)
        elif isinstance(part, SVC) and hasattr(part, "support_"):
            _check_machine(part)
        else:
            own = getattr(part, "__dict__", {}).get("n_features_in_", width)
            # An ensemble hands its rows to its members unchecked.
            width = min(width, own) if in_ensemble else own
            waiting += [(each, width, in_ensemble or isinstance(part, BaseEnsemble)) for each in _parts(part)]


def _parts(whole: Any) -> list[Any]:
    if isinstance(whole, np.ndarray):
        return list(whole.flat) if whole.dtype == object else []
    if isinstance(whole, list | tuple):
        return list(whole)
    return list((whole if isinstance(whole, dict) else getattr(whole, "__dict__", {})).values())


def check_tree(
    splits: NDArray[np.bool_], left: NDArray[Any], right: NDArray[Any], features: NDArray[Any], width: int
) -> None:
    """Children come after their parent, so every path ends. Only the nodes that are `splits` are looked at."""
    parents = np.flatnonzero(splits)
    children, features = np.array([left[splits], right[splits]], np.int64), features[splits]
    if not len(splits) or ((children <= parents) | (children >= len(splits))).any():
        raise ValueError("a tree's branch leads nowhere")
    if ((features < 0) | (features >= width)).any():
        raise ValueError("a tree splits on a feature that there is not")


def _check_machine(machine: Any) -> None:
    counts, vectors = machine._n_support, len(machine.support_)
    pairs = len(counts) * (len(counts) - 1) // 2
    shapes = machine.support_vectors_.shape, machine._dual_coef_.shape, machine._intercept_.shape
    wanted = (vectors, machine.n_features_in_), (len(counts) - 1, vectors), (pairs,)
    if shapes != wanted or counts.min() < 0 or counts.sum() != vectors or machine.kernel == "precomputed":
        raise ValueError("its support vectors do not fit their weights")
