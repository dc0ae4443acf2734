"""Folds that hold out whole groups, since rows of one patient, slide or well are more alike than new ones will be."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError, counted
from phenolens.learning.classifier import count_missing, encode_labels

_BLOCKS_PER_FOLD = 5

Scheme = Literal["groups", "spatial blocks", "ungrouped"]


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold in which each row is held out, from 0, and what was kept together."""

    of_row: NDArray[np.intp]
    scheme: Scheme
    units: NDArray[np.intp]
    """Each row's group or block, from 0; with neither, its own number."""

    def __len__(self) -> int:
        return int(self.of_row.max()) + 1


def make_folds(
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Folds:
    """Deal whole groups into folds with similar shares of each class; with few groups there are fewer folds.

    Without two groups, blocks of the (x, y) `positions` stand in. Without those, single rows do.

    >>> folds = make_folds(["a", "b", "a", "b"], groups=["left", "left", "right", "right"])
    >>> folds.scheme, len(folds), bool(folds.of_row[0] == folds.of_row[1])
    ('groups', 2, True)
    """
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    rows = np.size(labels)
    classes, codes = encode_labels(labels, rows)
    scheme: Scheme = "groups"
    units = np.zeros(rows, np.intp) if groups is None else _number_groups(np.asarray(groups), rows)
    if not units.any() and positions is not None:
        scheme, units = "spatial blocks", _spatial_blocks(np.asarray(positions, float), folds * _BLOCKS_PER_FOLD)
    random = np.random.default_rng(seed)
    if not units.any():
        of_row = np.empty(rows, np.intp)
        of_row[np.lexsort((random.random(rows), codes))] = np.arange(rows) % folds
        return Folds(of_row, "ungrouped", np.arange(rows))
    counts = np.zeros((units.max() + 1, len(classes)))
    np.add.at(counts, (units, codes), 1)
    return Folds(_deal(counts / counts.sum(axis=0), min(folds, len(counts)), random)[units], scheme, units)


def held_out_groups(groups: Iterable[str], share: float, seed: int) -> list[str]:
    """For a network that is trained only once: this share of the different groups, and at least one.

    >>> len(held_out_groups("aabbccddee", 0.4, seed=0))
    2
    """
    names = sorted(set(groups))
    count = max(1, round(share * len(names)))
    return [names[each] for each in np.random.default_rng(seed).permutation(len(names))[:count]]


def _number_groups(groups: NDArray[np.generic], rows: int) -> NDArray[np.intp]:
    if groups.shape != (rows,):
        raise InputError(f"There are {counted(rows, 'label')}, but groups for {groups.size:,}. Give one group a row.")
    if missing := count_missing(groups):
        raise InputError(f"The group is missing in {counted(missing, 'row')}. Fill it in, or leave those out.")
    return np.unique(groups.astype(str), return_inverse=True)[1]


def _spatial_blocks(positions: NDArray[np.float64], blocks: int) -> NDArray[np.intp]:
    """A grid whose lines are quantiles of x and of y, so that it follows the tissue and not the empty glass."""
    if not np.isfinite(positions).all():
        raise InputError("Some rows have no position. Leave those out, or give groups.")
    side = math.ceil(math.sqrt(blocks))
    column, row = (np.searchsorted(np.quantile(axis, np.arange(1, side) / side), axis) for axis in positions.T)
    return np.unique(row * side + column, return_inverse=True)[1]


def _deal(shares: NDArray[np.float64], folds: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Each group, weightiest first, joins the fold that has least of its classes; of equal folds, the smallest."""
    held = np.zeros((folds, shares.shape[1]))
    fold_of = np.empty(len(shares), np.intp)
    # Jitter lets seeds differ even where no two groups weigh the same.
    for group in np.argsort(-shares.max(axis=1) * random.uniform(0.5, 1, len(shares))):
        fold_of[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold_of[group]] += shares[group]
    return fold_of
