"""Ranking a model's features and comparing it with others, on a sample small enough to take seconds."""

from importlib import import_module

import numpy as np

from phenolens.learning import CLASSIFIERS, Classifier, Folds, information_gain, make_folds
from phenolens.learning.comparison import Trial, decision_regions, feature_counts
from phenolens.learning.estimators import DEFAULT_KIND, QUICK, TITLES
from phenolens.learning.fitting import capped_sample
from phenolens.learning.matrix import Matrix
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.figures import regions_figure
from phenolens.phenotyping.classifying.findings import ModelComparison, RankedFeature, TrialScore
from phenolens.report import Plot
from phenolens.tasks.runner import Runner

_MOST_CELLS = 3000
_MOST_VALUES = 1_000_000
_FOLDS = 3


def rank_features(matrix: Matrix, names: list[str], examples: Examples) -> list[RankedFeature]:
    gains, missing = information_gain(matrix, examples.codes), np.isnan(matrix).sum(axis=0)
    return [RankedFeature(names[at], float(gains[at]), int(missing[at])) for at in np.argsort(-gains, kind="stable")]


def compare(
    matrix: Matrix,
    names: list[str],
    best: list[int],
    examples: Examples,
    folds: Folds,
    model: Classifier,
    runner: Runner,
) -> tuple[ModelComparison, list[Plot]]:
    """Every trial has the same cells and folds. `best` are the columns over which decision regions are drawn."""
    sample = capped_sample(examples.codes, min(_MOST_CELLS, max(_MOST_VALUES // len(names), 500)), model.seed)
    matrix, truth = matrix[sample], examples.codes[sample]
    groups = None if folds.scheme == "ungrouped" else folds.units[sample]
    dealt = make_folds(truth, groups=groups, folds=_FOLDS, seed=model.seed)
    swept = QUICK if model.kind == DEFAULT_KIND else model.kind  # The blend would take ten times as long.

    def score(trial: Trial) -> TrialScore:
        result = trial.run(matrix, examples.classes, truth, dealt, model.seed)
        title = TITLES.get(trial.kind, trial.kind)
        return TrialScore(title, trial.features, result.score("accuracy"), result.score("macro_f1"))

    kinds = [Trial(kind, len(names)) for kind in CLASSIFIERS]
    counts = [Trial(swept, count) for count in feature_counts(len(names))]
    trials = list(dict.fromkeys(kinds + counts))  # One is in both.
    import_module("sklearn.ensemble")  # Its parts import each other, which fails if threads begin at different ones.
    scores = dict(zip(trials, runner.local.map(score, trials, "Comparing models"), strict=True))
    comparison = ModelComparison(len(sample), len(dealt), *([scores[each] for each in own] for own in (kinds, counts)))
    best = [column for column in best if np.fmin.reduce(matrix[:, column]) < np.fmax.reduce(matrix[:, column])]
    plots = []
    for count in range(2, len(best) + 1):
        shown, titles = matrix[:, best[:count]], [names[column] for column in best[:count]]
        figure = regions_figure(decision_regions(shown, truth, swept, model.seed), shown, truth, titles, examples)
        caption = f"{TITLES.get(swept, swept)} on the best {count} features alone. Dots are labelled cells."
        plots.append(Plot(figure, caption))
    return comparison, plots
