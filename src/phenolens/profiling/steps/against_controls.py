"""How far a well's cells lie from the control cells of its plate, by their ranks (after Perlman et al. 2004)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phenolens.profiling.steps.grouped import Grouped
from phenolens.profiling.table import Floats, Indices, Mask, group_rows


@dataclass(frozen=True)
class Ranked:
    """One feature's cells, group by group and rising within each, with their places among the plate's controls."""

    values: Floats
    group: Indices
    rank: Indices
    """Within the group, from 0."""
    below: Floats
    through: Floats
    """How many control cells are lower, and how many are not higher."""
    count: Indices
    """For each group, its cells that have a value."""
    starts: Indices
    pooled: Floats
    """For each group, the control cells of its plate. A control's own are among them."""
    controls: Mask

    @property
    def others(self) -> Floats:
        return np.asarray(self.pooled - self.count * self.controls)

    def reduced(self, function: np.ufunc, terms: Floats) -> Floats:
        return np.asarray(function.reduceat(np.where(np.isnan(self.values), 0, terms), self.starts))


def _kolmogorov_smirnov(cells: Ranked) -> Floats:
    """The greatest gap between the two cumulative curves, from -1 to 1."""
    pooled, count = cells.pooled[cells.group], cells.count[cells.group]
    higher = cells.reduced(np.maximum, cells.below / pooled - cells.rank / count)
    lower = cells.reduced(np.maximum, (cells.rank + 1) / count - cells.through / pooled)
    # Taking a group's own cells out of the reference only stretches the difference of the two curves.
    return np.where(higher >= lower, higher, -lower) * cells.pooled / cells.others


def _mann_whitney(cells: Ranked) -> Floats:
    """U scaled from -1 to 1: the share of pairs in which the group's cell is higher, less that in which it is lower."""
    wins = cells.reduced(np.add, (cells.below + cells.through) / 2) - cells.controls * cells.count**2 / 2
    return np.asarray(2 * wins / (cells.count * cells.others) - 1)


def _anderson_darling(cells: Ranked) -> Floats:
    """The root of A² over the number of cells, with the controls' curve as the known one. It weighs the tails."""
    ties = np.cumsum((cells.rank == 0) | (cells.values != np.roll(cells.values, 1))) - 1
    own = np.bincount(ties, cells.rank + 0.5)[ties] / np.bincount(ties)[ties]
    among_others = (cells.below + cells.through) / 2 - own * cells.controls[cells.group]
    shares, odd = (among_others + 0.5) / (cells.others[cells.group] + 1), 2 * cells.rank + 1
    terms = odd * np.log(shares) + (2 * cells.count[cells.group] - odd) * np.log1p(-shares)
    squares = -1 - cells.reduced(np.add, terms) / cells.count**2
    return np.asarray(np.sign(_mann_whitney(cells)) * np.sqrt(squares.clip(min=0)))


DISTANCES: dict[str, Callable[[Ranked], Floats]] = {
    "ks": _kolmogorov_smirnov,
    "mann_whitney": _mann_whitney,
    "anderson_darling": _anderson_darling,
}


def against_controls(distance: str, cells: Grouped, plates: Indices, controls: Mask) -> Floats:
    """(features, groups) of one of `DISTANCES`, positive where a group's values are higher than its plate's controls'.

    `plates` and `controls` say of each group where it lies and whether it is a control. A control is compared with the
    other controls, as its own cells would draw them near.
    """
    sizes, counts = cells.grouping.sizes, cells.counts
    group = np.repeat(np.arange(len(sizes)), sizes)
    rank = np.arange(len(group)) - cells.starts[group]
    rows_of = group_rows(plates[group])
    found = np.empty(counts.shape)
    below, through, pooled = np.empty((3, len(group)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for column, count, distances in zip(cells.ordered, counts, found, strict=True):
            for rows in rows_of:
                own = column[rows]
                reference = np.sort(own[controls[group[rows]] & ~np.isnan(own)])
                below[rows], through[rows] = reference.searchsorted(own), reference.searchsorted(own, "right")
                pooled[rows] = len(reference)
            ranked = Ranked(column, group, rank, below, through, count, cells.starts, pooled[cells.starts], controls)
            distances[:] = np.where((count > 0) & (ranked.others > 0), DISTANCES[distance](ranked), np.nan)
    return found
