"""Features as a matrix with named columns, from a polars table, a pandas table or an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, listing

Matrix = NDArray[np.float32]
Features = Any  # A polars or pandas table, or an array of (rows, features). Neither library is imported for it.


def feature_matrix(
    features: Features, names: Sequence[str] | None = None
) -> tuple[NDArray[np.float32], tuple[str, ...]]:
    """A new (rows, features) matrix, and its columns' names. Missing and infinite values are NaN.

    `names` picks a table's columns, whatever their order, and names an array's.

    >>> feature_matrix([[1, np.inf]], ["area", "ratio"])
    (array([[ 1., nan]], dtype=float32), ('area', 'ratio'))
    """
    if hasattr(features, "columns"):
        matrix, names = _from_table(features, names)
    else:
        matrix = np.array(features, dtype=np.float32)
        if matrix.ndim != 2:
            raise InputError(f"Features must be a table or an array of (rows, features), not of shape {matrix.shape}.")
        names = [f"feature_{index + 1}" for index in range(matrix.shape[1])] if names is None else names
        if len(names) != matrix.shape[1]:
            raise InputError(
                f"The array has {matrix.shape[1]} features, but {len(names)} are needed: {listing(names)}."
            )
    matrix[np.isinf(matrix)] = np.nan
    return matrix, tuple(names)


def _from_table(table: Any, names: Sequence[str] | None) -> tuple[NDArray[np.float32], Sequence[str]]:
    columns = {str(column): column for column in table.columns}
    names = list(columns) if names is None else names
    if lacking := [name for name in names if name not in columns]:
        raise InputError(
            f"The table lacks these features: {listing(lacking)}. Measure the same channels and feature set as before."
        )
    matrix = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        try:
            matrix[:, index] = table[columns[name]].to_numpy()
        except (TypeError, ValueError):
            raise InputError(f"The column '{name}' holds something other than numbers. Leave it out.") from None
    return matrix, names
