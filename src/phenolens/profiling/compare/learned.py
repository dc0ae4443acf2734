"""Similarities that are learned: from telling two groups apart, or from groups that are known to belong together."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from phenolens.errors import InputError, listing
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


@dataclass(frozen=True)
class FeatureWeights:
    weights: dict[str, float]

    def apply(self, table: Source) -> pl.DataFrame:
        """The table with each feature times its weight, for any metric."""
        rows = Rows.of(table)
        if lacking := [name for name in self.weights if name not in rows.features]:
            raise InputError(f"The table lacks {listing(lacking)}. Give it the features that the weights are of.")
        place = {name: column for column, name in enumerate(rows.features)}
        values = rows.values[:, [place[name] for name in self.weights]] * list(self.weights.values())
        return Rows(rows.metadata, values, list(self.weights)).frame()


def learn_weights(table: Source, known: Columns) -> FeatureWeights:
    """Weights under which the rows of each `known` group are alike. Judge them on other groups than these.

    A feature's weight is the share of its variance that lies between the groups (the intraclass correlation, at least
    0), over its spread within them. Rows with no group, or alone in theirs, teach nothing.
    """
    rows = Rows.of(table)
    groups = members(np.where(np.isfinite(rows.values).all(axis=1), rows.codes(known), -1))
    parts = [rows.values[own] for own in groups.values() if len(own) > 1]
    if len(parts) < 2:
        raise InputError(f"Weights need two groups of {listing(rows.find(known))} with two complete profiles each.")
    sizes, means = np.array([len(part) for part in parts]), np.array([part.mean(axis=0) for part in parts])
    inside = sum(part.var(axis=0) * len(part) for part in parts) / (sizes - 1).sum()
    between = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / (len(parts) - 1)
    usual_size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(parts) - 1)
    signal = np.maximum(between - inside, 0) / usual_size
    total = np.where(signal > 0, signal + inside, 1)
    # A feature that is constant within groups would otherwise be the only one to count.
    weights = signal / total / np.sqrt(np.maximum(inside, 0.01 * total))
    return FeatureWeights(dict(zip(rows.features, weights.tolist(), strict=True)))
