"""From features as arrays to the cell table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import BORDER, LABEL, X, Y
from phenolens.features.ellipse import centroids
from phenolens.features.objects import Columns
from phenolens.imaging.runs import Runs
from phenolens.imaging.tiling import Box

if TYPE_CHECKING:
    import polars as pl


class Block(NamedTuple):
    """Features of some cells: `values` has a row for each of `names` and a column for each of `labels`."""

    labels: NDArray[np.uint32]
    names: Sequence[str]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, compartment: str, labels: NDArray[np.uint32], columns: Columns) -> "Block":
        return cls(labels, [f"{compartment}_{name}" for name in columns], np.array([*columns.values()], np.float64))

    @classmethod
    def joined(cls, labels: NDArray[np.uint32], blocks: Sequence["Block"]) -> "Block":
        names = [name for block in blocks for name in block.names]
        return cls(labels, names, np.concatenate([block.aligned(labels) for block in blocks]))

    def aligned(self, labels: NDArray[np.uint32]) -> NDArray[np.float64]:
        """The values for `labels`, which ascend and include this block's. The gaps are NaN."""
        if len(labels) == len(self.labels):
            return self.values
        values = np.full((len(self.names), len(labels)), np.nan)
        values[:, np.searchsorted(labels, self.labels)] = self.values
        return values


def all_labels(*compartments: Runs | None) -> NDArray[np.uint32]:
    """The labels that are in any of the compartments, ascending."""
    labels = np.sort(np.concatenate([runs.labels for runs in compartments if runs is not None]))
    return labels[np.diff(labels, prepend=0) > 0]


def cell_table(cells: Runs | None, nuclei: Runs | None, bounds: Box, *blocks: Block) -> "pl.DataFrame":
    """A row for each label in either mask: its identifying columns, then its features, null if not finite."""
    import polars as pl

    labels = all_labels(cells, nuclei)
    x, y, border = np.empty(len(labels)), np.empty(len(labels)), np.zeros(len(labels), bool)
    for runs in (nuclei, cells):
        if runs is not None:
            rows = np.searchsorted(labels, runs.labels)
            x[rows], y[rows] = centroids(runs)
            border[rows] |= (runs.boxes == bounds).any(axis=1)
    columns = [pl.Series(LABEL, labels), pl.Series(X, x), pl.Series(Y, y), pl.Series(BORDER, border)]
    return pl.DataFrame(columns + [column for block in blocks for column in columns_of(block, labels)])


def columns_of(block: Block, labels: NDArray[np.uint32]) -> list["pl.Series"]:
    """A column for each feature, with a row for each of the labels; null if not finite."""
    import polars as pl

    values = block.aligned(labels).ravel()
    values[np.isinf(values)] = np.nan
    # Slices of one long column take a third of the time of thousands of new ones, all of it with the GIL.
    long = pl.Series(values, nan_to_null=True)
    return [long.slice(row * len(labels), len(labels)).alias(name) for row, name in enumerate(block.names)]
