"""Random groups of wells that lie as a real group does, for nulls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.table import Indices


def distinct_draws(limits: Indices, random: np.random.Generator) -> Indices:
    """In each row, different random numbers below their limits, which must not fall from left to right.

    >>> sorted(distinct_draws(np.array([[3, 3, 3]]), np.random.default_rng(0))[0].tolist())
    [0, 1, 2]
    """
    drawn = (random.random(limits.shape) * (limits - np.arange(limits.shape[1]))).astype(np.intp)
    for column in range(1, limits.shape[1]):
        for taken in np.sort(drawn[:, :column], axis=1).T:
            drawn[:, column] += drawn[:, column] >= taken
    return drawn


def groups_at(places: Indices, chosen: Indices, counts: Sequence[int], random: np.random.Generator) -> Indices:
    """For each row of `chosen` places, a group with `counts` different wells from each. `places` has each well's."""
    sizes, wells = np.bincount(places), np.argsort(places, kind="stable")
    starts = np.cumsum(sizes) - sizes
    parts = [
        starts[place, None] + distinct_draws(np.repeat(sizes[place, None], count, axis=1), random)
        for place, count in zip(chosen.T, counts, strict=True)
    ]
    return wells.take(np.concatenate(parts, axis=1))


def groups_like(places: Indices, counts: Sequence[int], draws: int, random: np.random.Generator) -> Indices:
    """Groups at any places, which share them as a real group does: `counts` wells at each, the most first."""
    sizes = np.bincount(places)
    roomy = [np.count_nonzero(sizes >= count) for count in counts]
    chosen = np.argsort(-sizes, kind="stable")[distinct_draws(np.tile(roomy, (draws, 1)), random)]
    return groups_at(places, chosen, counts, random)


def sharing(places: Indices) -> tuple[int, ...]:
    """How many of a group's wells lie at each of its places, the most first.

    >>> sharing(np.array([7, 2, 7]))
    (2, 1)
    """
    return tuple(sorted(np.unique(places, return_counts=True)[1].tolist(), reverse=True))


def p_value(observed: NDArray[np.floating] | float, null: NDArray[np.floating]) -> NDArray[np.float64]:
    """The share of the null that is as high, counting the observation itself (Phipson and Smyth 2010)."""
    lower = np.searchsorted(np.sort(null), np.asarray(observed) - 1e-12)
    return np.asarray((len(null) - lower + 1) / (len(null) + 1))
