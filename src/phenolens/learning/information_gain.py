"""Ranking features by how much each one alone says about the class."""

import numpy as np
from numpy.typing import NDArray

_MOST_BINS = 32
_VALUES_AT_ONCE = 2**18


def information_gain(matrix: NDArray[np.floating], codes: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each column, the bits by which it lowers the entropy of the class (Quinlan 1986).

    A feature is cut at its quantiles into ∛rows bins, from 2 to 32. Equal values share a bin, and so do missing ones.

    >>> information_gain(np.array([[1, 5], [2, 5], [8, 5], [9, 5.0]]), np.array([0, 0, 1, 1])).tolist()
    [1.0, 0.0]
    """
    rows, classes = len(codes), int(codes.max()) + 1
    bins = int(np.clip(round(rows ** (1 / 3)), 2, _MOST_BINS))
    counts = np.empty((matrix.shape[1], 2 * bins, classes))
    for block in np.array_split(np.arange(matrix.shape[1]), 1 + matrix.size // _VALUES_AT_ONCE):
        first_bins = np.arange(len(block))[:, None] * 2 * bins
        places = (first_bins + _binned(np.ascontiguousarray(matrix.T[block]), bins)) * classes + codes
        counts[block] = np.bincount(places.ravel(), minlength=counts[block].size).reshape(-1, 2 * bins, classes)
    within = (_n_log_n(counts.sum(axis=2)).sum(axis=1) - _n_log_n(counts).sum(axis=(1, 2))) / rows
    return np.asarray(np.maximum(np.log2(rows) - _n_log_n(np.bincount(codes)).sum() / rows - within, 0).round(12))


def best_features(matrix: NDArray[np.floating], codes: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """The positions of the `most` columns with the highest gain, best first; of tied ones, the first."""
    return np.argsort(-information_gain(matrix, codes), kind="stable")[:most]


def _binned(features: NDArray[np.floating], bins: int) -> NDArray[np.uint8]:
    """For (features, rows), the number of cuts that each value reaches. Missing values get `2 * bins - 1`."""
    cuts = np.sort(features)[:, np.arange(1, bins) * features.shape[1] // bins]
    # A value that spans a cut, such as a marker's many zeros, is parted from the values above it too.
    tied = cuts == np.c_[features.min(axis=1), cuts[:, :-1]]
    bin_of = np.isnan(features) * np.uint8(2 * bins - 1)
    for cut in np.c_[cuts, np.where(tied, np.nextafter(cuts, np.inf), np.nan)].T:
        bin_of += features >= cut[:, None]
    return np.asarray(bin_of)


def _n_log_n(counts: NDArray[np.number]) -> NDArray[np.float64]:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))
