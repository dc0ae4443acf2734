"""The long tables of all images, pooled into class-by-class matrices for showing."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def enrichment_matrix(tables: Mapping[str, pl.DataFrame], classes: Sequence[str]) -> Matrix:
    """Each pair's log2 ratio of observed to expected contacts: the median over images."""
    upper = _matrix(tables["enrichment"], "class", classes, "neighbour", classes, "log2_ratio")
    return np.fmax(upper, upper.T)


def distance_matrix(tables: Mapping[str, pl.DataFrame], classes: Sequence[str]) -> Matrix:
    """The median distance from a row's class to the nearest cell of a column's: the median over images."""
    return _matrix(tables["distances"], "class", classes, "neighbour", classes, "median")


def composition_matrix(tables: Mapping[str, pl.DataFrame], classes: Sequence[str]) -> tuple[list[str], Matrix]:
    """The neighbourhoods, and each class's share of them."""
    table = tables["neighbourhood_composition"]
    names = table["neighbourhood"].unique(maintain_order=True).to_list()
    return names, _matrix(table, "neighbourhood", names, "class", classes, "share")


def pooled_counts(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Cells, fraction and density of each class in each region, over all images."""
    cells = pl.col("cells")
    density = cells.filter(pl.col("area").is_not_null()).sum() / pl.col("area").sum()
    table = tables["counts"].group_by("region", "class", maintain_order=True).agg(cells.sum(), density=density)
    return table.with_columns(fraction=cells / cells.sum().over("region")).fill_nan(None)


def _matrix(
    table: pl.DataFrame, down: str, rows: Sequence[str], across: str, columns: Sequence[str], value: str
) -> Matrix:
    matrix = np.full((len(rows), len(columns)), np.nan)
    for row, column, median in table.group_by(down, across).agg(pl.col(value).median()).drop_nulls().iter_rows():
        matrix[rows.index(row), columns.index(column)] = median
    return matrix
