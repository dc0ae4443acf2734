"""Places in a plane for things of which only the distances, or the edges, are known."""

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.table import Floats, Indices


def classical_scaling(distances: Floats) -> Floats:
    """The points in a plane whose distances come nearest to these (Torgerson 1952)."""
    from scipy.linalg import eigh

    squares, count = distances**2, len(distances)
    products = -(squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()) / 2
    variances, axes = eigh(products, subset_by_index=(count - 2, count - 1))
    return np.asarray((axes * np.sqrt(variances.clip(min=0)))[:, ::-1])


def spanning_tree(points: NDArray[np.floating]) -> Indices:
    """The (points - 1, 2) edges of least total length that join all the points.

    >>> spanning_tree(np.array([[0.0], [5], [1], [1]])).tolist()
    [[0, 2], [1, 2], [2, 3]]
    """
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist

    distances = cdist(points, points)
    # To a graph, 0 is no edge. Adding the same to every length changes no tree.
    return np.argwhere(minimum_spanning_tree(np.triu(distances + (distances.max() or 1), 1)).toarray())


def tree_layout(edges: Indices) -> Floats:
    """Places whose distances follow the number of edges between them, by stress majorisation (Gansner et al. 2004)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import shortest_path
    from scipy.spatial.distance import cdist

    count = len(edges) + 1
    steps = shortest_path(coo_array((np.ones(count - 1), edges.T), (count, count)).toarray(), directed=False)
    weights = 1 / np.where(steps > 0, steps, np.inf) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    # Scaling alone puts the leaves of one node in the same place.
    places = classical_scaling(steps) + np.random.default_rng(0).normal(0, 0.1, (count, 2))
    for _ in range(200):
        pulls = weights * steps / cdist(places, places).clip(min=1e-9)
        places = inverse @ (np.diag(pulls.sum(axis=1)) - pulls) @ places
    return np.asarray(places)
