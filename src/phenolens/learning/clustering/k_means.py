"""k-means: greedy k-means++ (Arthur and Vassilvitskii 2007), then Lloyd's iterations.

scikit-learn has this too, but importing it takes longer than all the rest of clustering a slide's cells.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.clustering.mixture import Floats, Map
from phenolens.learning.matrix import Matrix

_BLOCK = 4096
_MOST_ITERATIONS = 300
_LEAST_MOVE = 1e-4  # The centres' squared steps, as a share of a feature's mean variance.


def k_means(
    matrix: Matrix,
    k: int,
    seed: int,
    *,
    starts: int = 1,
    weights: NDArray[np.integer] | None = None,
    each: Map = map,
) -> Floats:
    """The centres of the best of several starts. There must be `k` different rows.

    A row counts as often as its weight says. `each` maps a function over the starts, and may use threads.

    >>> np.sort(k_means(np.float32([[0], [3], [10]]), 2, 0, weights=np.array([2, 1, 1])).ravel()).round(3).tolist()
    [1.0, 10.0]
    """
    mean: Floats = matrix.mean(axis=0, dtype=np.float64)
    centred = np.asfortranarray(matrix - mean)  # Or float32 would lose small distances far from zero.
    times = np.ones(len(matrix)) if weights is None else weights.astype(np.float64)
    random = np.random.RandomState(seed)  # Its draws are the same in every version of NumPy.
    firsts = [_spread_centres(centred, times, k, random) for _ in range(starts)]
    best: Floats = min(each(partial(_lloyd, centred.astype(np.float32), times), firsts), key=lambda fit: fit[1])[0]
    return best + mean


def nearest_centres(matrix: Matrix, centres: NDArray[np.floating]) -> NDArray[np.intp]:
    """For each row, the number of its nearest centre; the first, if there is a tie."""
    count, centres = len(centres), centres.astype(np.float32)
    halves = (centres**2).sum(axis=1)[:, None] / 2
    falling = np.arange(count, 0, -1, dtype=np.min_scalar_type(count))[:, None]
    nearest = np.empty(len(matrix), np.intp)
    for start in range(0, len(matrix), _BLOCK):
        scores = centres @ matrix[start : start + _BLOCK].T
        scores -= halves
        # This is `argmax`, which would go cell by cell and take four times as long.
        nearest[start : start + _BLOCK] = count - ((scores == scores.max(axis=0)) * falling).max(axis=0)
    return nearest


def different_rows(matrix: Matrix, most: int) -> int:
    """How many there are, counted up to `most`."""
    seen: set[tuple[float, ...]] = set()
    for row in matrix:
        if len(seen) == most:
            break
        seen.add(tuple(row.tolist()))
    return len(seen)


def _spread_centres(matrix: Floats, weights: Floats, k: int, random: np.random.RandomState) -> Floats:
    """Each is the best of a few rows, drawn with odds of their squared distance from the centres so far."""
    squares, chosen = np.einsum("ij,ij->i", matrix, matrix), list[int]()
    gaps, odds = np.full(len(matrix), np.inf), weights
    while len(chosen) < k:
        totals = odds.cumsum()
        tried = totals.searchsorted(random.random_sample(2 + int(np.log(k)) if chosen else 1) * totals[-1])
        left = (-2 * matrix[tried] @ matrix.T + squares + squares[tried, None]).clip(0, gaps)
        best = (left @ weights).argmin()
        chosen.append(tried[best])
        gaps, odds = left[best], left[best] * weights
    return matrix[chosen]


def _lloyd(matrix: Matrix, weights: Floats, centres: Floats) -> tuple[Floats, float]:
    """The centres once they have settled, and the rows' sum of squared distances from them."""
    terms = np.vstack([weights, weights * matrix.T])
    least_move = _LEAST_MOVE * matrix.var(axis=0).mean()

    def sums_of(rows: NDArray[np.intp] | slice, clusters: NDArray[np.intp]) -> Floats:
        return np.column_stack([np.bincount(clusters[rows], term, len(centres)) for term in terms[:, rows]])

    def errors() -> Floats:
        return np.asarray(((matrix.T - centres.T.take(nearest, axis=1)) ** 2).sum(axis=0))

    nearest = nearest_centres(matrix, centres)
    sums = sums_of(slice(None), nearest)
    for _ in range(_MOST_ITERATIONS):
        means = sums[:, 1:] / sums[:, :1].clip(1)
        if len(empty := np.flatnonzero(sums[:, 0] == 0)):
            means[empty] = matrix[np.argsort(-errors(), kind="stable")[: len(empty)]]
        move, centres = ((means - centres) ** 2).sum(), means
        earlier, nearest = nearest, nearest_centres(matrix, centres)
        moved = np.flatnonzero(nearest != earlier)
        sums += sums_of(moved, nearest) - sums_of(moved, earlier)
        if (move <= least_move or not len(moved)) and sums[:, 0].all():
            break
    return centres, float(errors() @ weights)
