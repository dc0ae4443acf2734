"""Predicting a mechanism, or the outcome of another assay, from profiles. Whole compounds are held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens.columns import PREFIX, bare, find_name
from phenolens.errors import InputError
from phenolens.learning import Assessment, Validation, cross_validate, make_folds, train_classifier
from phenolens.learning.assessment import Estimate
from phenolens.learning.classifier import Scaling
from phenolens.learning.matrix import Matrix
from phenolens.profiling.interpret.drawing import dot_size, shortened
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, ProfilesLike, group_rows
from phenolens.report.class_plots import matrix_map
from phenolens.report.figures import BLUE, FAINT, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KNOWN, PREDICTED, PROBABILITY, SCORED = "known", "predicted", "probability", "scored"
_FEWEST_COMPOUNDS = 4
_RESAMPLES = 500
MOST_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Prediction:
    target: str
    table: pl.DataFrame
    """Each row's metadata, what is `known` and what is `predicted`; for classes, its `probability`.

    A known row is predicted by a model that never saw its compound, and the others by one that saw all known rows.
    `scored` marks the rows that `scores` are of: a class with one compound cannot be tested.
    """
    scores: dict[str, Estimate]
    """`accuracy`, `balanced_accuracy` and `macro_f1`, or `r_squared` and `spearman`. Intervals are over compounds."""

    def plot(self) -> "Figure":
        scored, title = self.table.filter(SCORED), f"{bare(self.target)}, with compounds held out"
        if PROBABILITY not in scored.columns:
            return _scatter(scored[KNOWN].to_numpy(), scored[PREDICTED].to_numpy(), bare(self.target), title)
        return confusion_plot(scored[KNOWN], scored[PREDICTED], title)


def confusion_plot(known: pl.Series, called: pl.Series, title: str) -> "Figure":
    """The commonest known classes against their calls. Calls of any other class share the last column."""
    counts = known.alias(KNOWN).value_counts().sort("count", KNOWN, descending=[True, False])
    classes = sorted(counts[KNOWN][:MOST_CLASSES])
    places, confusion = {name: place for place, name in enumerate(classes)}, np.zeros((len(classes), len(classes) + 1))
    for truth, call in zip(known, called, strict=True):
        if truth in places:
            confusion[places[truth], places.get(call, -1)] += 1
    confusion = confusion if confusion[:, -1].any() else confusion[:, :-1]
    names = [shortened(str(name), 28) for name in classes]
    return matrix_map(
        confusion / confusion.sum(axis=1, keepdims=True),
        names,
        [*names, "another"][: confusion.shape[1]],
        label="Share of the row",
        title=title if len(classes) == counts.height else f"{title}: {len(classes)} of {counts.height} classes",
        x_label="Called",
        y_label="Known",
        counts=confusion.astype(int).tolist(),
    )


def _ridge(seed: int) -> Any:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(0, 5, 11))


def _forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(max_features="sqrt", random_state=seed)


REGRESSORS: dict[str, Callable[[int], Any]] = {"ridge": _ridge, "forest": _forest}


def predict(
    table: ProfilesLike,
    target: str,
    compound: str,
    *,
    numbers: bool | None = None,
    model: str | None = None,
    folds: int = 10,
    seed: int = 0,
) -> Prediction:
    """Learn the column `target` from the rows that have it, and predict it for all.

    It is taken as `numbers` if it holds more than two different ones and no text, and otherwise as classes. `model`
    is one of `learning.CLASSIFIERS` (by default logistic), or of `REGRESSORS` (by default ridge).
    """
    profiles = Profiles.of(table, metadata=() if isinstance(table, Profiles) else [target, compound])
    column = profiles.column(target)
    texts = column.cast(pl.String).str.strip_chars().replace(["", "NaN", "nan", "NA", "N/A"], None)
    known, parsed = texts.is_not_null().to_numpy(), texts.cast(pl.Float64, strict=False)
    compounds = profiles.groups([compound])[1]
    if (count := len(np.unique(compounds[known]))) < _FEWEST_COMPOUNDS:
        raise InputError(f"{bare(column.name)} is known for {count} compounds. To learn it takes {_FEWEST_COMPOUNDS}.")
    odd = texts.filter(texts.is_not_null() & ~parsed.is_finite().fill_null(False))
    if len(odd) and (numbers or (numbers is None and parsed.drop_nulls().n_unique() > 2 * odd.n_unique())):
        raise InputError(f"{bare(column.name)} holds numbers, but also '{odd[0]}'. Make that a number, or a blank.")
    if numbers is None:
        numbers = not len(odd) and parsed.drop_nulls().n_unique() > 2
    task = _Task(profiles.values.astype(np.float32), known, compounds, folds, seed)
    if numbers:
        kind = REGRESSORS[find_name(model or "ridge", list(REGRESSORS), kind="model of numbers", where="Phenolens")]
        columns, scores = task.regress(parsed.to_numpy(), kind)
    else:
        columns, scores = task.classify(texts.to_numpy(), model or "logistic", column.name.removeprefix(PREFIX))
    found = profiles.metadata.with_columns((parsed if numbers else texts).alias(KNOWN), *pl.DataFrame(columns))
    return Prediction(column.name, found, scores)


@dataclass(frozen=True)
class _Task:
    matrix: Matrix
    known: Mask
    compounds: Indices
    folds: int
    seed: int

    def classify(self, labels: Any, kind: str, target: str) -> tuple[dict[str, Any], dict[str, Estimate]]:
        seen, groups, labels = self.matrix[self.known], self.compounds[self.known], labels[self.known]
        pairs = pl.DataFrame({"label": labels.astype(str), "group": groups})
        testable = pairs.select(pl.col("group").n_unique().over("label") > 1).to_series().to_numpy()
        if not testable.any():
            raise InputError(f"No two compounds share a value of {target}, so no prediction of it can be tested.")
        held = cross_validate(seen, labels, groups=groups, kind=kind, folds=self.folds, seed=self.seed)
        probabilities = np.empty((len(self.matrix), len(held.classes)), np.float32)
        probabilities[self.known] = held.probabilities
        if not self.known.all():
            final = train_classifier(seen, labels, kind=kind, seed=self.seed)
            probabilities[~self.known] = final.probabilities(self.matrix[~self.known])
        folds = replace(held.folds, of_row=held.folds.of_row[testable], units=held.folds.units[testable])
        tested = Assessment([Validation(held.classes, held.truth[testable], held.probabilities[testable], folds)])
        scored = self.known.copy()
        scored[self.known] = testable
        called = np.take(held.classes, probabilities.argmax(axis=1))
        columns = {PREDICTED: called, PROBABILITY: probabilities.max(axis=1), SCORED: scored}
        return columns, {name: tested.score(name) for name in ("accuracy", "balanced_accuracy", "macro_f1")}

    def regress(self, values: Floats, kind: Callable[[int], Any]) -> tuple[dict[str, Any], dict[str, Estimate]]:
        truth, groups = values[self.known], self.compounds[self.known]
        # Folds are dealt by class, and these two give each fold both high and low values.
        dealt = make_folds(truth > truth.mean(), groups=groups, folds=self.folds, seed=self.seed)
        fold_of, predicted = np.full(len(values), -1), np.empty(len(values))
        fold_of[self.known] = dealt.of_row
        for fold in np.unique(fold_of):
            held, seen = fold_of == fold, self.known & (fold_of != fold)
            scaling = Scaling.fit(self.matrix[seen])
            fitted = kind(self.seed).fit(np.arcsinh(scaling.apply(self.matrix[seen])), values[seen])
            predicted[held] = fitted.predict(np.arcsinh(scaling.apply(self.matrix[held])))
        scores = _agreement(truth, predicted[self.known], group_rows(dealt.units), self.seed)
        return {PREDICTED: predicted, SCORED: self.known}, scores


def _agreement(truth: Floats, predicted: Floats, compounds: list[Indices], seed: int) -> dict[str, Estimate]:
    """With percentile intervals from resampled compounds."""
    from scipy.stats import rankdata

    def scores(rows: Indices) -> tuple[float, float]:
        x, y = truth[rows], predicted[rows]
        if not np.ptp(x) or not np.ptp(y):
            return np.nan, np.nan
        return float(1 - np.mean((x - y) ** 2) / x.var()), float(np.corrcoef(rankdata(x), rankdata(y))[0, 1])

    draws = np.random.default_rng(seed).integers(len(compounds), size=(_RESAMPLES, len(compounds)))
    again = [scores(np.concatenate([compounds[each] for each in drawn])) for drawn in draws]
    lows, highs = np.nanquantile(again, [0.025, 0.975], axis=0).tolist()
    found = zip(("r_squared", "spearman"), scores(np.arange(len(truth))), lows, highs, strict=True)
    return {name: Estimate(value, low, high) for name, value, low, high in found}


def _scatter(known: Floats, predicted: Floats, name: str, title: str) -> "Figure":
    figure, axes = new_figure(title=title, x_label=f"Known {name}", y_label=f"Predicted {name}")
    axes.axline((known[0], known[0]), slope=1, color=FAINT, label="Equal")
    axes.scatter(known, predicted, s=dot_size(len(known)), color=BLUE, linewidths=0, alpha=0.8)
    axes.legend(frameon=False, fontsize=8)
    return figure
