"""How rows of the cell table become a classifier's inputs."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import LABEL, X, Y, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.learning.leaks import leak_in_name, leaks_in_values
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.settings import Training, names_in
from phenolens.phenotyping.snapshot import Snapshot

Matrix = NDArray[np.float32]

_VALUES_AT_ONCE = 2**24


def candidate_features(now: Snapshot, settings: Training, taken: Sequence[str]) -> tuple[list[str], list[Problem]]:
    """The features that were asked for or that their names allow, and the others. `taken` hold labels and groups."""
    names = now.cells.features
    reasons = dict.fromkeys(_matching(now, names_in(settings.without)), "was left out on request")
    if settings.using is None:
        channels = set(now.cells.channel_features.values())
        reasons |= {name: reason for name in names if name not in channels and (reason := leak_in_name(name))}
    else:
        names = _matching(now, names_in(settings.using))
    reasons |= dict.fromkeys(taken, "holds the labels or the groups")
    left_out = [Problem(name, reasons[name]) for name in names if name in reasons]
    if len(left_out) == len(names):
        raise InputError(f"No feature is left to learn from ({listing(left_out) or 'none is named'}). Give --using.")
    return [name for name in names if name not in reasons], left_out


def useless_features(now: Snapshot, examples: Examples, matrix: Matrix, *, leaks: bool) -> dict[int, str]:
    """By column of the examples' matrix, why it should not be learned from."""
    reasons = {}
    if leaks:
        own = {bare(name): now.values(name)[examples.rows] for name in (X, Y, LABEL) if name in now.cells.schema}
        reasons = leaks_in_values(matrix, examples.codes, own)
    for column in np.flatnonzero(~(np.fmin.reduce(matrix) < np.fmax.reduce(matrix))).tolist():
        reasons[column] = "is missing in every labelled cell" if np.isnan(matrix[:, column]).all() else "does not vary"
    return reasons


def require_features(now: Snapshot, names: Sequence[str]) -> None:
    if lacking := [name for name in names if name not in now.cells.schema or not now.cells.schema[name].is_numeric()]:
        used = set(names)
        unused = [name for name in now.cells.features if name not in used and not leak_in_name(name)]
        raise InputError(
            f"The model needs {counted(len(lacking), 'feature')} that {now.cells.study.folder} lacks: "
            f"{listing(lacking, 20)}. {f'It has instead: {listing(unused, 20)}. ' if unused else ''}"
            "Name the channels and measure as in training, or train a model --using what both studies have."
        )


def read_matrix(now: Snapshot, rows: Rows, names: Sequence[str]) -> Matrix:
    return np.concatenate([read_run(now, run, names) for run in runs(now, rows, len(names))])


def runs(now: Snapshot, rows: Rows, features: int) -> list[Rows]:
    """Ascending rows in parts whose stretch of the table holds a bounded number of values."""
    step = max(_VALUES_AT_ONCE // max(features, 256), 1)
    return [run for run in np.split(rows, np.searchsorted(rows, np.arange(step, len(now.cells), step))) if len(run)]


def read_run(now: Snapshot, rows: Rows, names: Sequence[str]) -> Matrix:
    """(rows, features) with people's corrections, straight from the study's files. Infinite values are missing."""
    matrix = np.concatenate(list(_pieces(now, rows, names)))
    for column, name in enumerate(names):
        for row, value in now.corrections.get(name, {}).items():
            matrix[rows == row, column] = value
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def _pieces(now: Snapshot, rows: Rows, names: Sequence[str]) -> Iterator[Matrix]:
    for image, span in now.cells.images.items():
        if span.start <= rows[-1] and span.stop > rows[0]:
            own = rows[slice(*np.searchsorted(rows, [span.start, span.stop]))] - span.start
            if len(own):
                block = now.cells.block(image, names, slice(int(own[0]), int(own[-1]) + 1))[list(names)]
                yield block[own - own[0]].cast(pl.Float32).to_numpy(order="c")


def _matching(now: Snapshot, patterns: Sequence[str]) -> list[str]:
    found, names = [], now.cells.features
    for pattern in patterns:
        if "*" not in pattern or pattern in names:
            found.append(find_feature(now, pattern))
            continue
        wanted = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        if not (matches := list(filter(wanted.fullmatch, names))):
            raise InputError(f"No feature matches '{pattern}'. There are: {listing(names, 30)}.")
        found += matches
    return list(dict.fromkeys(found))
