"""Growing one regression tree on binned features, best split first."""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel, kernel_array

Floats = NDArray[np.float64]

_PENALTY = 1.0  # On a leaf's squared value. Without it, the leaves of rare classes take huge steps and diverge.
_GRADIENT, _CURVATURE, _ROWS = range(3)


def grow_tree(
    binned: NDArray[np.uint8], gradients: Floats, curvatures: Floats, allowed: NDArray[np.bool_], fewest_rows: int
) -> tuple[NDArray[np.uint8], Floats]:
    """The splits of a tree on (rows, features), as `BoostedTrees` holds them, and a Newton step for each leaf.

    `allowed` is (splits, 2, features): those that each side of each split may be split on in its turn.
    """
    gradients, curvatures = kernel_array(gradients, np.float64), kernel_array(curvatures, np.float64)
    return _grow(kernel_array(binned, np.uint8), gradients, curvatures, kernel_array(allowed, np.uint8), fewest_rows)


def compile_kernels() -> None:
    grow_tree(np.zeros((1, 1), np.uint8), np.ones(1), np.ones(1), np.ones((1, 2, 1), np.bool_), 1)


@kernel
def _grow(
    binned: NDArray[np.uint8], gradients: Floats, curvatures: Floats, allowed: NDArray[np.uint8], fewest_rows: int
) -> tuple[NDArray[np.uint8], Floats]:
    leaves, bins = len(allowed) + 1, 1
    for value in binned.ravel():
        bins = max(bins, int(value) + 1)
    splits, steps = np.zeros((leaves - 1, 3), np.uint8), np.zeros(leaves)
    splits[:, 2] = 255  # No row lies above this bin, so a split that is never made moves none.
    gains, choices = np.zeros(leaves), np.zeros((leaves, 2), np.uint8)
    sums, leaf_of = np.empty((leaves, binned.shape[1], bins, 3)), np.zeros(len(binned), np.uint8)
    _add_up(binned, gradients, curvatures, leaf_of, np.uint8(0), sums[0])
    gains[0], steps[0] = _best_split(sums[0], allowed[-1, 0], fewest_rows, choices[0])
    for new in range(1, leaves):
        old = gains.argmax()
        if gains[old] <= 0:
            break
        feature, cut, balance = choices[old, 0], choices[old, 1], 0
        splits[new - 1, 0], splits[new - 1, 1], splits[new - 1, 2] = old, feature, cut
        for row in range(len(binned)):
            if leaf_of[row] == old:
                above = binned[row, feature] > cut
                leaf_of[row] = new if above else old
                balance += 1 if above else -1
        # Only the smaller side is added up. The other's sums are what is left of their parent's.
        _add_up(binned, gradients, curvatures, leaf_of, np.uint8(old if balance > 0 else new), sums[new])
        parent, smaller = sums[old].ravel(), sums[new].ravel()
        for at in range(len(parent)):
            rest = parent[at] - smaller[at]
            parent[at], smaller[at] = (smaller[at], rest) if balance > 0 else (rest, smaller[at])
        gains[old], steps[old] = _best_split(sums[old], allowed[new - 1, 0], fewest_rows, choices[old])
        gains[new], steps[new] = _best_split(sums[new], allowed[new - 1, 1], fewest_rows, choices[new])
    return splits, steps


@kernel
def _add_up(
    binned: NDArray[np.uint8],
    gradients: Floats,
    curvatures: Floats,
    leaf_of: NDArray[np.uint8],
    leaf: np.uint8,
    sums: Floats,
) -> None:
    """Fill (features, bins, 3) with the gradient, the curvature and the number of a leaf's rows in each bin."""
    sums.fill(0)
    for row in range(len(binned)):
        if leaf_of[row] == leaf:
            gradient, curvature = gradients[row], curvatures[row]
            for feature in range(binned.shape[1]):
                place = binned[row, feature]
                sums[feature, place, _GRADIENT] += gradient
                sums[feature, place, _CURVATURE] += curvature
                sums[feature, place, _ROWS] += 1


@kernel
def _best_split(
    sums: Floats, allowed: NDArray[np.uint8], fewest_rows: int, choice: NDArray[np.uint8]
) -> tuple[float, float]:
    """Write a leaf's best feature and cut into `choice`. Returns the gain of that split, and the leaf's own step."""
    gradient, curvature, rows = 0.0, 0.0, 0.0
    for place in range(sums.shape[1]):
        gradient += sums[0, place, _GRADIENT]
        curvature += sums[0, place, _CURVATURE]
        rows += sums[0, place, _ROWS]
    best = unsplit = gradient**2 / (curvature + _PENALTY)
    for feature in range(len(sums)):
        if not allowed[feature]:
            continue
        low_gradient, low_curvature, low_rows, chosen = 0.0, 0.0, 0.0, -1
        for place in range(sums.shape[1]):
            if not sums[feature, place, _ROWS]:
                continue
            if chosen >= 0:  # The cut goes half way across any empty bins.
                choice[0], choice[1], chosen = feature, (chosen + place - 1) // 2, -1
            low_gradient += sums[feature, place, _GRADIENT]
            low_curvature += sums[feature, place, _CURVATURE]
            low_rows += sums[feature, place, _ROWS]
            if fewest_rows <= low_rows <= rows - fewest_rows:
                score = low_gradient**2 / (low_curvature + _PENALTY)
                score += (gradient - low_gradient) ** 2 / (curvature - low_curvature + _PENALTY)
                if score > best:
                    best, chosen = score, place
    return best - unsplit, -gradient / (curvature + _PENALTY)
