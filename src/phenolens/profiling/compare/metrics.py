"""How alike profiles are, as arrays with a row for each. A distance is negated, so that more is always more alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, listing
from phenolens.stats.ranks import ranks
from phenolens.stats.shrinkage import shrunk_covariance

Matrix = NDArray[np.floating[Any]]

_PAIRS_AT_ONCE = 2**24


def _unchanged(values: Matrix) -> Matrix:
    return values


def _unit(values: Matrix) -> Matrix:
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    return np.asarray(values / np.where(lengths > 0, lengths, np.nan)[:, None])


def _centred_unit(values: Matrix) -> Matrix:
    shifted = values - values[:, :1]  # So that a constant profile is exactly 0, and not rounding error.
    return _unit(shifted - shifted.mean(axis=1, keepdims=True))


def _centred(values: Matrix) -> Matrix:
    """Distances from dot products lose digits far from the origin."""
    return np.asarray(values - values[np.isfinite(values).all(axis=1)][:1].sum(axis=0))


def whitened(values: Matrix, reference: Matrix) -> Matrix:
    """`values` in units of the reference's covariance, shrunk (Ledoit and Wolf 2004) so that few rows are enough."""
    reference = reference[np.isfinite(reference).all(axis=1)]
    if len(reference) < 3 or not (spread := reference.std(axis=0)).any():
        raise InputError("A Mahalanobis distance needs at least 3 profiles that differ. Choose another metric.")
    centre, spread = reference.mean(axis=0), np.where(spread > 0, spread, np.inf)
    variances, axes = np.linalg.eigh(shrunk_covariance((reference - centre) / spread))
    kept = variances > 1e-10 * variances[-1]
    return np.asarray((values - centre) / spread @ (axes[:, kept] / np.sqrt(variances[kept])))


def _dot(left: Matrix, right: Matrix) -> Matrix:
    return left @ right.T


def _euclidean(left: Matrix, right: Matrix) -> Matrix:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.asarray(-np.sqrt(np.maximum(squares, 0)))


def _manhattan(left: Matrix, right: Matrix) -> Matrix:
    from scipy.spatial.distance import cdist

    return np.asarray(-cdist(left, right, "cityblock"))


def _kendall(left: Matrix, right: Matrix) -> Matrix:
    """Tau-b is the cosine of the signs of all differences between features, which a matrix product adds up fast."""
    features = left.shape[1]
    agreement, untied = np.zeros((len(left), len(right))), np.zeros(len(left) + len(right))
    both = np.concatenate([left, right]).astype(np.float32)
    step = max(_PAIRS_AT_ONCE // (len(both) * features), 1)
    for start in range(0, features, step):
        firsts = range(start, min(start + step, features))
        signs = np.sign(np.concatenate([both[:, first + 1 :] - both[:, [first]] for first in firsts], axis=1))
        agreement += signs[: len(left)] @ signs[len(left) :].T
        untied += np.abs(signs).sum(axis=1)
    lengths = np.sqrt(np.where(untied > 0, untied, np.nan))
    return np.asarray(agreement / np.outer(lengths[: len(left)], lengths[len(left) :]))


def _varying_ranks(values: Matrix) -> Matrix:
    return np.where(np.ptp(values, axis=1, keepdims=True) > 0, ranks(values), np.nan)


@dataclass(frozen=True)
class Metric:
    between: Callable[[Matrix, Matrix], Matrix]
    """The similarity of each prepared row on the left to each on the right."""
    prepare: Callable[[Matrix], Matrix] = _unchanged
    """Done once, to all rows together. A row that the metric is undefined for becomes NaN."""
    is_distance: bool = False


METRICS = {
    "cosine": Metric(_dot, _unit),
    "pearson": Metric(_dot, _centred_unit),
    "spearman": Metric(_dot, lambda values: _centred_unit(ranks(values))),
    "kendall": Metric(_kendall, _varying_ranks),
    "euclidean": Metric(_euclidean, _centred, is_distance=True),
    "manhattan": Metric(_manhattan, is_distance=True),
    "mahalanobis": Metric(_euclidean, lambda values: whitened(values, values), is_distance=True),
}


def find_metric(metric: str | Metric) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if metric.lower() not in METRICS:
        raise InputError(f"There is no metric '{metric}'. Choose from: {listing(METRICS)}.")
    return METRICS[metric.lower()]


def pairwise(values: Matrix, metric: str | Metric = "cosine") -> Matrix:
    """Each row's similarity to each; NaN for a row with a missing value, or with no direction.

    >>> pairwise(np.array([[0.0, 0.0], [3.0, 4.0]]), "euclidean")[0, 1].item()
    -5.0
    """
    found = find_metric(metric)
    prepared = found.prepare(np.asarray(values, np.float64))
    return found.between(prepared, prepared)
