"""How well groups separate (Rousseeuw 1987). Importing scikit-learn for it would take longer than most of its uses."""

import numpy as np
from numpy.typing import NDArray


def silhouette(distances: NDArray[np.floating], codes: NDArray[np.integer]) -> float:
    """The mean over items, from -1 to 1, given all their distances. `codes` count two groups or more from 0.

    An item that is alone in its group scores 0.

    >>> silhouette(np.array([[0.0, 1, 4], [1, 0, 4], [4, 4, 0]]), np.array([0, 0, 1]))
    0.5
    """
    sizes, rows = np.bincount(codes), np.arange(len(codes))
    sums = np.array([distances[codes == code].sum(axis=0, dtype=np.float64) for code in range(len(sizes))])
    inside, means = sums[codes, rows] / (sizes[codes] - 1).clip(min=1), sums / sizes[:, None]
    means[codes, rows] = np.inf
    outside = means.min(axis=0)
    return float(np.mean((sizes[codes] > 1) * (outside - inside) / np.maximum(inside, outside).clip(min=1e-300)))
