"""Ranks, and the shares of ranked pairs that make an area under the ROC curve. A tie counts half."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def ranks(values: NDArray[Any]) -> Floats:
    """Within each row, from 1. Ties share their mean rank, and a row with a missing value has none.

    >>> ranks(np.array([[5, 3, 5], [1, np.nan, 2]])).tolist()
    [[2.5, 1.0, 2.5], [nan, nan, nan]]
    """
    order, found = np.argsort(values, axis=1), np.empty(values.shape)
    for row, places, own in zip(np.take_along_axis(values, order, axis=1), order, found, strict=True):
        own[places] = np.nan if np.isnan(row[-1]) else (row.searchsorted(row) + row.searchsorted(row, "right") + 1) / 2
    return found


def share_below(values: NDArray[Any], others: NDArray[Any]) -> Floats:
    """For each value, the share of the `others` that are lower. The mean of these is the AUC.

    >>> share_below(np.array([2, 3]), np.array([1, 2])).tolist()
    [0.75, 1.0]
    """
    ranked = np.sort(others)
    return (np.searchsorted(ranked, values, "left") + np.searchsorted(ranked, values, "right")) / (2 * len(ranked))
