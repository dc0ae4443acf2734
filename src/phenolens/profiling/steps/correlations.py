"""Correlations between columns, each pair over the rows that both have. A pair that has no spread there is NaN."""

from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.steps.grouped import varies
from phenolens.profiling.table import Floats, Indices, group_rows
from phenolens.stats.ranks import ranks

Correlation = Literal["pearson", "spearman", "kendall"]


def correlations(values: Floats, method: Correlation = "pearson") -> Floats:
    """Of a matrix of (rows, columns). Ties get their mean rank, and Kendall's is tau-b.

    >>> correlations(np.array([[1, 1], [2, 4], [3, 9], [4, np.nan]]), "spearman").round(6).tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    return {"pearson": pearson, "spearman": _spearman, "kendall": _kendall}[method](values)


def unit_columns(values: Floats, dtype: type[np.floating] = np.float64) -> NDArray[Any]:
    """(columns, rows): centred, of length 1, and NaN where a value is missing. A constant column is 0."""
    units = np.empty(values.shape[::-1], dtype)
    width = max(1, 2**16 // len(values))
    for start in range(0, len(units), width):
        some = values.T[start : start + width]
        means = some.mean(axis=1, keepdims=True)
        if np.isnan(means).any():
            known = ~np.isnan(some)
            means = np.where(known, some, 0).sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
            centred = some - means
            lengths = np.linalg.norm(np.where(known, centred, 0), axis=1, keepdims=True)
        else:
            centred = some - means
            lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None]
        np.multiply(centred, 1 / np.where(varies(lengths, means), lengths, np.inf), out=units[start : start + width])
    return units


def pearson(values: Floats, dtype: type[np.floating] = np.float64, of: Indices | None = None) -> NDArray[Any]:
    """With `of`, only those columns against all."""
    units = unit_columns(values, dtype)
    gaps = np.isnan(units)
    chosen = slice(None) if of is None else of
    if not gaps.any():
        products = units[chosen] @ units.T
        flat = np.asarray(~units.any(axis=1))
        products[flat[chosen]], products[:, flat] = np.nan, np.nan
        return np.asarray(products)
    from scipy.sparse import csr_array

    # Sums over the rows that a pair shares are those over all rows, less a sparse product for the gaps.
    units[gaps] = 0
    holes, rows = csr_array(gaps, dtype=dtype), np.ascontiguousarray(units.T)
    sums, squares = -(holes @ rows), 1 - holes @ (rows * rows)
    lacking = gaps.sum(axis=1).astype(dtype)
    shared = len(values) - lacking[chosen, None] - lacking + holes[chosen] @ np.ascontiguousarray(gaps.T, dtype)
    squares[:, ~units.any(axis=1)] = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        other, own = sums[chosen], sums.T[chosen]
        spreads = squares[chosen] - other**2 / shared, squares.T[chosen] - own**2 / shared
        found = (units[chosen] @ units.T - own * other / shared) / np.sqrt(spreads[0] * spreads[1])
    found[~(np.minimum(*spreads) > 100 * np.finfo(dtype).eps)] = np.nan
    return np.asarray(found)


def _spearman(values: Floats) -> Floats:
    """Ranks depend on the rows that a pair shares, so columns with the same gaps are ranked together."""
    _, codes = np.unique(np.packbits(np.isnan(values.T), axis=1), axis=0, return_inverse=True)
    found = np.full((values.shape[1],) * 2, np.nan)
    for first, second in combinations_with_replacement(group_rows(codes.ravel()), 2):
        both = np.union1d(first, second)
        shared = values[~np.isnan(values[:, [first[0], second[0]]]).any(axis=1)][:, both]
        if len(shared) > 1:
            own = pearson(ranks(shared.T).T)[np.ix_(np.isin(both, first), np.isin(both, second))]
            found[np.ix_(first, second)], found[np.ix_(second, first)] = own, own.T
    return found


def _kendall(values: Floats) -> Floats:
    agreeing, untied = np.zeros((2, values.shape[1], values.shape[1]))
    for row in range(1, len(values)):
        signs = np.sign(values[:row] - values[row])
        known, signs = ~np.isnan(signs), np.nan_to_num(signs)
        agreeing += signs.T @ signs
        untied += np.abs(signs.T) @ known
    with np.errstate(invalid="ignore"):
        return np.asarray(agreeing / np.sqrt(untied * untied.T))
