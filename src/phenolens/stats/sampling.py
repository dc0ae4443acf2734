"""Thinning rows evenly and repeatably."""

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint32(2_654_435_769)  # 2^32 over the golden ratio, whose multiples spread most evenly.


def spread_order(count: int, start: float = 0) -> NDArray[np.intp]:
    """Positions in an order whose every beginning is spread evenly, over the rows and the columns of any grid.

    >>> spread_order(6).tolist()
    [0, 5, 2, 4, 1, 3]
    """
    return np.argsort((np.arange(count) * ((5**0.5 - 1) / 2) + start) % 1, kind="stable")


def thinned(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """At most `most` of the rows, in order. Each row has a fixed rank, so similar sets keep similar rows.

    >>> thinned(np.arange(10), 3).tolist()
    [0, 2, 5]
    """
    if len(rows) <= most:
        return rows
    ranks = rows.astype(np.uint32) * _GOLDEN
    return rows.compress(ranks < np.partition(ranks, most)[most])
