"""Sorting a column of a million cells quickly enough to do it on a click."""

import numpy as np
from numpy.typing import NDArray


def stable_order(values: NDArray[np.float64], *, descending: bool = False) -> NDArray[np.uint32]:
    """The positions that sort the values. Ties keep their order, and NaN comes last, in both directions.

    >>> stable_order(np.array([2, np.nan, 5, 2]), descending=True).tolist()
    [2, 0, 3, 1]
    """
    # Only NumPy's unstable sorts are vectorised, and only without NaN. Two of them beat one stable sort.
    missing = np.isnan(values)
    known = np.flatnonzero(~missing)
    keys = -values[known] if descending else values[known]
    order = np.argsort(keys)
    keys = keys[order]
    ranks = np.zeros(len(keys), np.int64)
    np.cumsum(keys[1:] != keys[:-1], out=ranks[1:])
    rank_then_position = np.sort(ranks << 32 | known[order])
    return np.concatenate([rank_then_position, np.flatnonzero(missing)], dtype=np.uint32, casting="unsafe")
