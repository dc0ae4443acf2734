"""Exact medians of long runs of values, without sorting them.

Counting the values below a guess is a vectorised loop, some ten times cheaper than a round of partitioning. A few
guesses close in on the median, and only the handful of values between the last two are then selected from.
"""

import numpy as np

from phenolens.kernels import kernel, kernel_array
from phenolens.profiling.table import Floats, Indices

_GUESSES = 10
_HANDFUL = 12
_OVERSHOOT = 3
_GREATEST = float(np.finfo(np.float64).max)


def run_medians(block: Floats, bounds: Indices) -> Floats:
    """(rows, runs): the median of the finite values between each two bounds, in each row.

    >>> run_medians(np.array([[4, 1, np.inf, 2, 8, 6, np.nan]]), np.array([0, 4, 6, 7]))
    array([[ 2.,  7., nan]])
    """
    medians = np.empty((len(block), len(bounds) - 1))
    _fill(kernel_array(block, np.float64), kernel_array(bounds, np.int64), medians, np.empty(np.diff(bounds).max() + 1))
    return medians


@kernel
def _fill(block: Floats, bounds: Indices, medians: Floats, scratch: Floats) -> None:
    for row in range(len(block)):
        for run in range(len(bounds) - 1):
            medians[row, run] = _median(block[row, bounds[run] : bounds[run + 1]], scratch)


@kernel
def _median(values: Floats, scratch: Floats) -> float:
    # The middle values lie above `low` and up to `high`, and `under` and `through` count the values up to these.
    low, high = -np.inf, _GREATEST
    under, through = _count_through(values, low), _count_through(values, high)
    if under == through:
        return np.nan
    first, second = (under + through - 1) // 2, (under + through) // 2
    least, most = high, low
    for place in range(0, len(values), 1 + len(values) // 8):
        if np.isfinite(values[place]):
            least, most = min(least, values[place]), max(most, values[place])
    for attempt in range(_GUESSES):
        if through - under <= _HANDFUL:
            break
        # Aiming past the middle draws in the farther end, which plain interpolation would leave behind.
        aim = first - _OVERSHOOT if first - under > through - second else second + 1 + _OVERSHOOT
        guess = (least, most)[attempt] if attempt < 2 else low + (high - low) * (aim - under) / (through - under)
        if low < guess < high:
            count = _count_through(values, guess)
            if count <= first:
                low, under = guess, count
            elif count > second:
                high, through = guess, count
    kept = 0
    for place in range(len(values)):
        scratch[kept] = values[place]
        kept += (values[place] > low) & (values[place] <= high)
    lower = _select(scratch[:kept], first - under)
    return lower if first == second else lower + (_select(scratch[:kept], second - under) - lower) / 2


@kernel
def _count_through(values: Floats, limit: float) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] <= limit
    return count


@kernel
def _select(values: Floats, rank: int) -> float:
    """Hoare's selection, which reorders the values."""
    start, end = 0, len(values) - 1
    while start < end:
        pivot, left, right = values[rank], start, end
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        start, end = left if right < rank else start, right if rank < left else end
    return float(values[rank])
