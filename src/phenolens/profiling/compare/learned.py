"""How far apart two groups are, by how well a classifier tells them apart."""

from itertools import combinations

import numpy as np
import polars as pl

from phenolens.learning.folds import make_folds
from phenolens.profiling.compare.metrics import Matrix
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.compare.similarity import square_table


def classifier_distance(table: Source, by: Columns, *, hold_out: Columns = (), seed: int = 0) -> pl.DataFrame:
    """For each two groups of cells or wells, the balanced accuracy of a linear SVM out of fold (Loo et al. 2007).

    It is 0.5 for groups that cannot be told apart and 1 for distinct ones, and missing where a fold lacks a group.
    Folds keep the rows of a `hold_out` value together: for cells, name the plate and the well.
    """
    rows = Rows.of(table)
    groups = rows.codes(by)
    units = rows.codes(hold_out, blank_is_value=True) if hold_out else np.arange(len(groups))
    accuracy = np.full((groups.max() + 1,) * 2, np.nan)
    complete = members(np.where(np.isfinite(rows.values).all(axis=1), groups, -1))
    for first, second in combinations(complete, 2):
        both = np.concatenate([complete[first], complete[second]])
        if min(len(np.unique(units[complete[each]])) for each in (first, second)) > 1:
            folds = make_folds(groups[both], groups=units[both], seed=seed).of_row
            found = _accuracy(rows.values[both], groups[both] == second, folds, seed)
            accuracy[first, second] = accuracy[second, first] = found
    np.fill_diagonal(accuracy, 0.5)
    return square_table(rows.keys(by, groups), accuracy)


def _accuracy(values: Matrix, labels: np.ndarray, folds: np.ndarray, seed: int) -> float:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    called = np.empty_like(labels)
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(labels[~held])) < 2:
            return np.nan
        machine = LinearSVC(C=1 / values.shape[1], class_weight="balanced", dual=False, random_state=seed)
        called[held] = make_pipeline(StandardScaler(), machine).fit(values[~held], labels[~held]).predict(values[held])
    return float(called[labels].mean() + 1 - called[~labels].mean()) / 2
