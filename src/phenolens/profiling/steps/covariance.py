"""Covariances of many features from few rows: their principal axes, shrinkage and whitening."""

from typing import NamedTuple

import numpy as np

from phenolens.profiling.steps.grouped import grouped, varies
from phenolens.profiling.steps.step import State
from phenolens.profiling.table import Floats

_WELL_CONDITIONED = 1e-7  # The least eigenvalue, over the greatest, at which a Gram matrix still gives nine digits.


class Axes(NamedTuple):
    lengths: Floats
    """The singular values above 0, from the greatest down."""
    directions: Floats
    """(axes, features), each with its greatest loading positive."""


def standardising(values: Floats, *, scaled: bool = True) -> State:
    """Each feature's `centre` and `spread` (the population SD, or 1), and `reasons` to drop those with no spread."""
    rows = grouped(values)
    centre, spread = rows.mean()[:, 0], rows.sd(0)[:, 0]
    kept = varies(spread, centre)
    reasons = np.where(kept, "", np.where(np.isnan(centre), "has no value", "is constant"))
    reasons = np.where(kept, "", np.char.add(reasons, " in the rows that the step is fitted on"))
    return {"centre": centre[kept], "spread": spread[kept] if scaled else np.ones(kept.sum()), "reasons": reasons}


def standardised(values: Floats, state: State) -> Floats:
    """A new matrix of the features that `standardising` kept, which may have been dropped from `values` already."""
    kept = values if values.shape[1] == len(state["centre"]) else values.T[state["reasons"] == ""].T
    centred: Floats = kept - state["centre"]
    centred /= state["spread"]
    return centred


def principal_axes(centred: Floats, *, exact: bool = False) -> Axes:
    """From the smaller Gram matrix, which is several times faster than an SVD but loses the very shortest axes.

    If `exact`, the SVD is used where there are such.
    """
    rows, width = centred.shape
    most = min(rows - 1, width)
    squares, vectors = np.linalg.eigh(centred.T @ centred if rows > width else centred @ centred.T)
    squares, vectors = squares[::-1][:most], vectors.T[::-1][:most]
    if exact and squares[-1] < _WELL_CONDITIONED * squares[0]:
        _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
        rank = min(most, int((lengths > lengths[0] * max(rows, width) * np.finfo(float).eps).sum()))
        lengths, directions = lengths[:rank], directions[:rank]
    else:
        lengths = np.sqrt(squares[squares > 1e-12 * squares[0]])
        directions = np.ascontiguousarray(vectors[: len(lengths)])
        directions = directions if rows > width else directions @ centred / lengths[:, None]
    return Axes(lengths, signed(directions))


def signed(directions: Floats) -> Floats:
    """Rows turned so that their greatest loading is positive, as the sign of an eigenvector is arbitrary."""
    greatest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return np.asarray(directions * np.sign(greatest))


def best_shrinkage(centred: Floats, axes: Axes) -> float:
    """How far to move a covariance towards a multiple of the identity, from 0 to 1.

    The greater of Ledoit and Wolf's estimate (2004), which allows for heavy tails, and the oracle approximation of Chen
    et al. (2010), which holds up better with very few rows.
    """
    rows, width = centred.shape
    variances = axes.lengths**2 / rows
    trace, squares = variances.sum(), (variances**2).sum()
    distance = squares - trace**2 / width
    if distance <= 0:
        return 1.0
    ledoit_wolf = ((np.einsum("ij,ij->i", centred, centred) ** 2).mean() - squares) / rows
    return float(min(1, max(ledoit_wolf, (squares + trace**2) / (rows + 1)) / distance))


def shrunk_gains(centred: Floats, axes: Axes, shrinkage: float | None = None) -> tuple[Floats, float]:
    """What whitening multiplies each axis by, and what it multiplies all other directions by."""
    shrinkage = best_shrinkage(centred, axes) if shrinkage is None else shrinkage
    variances = axes.lengths**2 / (len(centred) - 1)
    floor = shrinkage * variances.sum() / centred.shape[1]
    return 1 / np.sqrt((1 - shrinkage) * variances + floor), float(1 / np.sqrt(floor))


def whitened(rows: Floats, directions: Floats, gains: Floats, rest: float) -> Floats:
    """ZCA. With few axes, going through them is far cheaper than forming the square matrix."""
    stretched = directions.T * (gains - rest)
    if 2 * len(directions) * len(rows) > rows.shape[1] * (len(directions) + len(rows)):
        columns = (stretched @ directions) @ rows.T
    else:
        columns = stretched @ (directions @ rows.T)
    for column, own in zip(columns, rows.T, strict=True):
        column += rest * own
    return np.asarray(columns.T)
