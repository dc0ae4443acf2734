"""Random groups of wells that lie as a real group does, for nulls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.table import Indices


def distinct_draws(limits: Sequence[int | Indices], draws: int, random: np.random.Generator) -> Indices:
    """(limits, draws): in each draw, different random numbers below their limits, which must not fall.

    >>> sorted(distinct_draws([3, 3, 3], 1, np.random.default_rng(0))[:, 0].tolist())
    [0, 1, 2]
    """
    shares = random.random((draws, len(limits))).T
    drawn = np.array([shares[taken] * (limit - taken) for taken, limit in enumerate(limits)], np.intp)
    # Each is a place among the numbers that the earlier ones leave, as in a Lehmer code.
    for later in range(len(drawn) - 1, 0, -1):
        drawn[later:] += drawn[later:] >= drawn[later - 1]
    return drawn


def groups_at(
    places: Indices, chosen: Indices, counts: Sequence[int], draws: int, random: np.random.Generator
) -> Indices:
    """(wells, draws): groups with `counts` different wells from each `chosen` place. `places` has each well's.

    A chosen place is the same in all draws, or else a row with one for each.
    """
    sizes, wells = np.bincount(places), np.argsort(places, kind="stable")
    starts = np.cumsum(sizes) - sizes
    parts = [
        starts[place] + distinct_draws([sizes[place]] * count, draws, random)
        for place, count in zip(chosen, counts, strict=True)
    ]
    return wells.take(np.concatenate(parts))


def groups_like(places: Indices, counts: Sequence[int], draws: int, random: np.random.Generator) -> Indices:
    """(wells, draws): groups at any places, which share them as a real one does: `counts` at each, the most first."""
    sizes = np.bincount(places)
    roomy = [int(np.count_nonzero(sizes >= count)) for count in counts]
    chosen = np.argsort(-sizes, kind="stable")[distinct_draws(roomy, draws, random)]
    return groups_at(places, chosen, counts, draws, random)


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
