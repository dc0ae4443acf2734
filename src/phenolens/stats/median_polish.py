"""Taking row and column effects out of a plate. Only for a random layout, in which most wells are inactive."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.stats.robust import robust_spread

Floats = NDArray[np.float64]

_SWEEPS = 10
_ORDINARY = 3.5  # Standard deviations within which a well helps to fit the plate's effects.
_REFITS = 3


def median_polish(table: ArrayLike, counted: ArrayLike = True) -> Floats:
    """What is left of a table once the medians of rows and columns are swept out in turn (Tukey 1977).

    Missing values stay missing. The medians are of the `counted` places only. A stack of tables is polished at once.

    >>> median_polish([[1, 2, 3], [11, 12, 13], [21, 22, 99]])[2].tolist()
    [0.0, 0.0, 76.0]
    """
    residuals = np.array(table, np.float64)
    for _ in range(_SWEEPS):
        for lines, own in ((residuals, counted), (residuals.mT, np.transpose(counted))):
            # Missing values sort last. This is many times faster than `nanmedian`, and silent on an empty line.
            ordered = np.sort(np.where(own, lines, np.nan))
            counts = np.isfinite(ordered).sum(axis=-1, keepdims=True)
            lines -= (
                np.take_along_axis(ordered, (counts - 1) // 2, -1) + np.take_along_axis(ordered, counts // 2, -1)
            ) / 2
    return residuals


def b_scores(scores: ArrayLike, rows: ArrayLike, columns: ArrayLike) -> Floats:
    """Median polish's residuals over their scaled MAD (Brideau et al. 2003), for wells in these rows and columns."""
    residuals = _polished(np.asarray(scores, np.float64), _numbered(rows), _numbered(columns))
    return residuals / (robust_spread(residuals) or np.nan)


class Deviations(NamedTuple):
    values: Floats
    """In units of `noise`."""
    noise: float


def plate_deviations(scores: ArrayLike, rows: ArrayLike, columns: ArrayLike, edge: ArrayLike) -> Deviations:
    """Each well's distance from what the other ordinary wells predict for its place. All scores must be finite.

    B-scores make poor test statistics: a well helps to set its own medians, so many are exactly 0 and the rest look
    heavy-tailed. Here the polish only says which wells are ordinary. Least squares then fits those with rows, columns,
    their linear interaction and `edge`, a well's nearness to the rim. Normal noise gives Student's t.
    """
    values, row, column = np.asarray(scores, np.float64), _numbered(rows), _numbered(columns)
    twist = (row - row.mean()) * (column - column.mean()) / len(values)
    design = np.column_stack([np.eye(row.max() + 1)[row], np.eye(column.max() + 1)[column], twist, edge])
    residuals = _polished(values, row, column)
    # The polish's many zeros would make the MAD too small.
    ordinary = np.abs(residuals) <= _ORDINARY * np.quantile(np.abs(residuals), 0.68)
    for _ in range(_REFITS):
        found = _studentised(values - np.median(values), design, ordinary)
        ordinary = np.abs(np.nan_to_num(found.values)) <= _ORDINARY
    return found


def _studentised(values: Floats, design: Floats, fitted: NDArray[np.bool_]) -> Deviations:
    """No well counts towards its own prediction or its own noise."""
    # The slight ridge gives a line with no ordinary well a huge variance, and so deviations near 0.
    inverse = np.linalg.inv(design[fitted].T @ design[fitted] + 1e-6 * np.eye(design.shape[1]))
    residuals = values - design @ (inverse @ (design[fitted].T @ values[fitted]))
    leverage = ((design @ inverse) * design).sum(axis=1)
    scaled = residuals / np.sqrt(np.where(fitted, np.maximum(1 - leverage, 1e-4), 1 + leverage))
    squares, freedom = float((residuals[fitted] ** 2).sum()), float((1 - leverage[fitted]).sum())
    if freedom < 3 or squares <= 1e-9 * (values**2).sum():
        return Deviations(np.full(len(values), np.nan), np.nan)
    variance = np.where(fitted, np.maximum(squares - scaled**2, 1e-9 * squares) / (freedom - 1), squares / freedom)
    return Deviations(scaled / np.sqrt(variance), (squares / freedom) ** 0.5)


def _polished(values: Floats, row: NDArray[np.intp], column: NDArray[np.intp]) -> Floats:
    table = np.full((row.max() + 1, column.max() + 1), np.nan)
    table[row, column] = values
    return median_polish(table)[row, column]


def _numbered(lines: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(lines), return_inverse=True)[1]
