"""Estimates of spread and skew that a few wild values do not move."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MAD_TO_SD = 1.482602218505602
_HUBER = 1.345
_BISECTIONS = 36


def finite(values: ArrayLike) -> NDArray[np.float64]:
    given = np.asarray(values, np.float64).ravel()
    return given[np.isfinite(given)]


def robust_spread(values: ArrayLike) -> float:
    """The median absolute deviation of the finite values, scaled to be the standard deviation of normal ones.

    >>> round(robust_spread([1, 2, 3, 4, 1000]), 4)
    1.4826
    """
    known = finite(values)
    return float(_MAD_TO_SD * np.median(np.abs(known - np.median(known)))) if known.size else math.nan


def huber_weights(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights for the next round of least squares: 1 for ordinary residuals, and less in proportion beyond."""
    limit = _HUBER * robust_spread(residuals)
    return limit / np.maximum(np.abs(residuals), limit) if limit > 0 else np.ones(len(residuals))


def medcouple(values: ArrayLike) -> float:
    """Skew from -1 to 1 (Brys, Hubert and Struyf 2004), to ten decimals, in n log n time.

    It is the median of (u - v) / (u + v) over all pairs of a value u above the median and one v below it.

    >>> round(medcouple([1, 2, 3, 5, 13]), 3)
    0.333
    """
    known = np.sort(finite(values))
    if not known.size:
        return math.nan
    known -= np.median(known)
    above, below = known[known > 0], -known[known < 0][::-1]
    ties = len(known) - len(above) - len(below)
    # A tie with the median counts as -1 against a lower value and as 1 against a higher one. Pairs of ties
    # count as 0 once each, and otherwise as -1 and 1 in equal numbers.
    lowest = ties * len(below) + ties * (ties - 1) // 2

    def ranked(rank: int) -> float:
        low, high = -1.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            within = np.searchsorted(above, below * ((1 + middle) / (1 - middle)), side="right").sum()
            low, high = (low, middle) if lowest + ties * (middle >= 0) + within > rank else (middle, high)
        return high

    pairs = (len(above) + ties) * (len(below) + ties)
    return float(np.mean([ranked(rank) for rank in {(pairs - 1) // 2, pairs // 2}]))
