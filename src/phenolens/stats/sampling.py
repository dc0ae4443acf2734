"""Taking some rows of many: evenly, or at random with a seed."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")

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


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """The middle one of each of so many equal parts.

    >>> evenly(range(10), 2), evenly("ab", 5)
    ([2, 7], ['a', 'b'])
    """
    count = min(most, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def spaced(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """At most `most` of the rows, at equal steps from the first."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def at_most(rows: NDArray[np.intp], most: int, seed: int | np.random.Generator) -> NDArray[np.intp]:
    """A random choice of so many of the rows, ascending; or all, if there are no more."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def resampled(groups: Sequence[NDArray[np.intp]], times: int, seed: int) -> Iterator[NDArray[np.intp]]:
    """The rows of each sample of a bootstrap that draws whole groups, which are given by their rows."""
    for drawn in np.random.default_rng(seed).integers(len(groups), size=(times, len(groups))):
        yield np.concatenate([groups[each] for each in drawn])
