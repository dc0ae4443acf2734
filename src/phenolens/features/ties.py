"""Which of equal values CellProfiler picks.

To find each object's extreme, it sorts all the field's values with NumPy's quicksort and takes the one that ends
up outermost. That sort is not stable, so the same pick can be had only by following it.
"""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel

_TAG = 0xFFFF_FFFF
_SHORT = 16  # NumPy sorts no more than this many by insertion, which keeps equal ones in order.


def candidates(
    values: NDArray[np.floating], offsets: NDArray[np.int64], extreme: np.ufunc
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the values equal the `extreme` of their `offsets[i]:offsets[i + 1]`, and where each group's begin in that.

    >>> [part.tolist() for part in candidates(np.array([2.0, 1, 1, 5]), np.array([0, 3, 4]), np.minimum)]
    [[1, 2, 3], [0, 2, 3]]
    """
    places = np.flatnonzero(values == np.repeat(extreme.reduceat(values, offsets[:-1]), np.diff(offsets)))
    return places, np.searchsorted(places, offsets)


def outermost_after_quicksort(items: NDArray[np.int64], firsts: NDArray[np.intp], *, last: bool) -> NDArray[np.intp]:
    """Of each group's candidates, the one that Sedgewick's median-of-three quicksort (1978) puts first, or last.

    An item's upper 32 bits are its key, and the lower ones its number among the candidates, from 1, or else 0.
    `items` are left partly sorted.
    """
    owners = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    return _outermost(items, owners, len(firsts) - 1, last)


@kernel
def _outermost(items: NDArray[np.int64], owners: NDArray[np.intp], count: int, last: bool) -> NDArray[np.intp]:
    """Parts are taken from the outer end, and one is divided only while it holds two candidates of an
    undecided group. That is a small share of the whole sort."""
    chosen, met, found = np.zeros(count, np.intp), np.zeros(count, np.intp), np.zeros(count, np.intp)
    decided = np.zeros(count, np.bool_)
    limit = 4 * int(np.log2(len(items)) + 1)  # A bound on the time. NumPy gives up on quicksort well before.
    waiting = np.zeros((2 * limit + 3, 3), np.intp)
    waiting[0, 1] = len(items)
    parts, visit = 1, 0
    while parts:
        parts, visit = parts - 1, visit + 1
        start, stop, depth = waiting[parts, 0], waiting[parts, 1], waiting[parts, 2]
        part = items[start:stop]
        groups, tied = 0, False
        for at in range(len(part)):
            tag = part[np.uintp(len(part) - 1 - at if last else at)] & _TAG
            if tag and not decided[owners[tag - 1]]:
                owner = owners[tag - 1]
                if met[owner] != visit:
                    met[owner], chosen[owner], found[groups] = visit, tag - 1, owner
                    groups += 1
                elif len(part) > _SHORT and depth < limit:
                    tied = True
                    break
        if not tied:
            for at in range(groups):
                decided[found[at]] = True
            continue
        pivot = start + _partition(part)
        cuts = (start, pivot, pivot + 1, stop)
        for turn in range(3):
            piece = turn if last else 2 - turn
            waiting[parts, 0], waiting[parts, 1], waiting[parts, 2] = cuts[piece], cuts[piece + 1], depth + 1
            parts += 1
    return chosen


@kernel
def _partition(part: NDArray[np.int64]) -> int:
    """Divide about the median of the first, middle and last key, and say where that ends up."""
    last = len(part) - 1
    middle = last // 2
    for low, high in ((0, middle), (middle, last), (0, middle)):
        if part[high] >> 32 < part[low] >> 32:
            part[low], part[high] = part[high], part[low]
    pivot = part[middle]
    part[middle], part[last - 1] = part[last - 1], pivot
    least, most = pivot & ~_TAG, pivot | _TAG
    low, high = 0, last - 1
    while True:
        low, high = low + 1, high - 1
        while part[np.uintp(low)] < least:
            low += 1
        while part[np.uintp(high)] > most:
            high -= 1
        if low >= high:
            break
        part[np.uintp(low)], part[np.uintp(high)] = part[np.uintp(high)], part[np.uintp(low)]
    part[low], part[last - 1] = pivot, part[low]
    return low
