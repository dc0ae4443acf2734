"""How well an assay tells its controls apart. Each function takes one score per well, and ignores missing ones."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.stats.robust import finite, robust_spread

_DRAWS = 10_000
_Z_95 = 1.959963984540054


def z_prime(positive: ArrayLike, negative: ArrayLike) -> float:
    """Zhang et al. 1999; above 0.5 is excellent. NaN if a side has fewer than two wells or the means are equal.

    >>> round(z_prime([0.9, 1.0, 1.1], [-0.1, 0.0, 0.1]), 2)
    0.4
    """
    return 1 - _ratio(3 * (_sd(positive) + _sd(negative)), abs(_window(positive, negative)))


def robust_z_prime(positive: ArrayLike, negative: ArrayLike) -> float:
    """Z' from medians and scaled median absolute deviations.

    >>> round(robust_z_prime([9, 10, 11, 10, 50], [-1, 0, 1]), 2)
    0.11
    """
    high, low = finite(positive), finite(negative)
    if min(len(high), len(low)) < 2:
        return math.nan
    return 1 - _ratio(3 * (robust_spread(high) + robust_spread(low)), abs(float(np.median(high) - np.median(low))))


def z_prime_interval(positive: ArrayLike, negative: ArrayLike, *, seed: int = 0) -> tuple[float, float]:
    """A 95% interval for normal scores, from generalised pivots. With few wells a bootstrap's is far too narrow."""
    if math.isnan(z_prime(positive, negative)):
        return math.nan, math.nan
    random = np.random.default_rng(seed)
    means, spreads = [], []
    for side in (finite(positive), finite(negative)):
        spreads.append(_sd(side) * np.sqrt((len(side) - 1) / random.chisquare(len(side) - 1, _DRAWS)))
        means.append(side.mean() + spreads[-1] * random.standard_normal(_DRAWS) / math.sqrt(len(side)))
    low, high = np.quantile(1 - 3 * (spreads[0] + spreads[1]) / np.abs(means[0] - means[1]), [0.025, 0.975])
    return float(low), float(high)


def ssmd(positive: ArrayLike, negative: ArrayLike) -> float:
    """The strictly standardised mean difference (Zhang 2007), which is negative if the positives score lower.

    >>> ssmd([7, 10, 13], [-4, 0, 4])
    2.0
    """
    return _ratio(_window(positive, negative), math.hypot(_sd(positive), _sd(negative)))


def v_factor(positive: ArrayLike, negative: ArrayLike, replicates: Iterable[ArrayLike]) -> float:
    """Ravkin's Z' for a whole dose series: the SD is the mean of the controls' and of each dose's `replicates`.

    It exposes a score that is steady only because it saturates. NaN if no dose has two wells.

    >>> round(v_factor([0.9, 1.0, 1.1], [-0.1, 0.0, 0.1], [[0.1, 0.5, 0.9]]), 2)
    -0.2
    """
    between = finite([_sd(group) for group in replicates])
    if not between.size:
        return math.nan
    spread = float(np.mean([_sd(positive), _sd(negative), *between]))
    return 1 - _ratio(6 * spread, abs(_window(positive, negative)))


def coefficient_of_variation(scores: ArrayLike) -> float:
    """The sample SD over the mean. NaN if a score is negative, since the scale then has no true zero.

    >>> coefficient_of_variation([9, 10, 11])
    0.1
    """
    known = finite(scores)
    return _ratio(_sd(known), float(known.mean())) if known.size and known.min() >= 0 else math.nan


def wilson_interval(rates: ArrayLike, counts: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """95% intervals of proportions, each of `counts` trials (Wilson 1927).

    >>> [round(float(end), 3) for end in wilson_interval(0.0, 10)]
    [0.0, 0.278]
    """
    rate, pull = np.asarray(rates, np.float64), _Z_95**2 / np.maximum(np.asarray(counts, np.float64), 1)
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return np.clip((centre - reach) / (1 + pull), 0, 1), np.clip((centre + reach) / (1 + pull), 0, 1)


def _sd(scores: ArrayLike) -> float:
    known = finite(scores)
    return float(known.std(ddof=1)) if len(known) > 1 else math.nan


def _window(positive: ArrayLike, negative: ArrayLike) -> float:
    high, low = finite(positive), finite(negative)
    return float(high.mean() - low.mean()) if high.size and low.size else math.nan


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
