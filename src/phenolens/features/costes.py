"""Costes's thresholds (2004): the point on two channels' regression line below which they no longer correlate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel, kernel_with_fast_sums

Singles = NDArray[np.float32]

_MOST_TRIALS = 256


class Thresholds(NamedTuple):
    first: Singles
    second: Singles


def costes_thresholds(first: Singles, second: Singles, offsets: NDArray[np.int64], scale: float) -> Thresholds:
    """Thresholds for each `offsets[i]:offsets[i + 1]` of pixels that were divided by `scale`. NaN with no line."""
    return Thresholds(*_search(first, second, offsets, 255.0 if scale == 255 else 65535.0))


@kernel
def _search(first: Singles, second: Singles, offsets: NDArray[np.int64], steps: float) -> Singles:
    """CellProfiler's "Faster" search. The correlation is erratic low down, so trials come from near the top."""
    thresholds = np.empty((2, len(offsets) - 1), np.float32)
    for index in range(len(offsets) - 1):
        a, b = first[offsets[index] : offsets[index + 1]], second[offsets[index] : offsets[index + 1]]
        white = 1.0
        for at in range(len(a)):
            if white < a[at] < np.inf:
                white = a[at]
        _, mean_a, mean_b, spread_a, spread_b, cross = _scatter(a, b, np.float32(0), np.float32(0), -1.0)
        slope = (spread_b - spread_a + np.hypot(spread_b - spread_a, 2 * cross)) / (2 * cross)
        intercept = mean_b - slope * mean_a
        low, high, found, previous = 1.0, steps, 1.0, 0.0
        for _ in range(_MOST_TRIALS):
            trial = low + (high - low) // (1.2 if high - low > 6 else 2.0)
            if trial == previous:
                break
            level, previous = trial / steps * white, trial
            count, _, _, spread_a, spread_b, cross = _scatter(
                a, b, np.float32(level), np.float32(slope * level + intercept), 1.0
            )
            if count <= 2 or (cross < 0 and spread_a * spread_b > 0):
                low = trial - 1
            elif spread_a * spread_b > 0:
                high, found = trial + 1, trial
        level = (found - 1) / steps * white if np.isfinite(slope) else np.nan
        thresholds[0, index], thresholds[1, index] = level, slope * level + intercept
    return thresholds


@kernel_with_fast_sums
def _scatter(
    a: Singles, b: Singles, limit_a: np.float32, limit_b: np.float32, sign: float
) -> tuple[float, float, float, float, float, float]:
    """The count, means, and sums of squares and products about them, where either channel is below its limit.

    With a `sign` of -1, where either is above it.
    """
    count = sum_a = sum_b = spread_a = spread_b = cross = 0.0
    for at in range(len(a)):
        chosen = ((sign * a[at] < limit_a) | (sign * b[at] < limit_b)) & np.isfinite(a[at] + b[at])
        count += 1.0 if chosen else 0.0
        sum_a, sum_b = sum_a + (a[at] if chosen else 0.0), sum_b + (b[at] if chosen else 0.0)
    mean_a, mean_b = sum_a / count, sum_b / count
    for at in range(len(a)):
        chosen = ((sign * a[at] < limit_a) | (sign * b[at] < limit_b)) & np.isfinite(a[at] + b[at])
        x, y = a[at] - mean_a if chosen else 0.0, b[at] - mean_b if chosen else 0.0
        spread_a, spread_b, cross = spread_a + x * x, spread_b + y * y, cross + x * y
    return count, mean_a, mean_b, spread_a, spread_b, cross
