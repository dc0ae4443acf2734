"""Predicting a mechanism, or the outcome of another assay, from profiles. Whole compounds are held out."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens.columns import PREFIX, bare, find_name
from phenolens.errors import InputError, counted
from phenolens.learning import Assessment, Validation, make_folds
from phenolens.learning.assessment import Estimate
from phenolens.learning.classifier import Scaling, encode_labels
from phenolens.learning.folds import Folds
from phenolens.learning.matrix import Matrix
from phenolens.learning.regressors import REGRESSORS
from phenolens.learning.scores import SCORE_TITLES as CLASS_SCORES
from phenolens.learning.validation import matrix_hold_out
from phenolens.profiling.compare.metrics import pairwise
from phenolens.profiling.interpret.drawing import Plotted
from phenolens.profiling.interpret.prediction_plots import confusion_plot, scatter_plot
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, ProfilesLike, group_rows
from phenolens.stats.sampling import resampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KNOWN, PREDICTED, PROBABILITY, SCORED = "known", "predicted", "probability", "scored"
_FEWEST_COMPOUNDS = 4
_RESAMPLES = 500
SCORE_TITLES = {**CLASS_SCORES, "r_squared": "R²", "spearman": "Spearman"}


@dataclass(frozen=True, eq=False)
class Prediction(Plotted):
    """A class or a number, learned from profiles and tested on compounds that were held out."""

    target: str
    table: pl.DataFrame
    """Each row's metadata, what is `known` and what is `predicted`; for classes, its `probability`.

    A known row is predicted by a model that never saw its compound, and the others by one that saw all known rows.
    `scored` marks the rows that `scores` are of: a class with one compound cannot be tested.
    """
    scores: dict[str, Estimate]
    """`accuracy`, `balanced_accuracy` and `macro_f1`, or `r_squared` and `spearman`, with 95% intervals."""
    held_out: str = "compound"
    """What no prediction has seen, in words."""

    @property
    def classes(self) -> pl.DataFrame | None:
        """A row per `class`: how many rows are `scored`, its `precision` and its `recall`. None for numbers."""
        if PROBABILITY not in self.table.columns:
            return None
        calls = self.table.filter(SCORED).select(KNOWN, PREDICTED, right=pl.col(KNOWN) == pl.col(PREDICTED))
        precision = calls.group_by(pl.col(PREDICTED).alias("class")).agg(precision=pl.mean("right"))
        recall = calls.group_by(pl.col(KNOWN).alias("class")).agg(scored=pl.len(), recall=pl.mean("right"))
        return recall.join(precision, "class", "left").select("class", SCORED, "precision", "recall").sort("class")

    def facts(self) -> dict[str, str]:
        tested = f"{counted(int(self.table[SCORED].sum()), 'profile')}, each predicted without its {self.held_out}"
        scores = ", ".join(f"{SCORE_TITLES[name]} {score}" for name, score in self.scores.items())
        return {f"Prediction of {bare(self.target)}": f"{scores}; of {tested}"}

    def plot(self) -> "Figure":
        scored, title = self.table.filter(SCORED), f"Predictions of {bare(self.target)}"
        if PROBABILITY not in scored.columns:
            return scatter_plot(scored[KNOWN].to_numpy(), scored[PREDICTED].to_numpy(), bare(self.target), title)
        return confusion_plot(scored[KNOWN], scored[PREDICTED], title)


def predict(
    table: ProfilesLike,
    target: str,
    compound: str,
    *,
    group: str | None = None,
    numbers: bool | None = None,
    model: str | None = None,
    folds: int = 10,
    seed: int = 0,
) -> Prediction:
    """Learn the column `target` from the rows that have it, and predict it for all.

    It is taken as `numbers` if it holds more than two different ones and no text, and otherwise as classes. `model`
    is one of `learning.CLASSIFIERS` (by default logistic), or of `REGRESSORS` (by default ridge).

    Folds hold out whole compounds. With a `group`, such as the batch, they hold out its values instead, and their
    compounds are kept out of the training too.
    """
    profiles = Profiles.of(
        table, metadata=() if isinstance(table, Profiles) else [target, compound, *filter(None, [group])]
    )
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
    groups = profiles.groups([group or compound])[1]
    if len(np.unique(groups[known])) < 2:
        raise InputError(f"All that is known has the same {group}, so none can be held out. Choose another --group.")
    task = _Task(profiles.values.astype(np.float32), known, compounds, groups, folds, seed)
    if numbers:
        kind = REGRESSORS[find_name(model or "ridge", list(REGRESSORS), kind="model of numbers", where="Phenolens")]
        columns, scores = task.regress(parsed.to_numpy(), kind)
    else:
        columns, scores = task.classify(texts.to_numpy(), model or "logistic", column.name.removeprefix(PREFIX))
    found = profiles.metadata.with_columns((parsed if numbers else texts).alias(KNOWN), *pl.DataFrame(columns))
    return Prediction(column.name, found, scores, f"compound or its {bare(group)}" if group else "compound")


@dataclass(frozen=True)
class _Task:
    matrix: Matrix
    known: Mask
    compounds: Indices
    groups: Indices
    folds: int
    seed: int

    def classify(self, labels: Any, kind: str, target: str) -> tuple[dict[str, Any], dict[str, Estimate]]:
        truth = np.full(len(labels), -1)
        classes, truth[self.known] = encode_labels(labels[self.known], int(self.known.sum()))
        dealt, hold_out = self._dealt(labels[self.known]), matrix_hold_out(self.matrix, truth, kind, self.seed)
        probabilities, scored = np.zeros((len(labels), len(classes)), np.float32), np.zeros(len(labels), np.bool_)
        for seen, held in self._splits(dealt):
            learned = np.unique(truth[seen])
            # With two compounds to a mechanism, scikit-learn suspects that the classes are really numbers.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                probabilities[np.ix_(held, learned)] = hold_out(seen, held) if len(learned) > 1 else 1
            scored[held] = np.isin(truth[held], learned)
        own = scored[self.known]
        if len(np.unique(dealt.units[own])) < 2:
            raise InputError(f"No value of {target} recurs among what is held out, so no prediction can be tested.")
        folds = replace(dealt, of_row=dealt.of_row[own], units=dealt.units[own])
        tested = Assessment([Validation(classes, truth[scored], probabilities[scored], folds)])
        called = np.take(classes, probabilities.argmax(axis=1))
        columns = {PREDICTED: called, PROBABILITY: probabilities.max(axis=1), SCORED: scored}
        return columns, {name: tested.score(name) for name in ("accuracy", "balanced_accuracy", "macro_f1")}

    def regress(self, values: Floats, kind: Callable[[int], Any]) -> tuple[dict[str, Any], dict[str, Estimate]]:
        truth, predicted = values[self.known], np.empty(len(values))
        # Folds are dealt by class, and these two give each fold both high and low values.
        dealt = self._dealt(truth > truth.mean())
        for seen, held in self._splits(dealt):
            scaling = Scaling.fit(self.matrix[seen])
            fitted = kind(self.seed).fit(np.arcsinh(scaling.apply(self.matrix[seen])), values[seen])
            predicted[held] = fitted.predict(np.arcsinh(scaling.apply(self.matrix[held])))
        scores = _agreement(truth, predicted[self.known], group_rows(dealt.units), self.seed)
        return {PREDICTED: predicted, SCORED: self.known}, scores

    def _dealt(self, classes: Any) -> Folds:
        return make_folds(classes, groups=self.groups[self.known], folds=self.folds, seed=self.seed)

    def _splits(self, dealt: Folds) -> Iterator[tuple[Indices, Indices]]:
        """The rows to learn from and the rows to predict: for each fold, and then for the rows that are not known."""
        known = np.flatnonzero(self.known)
        for fold in range(len(dealt)):
            held = known[dealt.of_row == fold]
            if len(seen := known[~np.isin(self.compounds[known], self.compounds[held])]) < 2:
                raise InputError("The groups share their compounds, so nothing is left to learn from. Drop --group.")
            yield seen, held
        if not self.known.all():
            yield known, np.flatnonzero(~self.known)


def _agreement(truth: Floats, predicted: Floats, compounds: list[Indices], seed: int) -> dict[str, Estimate]:
    """With percentile intervals from resampled compounds."""

    def scores(rows: Indices) -> tuple[float, float]:
        x, y = truth[rows], predicted[rows]
        if not np.ptp(x) or not np.ptp(y):
            return np.nan, np.nan
        return float(1 - np.mean((x - y) ** 2) / x.var()), float(pairwise(np.array([x, y]), "spearman")[0, 1])

    again = list(map(scores, resampled(compounds, _RESAMPLES, seed)))
    lows, highs = np.nanquantile(again, [0.025, 0.975], axis=0).tolist()
    found = zip(("r_squared", "spearman"), scores(np.arange(len(truth))), lows, highs, strict=True)
    return {name: Estimate(value, low, high) for name, value, low, high in found}
