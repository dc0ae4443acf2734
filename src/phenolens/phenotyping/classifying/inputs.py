"""How rows of the cell table become a classifier's inputs."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from phenolens.columns import LABEL, X, Y, bare, features_like, names_in
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.learning.leaks import leak_in_name, leaks_in_values
from phenolens.learning.matrix import Matrix
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.edited_cells import EditedCells
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.snapshot import Snapshot

Block = list[tuple[EditedCells, Rows]]
"""Some images, each with ascending places among its cells. A task can carry it."""

_VALUES_AT_ONCE = 2**24


def candidate_features(now: Snapshot, settings: Training, taken: Sequence[str]) -> tuple[list[str], list[Problem]]:
    """The features that were asked for or that their names allow, and the others. `taken` hold labels and groups."""
    if not (names := now.cells.features):
        raise InputError(f"{now.cells.study.folder} has no features. Add a table that has some, or give --model cnn.")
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
        if examples.name in now.cells.categories and now.class_edits(examples.name):
            unmerged = Labelling.of_column(now.cells.column(examples.name)).codes[examples.rows]
            reasons |= leaks_in_values(matrix, unmerged.astype(np.intp), {})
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
    """(rows, features) of ascending rows, as `read_block` gives them."""
    return np.concatenate([read_block(block, names) for block in blocks(now, rows, len(names))])


def blocks(now: Snapshot, rows: Rows, features: int) -> list[Block]:
    """Ascending rows in parts whose stretch of the table holds a bounded number of values."""
    step = max(_VALUES_AT_ONCE // max(features, 256), 1)
    parts: dict[int, Block] = {}
    for image, own in now.cells.by_image(rows).items():
        cells = EditedCells.of(now, image)
        for piece in np.split(own, np.flatnonzero(np.diff(own // step)) + 1):
            parts.setdefault(piece[0] // step, []).append((cells, piece - cells.first_row))
    return list(parts.values())


def read_block(block: Block, names: Sequence[str]) -> Matrix:
    """(rows, features) with people's corrections, straight from the study's files. Infinite values are missing."""
    pieces = []
    for cells, places in block:
        table, _ = cells.read_all(names, slice(int(places[0]), int(places[-1]) + 1))
        pieces.append(table[places - places[0]].cast(pl.Float32).to_numpy(order="c"))
    matrix = np.concatenate(pieces)
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def _matching(now: Snapshot, patterns: Sequence[str]) -> list[str]:
    return features_like(patterns, now.cells.features, partial(find_feature, now))
