"""Profiles against each other: all pairs, or each one's nearest."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from phenolens.columns import unique_names
from phenolens.profiling.compare.metrics import Matrix, Metric, find_metric, pairwise, whitened
from phenolens.profiling.compare.rows import Columns, Rows, Source
from phenolens.profiling.table import Mask

_PAIRS_AT_ONCE = 2**22


def similarity_matrix(table: Source, names: Columns, *, metric: str | Metric = "cosine") -> pl.DataFrame:
    """The `names` columns, then a column for each row: a similarity, or for the three distances a distance.

    >>> similarity_matrix(pl.DataFrame({"Metadata_drug": ["a", "b"], "f": [0, 3], "g": [0, 4]}), "drug",
    ...                   metric="manhattan").rows()
    [('a', 0.0, 7.0), ('b', 7.0, 0.0)]
    """
    rows, measure = Rows.of(table), find_metric(metric)
    matrix = pairwise(rows.values, measure)
    if measure.is_distance:
        np.fill_diagonal(matrix, matrix.diagonal() * 0)
    return square_table(rows.metadata.select(rows.find(names)), np.abs(matrix) if measure.is_distance else matrix)


def square_table(keys: pl.DataFrame, matrix: Matrix) -> pl.DataFrame:
    titles = keys.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series().to_list()
    names = unique_names([*keys.columns, *titles])[keys.width :]
    return keys.with_columns(pl.DataFrame(matrix, schema=list(names), orient="row").fill_nan(None))


def mahalanobis_from_controls(table: Source, controls: str | ArrayLike) -> pl.DataFrame:
    """The metadata, with each row's `distance` from the controls' mean in units of their shrunk covariance."""
    rows = Rows.of(table)
    distance = np.linalg.norm(whitened(rows.values, rows.values[rows.mask(controls)]), axis=1)
    return rows.metadata.with_columns(distance=pl.Series(distance).fill_nan(None))


def nearest_neighbours(
    table: Source, *, diffby: Columns = (), sameby: Columns = (), metric: str | Metric = "cosine"
) -> pl.DataFrame:
    """The metadata, with `neighbour`, the number of the most similar other row, and their `similarity`.

    A neighbour differs in all of `diffby` and agrees in all of `sameby`. Of equals, the first row is taken.
    """
    rows = Rows.of(table)
    apart = [rows.codes(name, blank_is_value=True)[:, None] for name in rows.find(diffby)]
    found, similarity = nearest(rows.values, rows.codes(sameby, blank_is_value=True), apart, find_metric(metric))
    neighbours = pl.Series(found).replace(-1, None)
    return rows.metadata.with_columns(neighbour=neighbours, similarity=pl.Series(similarity).fill_nan(None))


def nearest(
    values: Matrix,
    contexts: NDArray[np.intp],
    apart: list[NDArray[np.intp]],
    metric: Metric,
    eligible: Mask | None = None,
) -> tuple[NDArray[np.intp], Matrix]:
    """Each row's nearest of its own context, or -1. Each of `apart` has a row of codes for each, padded with -1.

    Rows that have a code in common are no neighbours, and only rows that are `eligible` can be one.
    """
    prepared, count = metric.prepare(values), len(values)
    found, best = np.full(count, -1), np.full(count, np.nan)
    step = max(_PAIRS_AT_ONCE // max(count, 1), 1)
    for start in range(0, count, step):
        own = np.arange(start, min(start + step, count))
        similarity = metric.between(prepared[own], prepared)
        barred = np.isnan(similarity) | (contexts[own, None] != contexts)
        if eligible is not None:
            barred |= ~eligible
        barred[own - start, own] = True
        for codes in apart:
            held = np.zeros((len(own), codes.max() + 2), np.bool_)
            np.put_along_axis(held, codes[own] + 1, True, axis=1)
            held[:, 0] = False
            for column in codes.T:
                barred |= held[:, column + 1]
        similarity[barred] = -np.inf
        some = ~barred.all(axis=1)
        found[own[some]], best[own[some]] = similarity.argmax(axis=1)[some], similarity.max(axis=1)[some]
    return found, best
