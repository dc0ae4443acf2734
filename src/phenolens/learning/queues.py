"""Which rows a person should label next. Each function gives positions, the most rewarding first."""

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.matrix import Matrix

Positions = NDArray[np.intp]

_SHORTLIST = 20  # Times as many rows as are asked for.


def most_uncertain(called: Positions, margins: NDArray[np.floating], count: int) -> Positions:
    """Of the rows whose two likeliest classes are closest, one of each called class in turn.

    >>> most_uncertain(np.array([0, 0, 1]), np.array([0.1, 0.2, 0.3]), 2).tolist()
    [0, 2]
    """
    shortlist = _least(margins, _SHORTLIST * count)
    same = called[shortlist, None] == called[shortlist]
    return shortlist[np.argsort(np.tril(same).sum(axis=1), kind="stable")[:count]]


def most_similar(matrix: Matrix, example: Matrix, count: int) -> Positions:
    return _least(np.square(matrix - example).sum(axis=1), count)


def most_unlike(matrix: Matrix, known: Matrix, count: int) -> Positions:
    """Each is the farthest from all known rows and from those before it (Gonzalez 1985), so they differ too.

    With none known, the first is the most ordinary row.

    >>> most_unlike(np.array([[1], [9], [10], [5]], "f4"), np.array([[0]], "f4"), 2).tolist()
    [2, 3]
    """
    lengths = np.square(matrix).sum(axis=1)

    def distances(others: Matrix) -> Matrix:
        return np.asarray(lengths + (np.square(others).sum(axis=1) - 2 * matrix @ others.T).min(axis=1))

    chosen: list[int] = []
    nearest = distances(known) if len(known) else np.full(len(matrix), np.inf, np.float32)
    for _ in range(min(count, len(matrix))):
        chosen.append(int(nearest.argmax() if chosen or len(known) else lengths.argmin()))
        nearest = np.minimum(nearest, distances(matrix[chosen[-1:]]))
        nearest[chosen[-1]] = -np.inf
    return np.array(chosen, np.intp)


def _least(values: NDArray[np.floating], count: int) -> Positions:
    some = np.sort(np.argpartition(values, count)[:count]) if count < len(values) else np.arange(len(values))
    return some[np.argsort(values[some], kind="stable")]
