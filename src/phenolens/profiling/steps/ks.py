"""Kolmogorov-Smirnov profiles (Perlman et al. 2004): how far a well's cells lie from the controls' cells."""

import numpy as np

from phenolens.profiling.steps.grouped import Grouped
from phenolens.profiling.table import Floats, Indices, Mask, group_rows


def signed_ks(cells: Grouped, plates: Indices, controls: Mask) -> Floats:
    """(features, groups), from -1 to 1, and positive where a group's values are higher than its plate's controls'.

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
            known = ~np.isnan(column)
            higher = np.maximum.reduceat(np.where(known, below / pooled - rank / count[group], 0), cells.starts)
            lower = np.maximum.reduceat(np.where(known, (rank + 1) / count[group] - through / pooled, 0), cells.starts)
            # Taking a group's own cells out of the reference only stretches the difference of the two curves.
            total = pooled[cells.starts]
            others = total - count * controls
            signed = np.where(higher >= lower, higher, -lower) * total / others
            distances[:] = np.where((count > 0) & (others > 0), signed, np.nan)
    return found
