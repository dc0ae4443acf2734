"""Cross-validation by patient, the permutation test, and how calls change with the number of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from phenolens.diagnosis.learner import Fitted, Learner, Reading
from phenolens.learning.bags import Bags, Codes
from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.model import ranking_scores
from phenolens.learning.bags.statistics import auc_within
from phenolens.learning.folds import Folds

_DRAWS = 5  # Random subsets of each patient's cells, at each size.


class PermutationTest(NamedTuple):
    observed: float
    """The cells' AUC within the folds of the first repeat."""
    shuffled: list[float]
    p_value: float


@dataclass(frozen=True)
class Validated:
    """Everything here was said of a patient by a model that had not seen the patient."""

    probabilities: Floats
    from_cells: Floats
    """Of (repeats, patients, classes): with the covariates, and without."""
    cells: Floats
    """Of (cells, classes), as the mean over the repeats."""
    novelty: Floats
    sizes: list[int]
    by_size: Floats
    """Of (sizes, draws, patients, classes): the probabilities from so many cells alone, in the first repeat."""
    permutation: PermutationTest


class _Held(NamedTuple):
    reading: Reading
    by_size: Floats | None
    codes: Codes | None
    """Of all patients, as this fold's encoder and scaling give them."""


def validate_by_patient(learner: Learner, repeats: Sequence[Folds], permutations: int) -> Validated:
    bags, shape = learner.bags, (len(learner.truth), learner.truth.max() + 1)
    sizes = _sizes(float(np.median(bags.sizes)))

    def hold_out(task: tuple[int, Positions]) -> _Held:
        repeat, held = task
        fitted, features = learner.fit(np.setdiff1d(np.arange(len(bags)), held))
        reading = fitted.read(own := features.take(held), learner.covariates_of(held))
        if repeat:
            return _Held(reading, None, None)
        return _Held(
            reading, _by_size(fitted, own, sizes, learner.seed), fitted.reduction.codes(features, learner.chosen)
        )

    tasks = [(at, np.flatnonzero(each.of_row == fold)) for at, each in enumerate(repeats) for fold in range(len(each))]
    probabilities, from_cells = np.zeros((2, len(repeats), *shape))
    cells, novelty = np.zeros((len(bags.values), shape[1])), np.zeros(len(bags))
    by_size, stored = np.zeros((len(sizes), _DRAWS, *shape)), []
    for (repeat, held), result in zip(
        tasks, learner.runner.local.map(hold_out, tasks, "Cross-validating"), strict=True
    ):
        probabilities[repeat, held], from_cells[repeat, held] = result.reading.probabilities, result.reading.from_cells
        cells[bags.cells_of(held)] += result.reading.cells / len(repeats)
        novelty[held] += result.reading.novelty / len(repeats)
        if result.codes is not None:
            by_size[:, :, held] = result.by_size
            stored.append(result.codes)
    permutation = _permutation_test(learner, stored, repeats[0].of_row, permutations)
    return Validated(probabilities, from_cells, cells, novelty, sizes, by_size, permutation)


def _permutation_test(learner: Learner, stored: Sequence[Codes], folds: Positions, count: int) -> PermutationTest:
    """The heads are fitted again on each fold's stored codes. Labels move only within folds, so these stay even."""
    random, by_fold = np.random.default_rng(learner.seed), np.argsort(folds, kind="stable")
    labellings = np.tile(learner.truth, (count + 1, 1))
    for labels in labellings[1:]:
        labels[by_fold] = learner.truth[np.lexsort((random.random(len(folds)), folds))]
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(len(stored))]

    @cache  # A small cohort has few ways to shuffle, so the same fit comes up again and again.
    def held_out(fold: int, labels_seen: tuple[int, ...]) -> Floats:
        codes, (seen, held) = stored[fold], splits[fold]
        return ranking_scores(learner.kind, codes.take(seen), np.array(labels_seen), codes.take(held), learner.seed)

    def score(labels: Positions) -> float:
        scores = np.empty((len(labels), labels.max() + 1))
        for fold, (seen, held) in enumerate(splits):
            scores[held] = held_out(fold, tuple(labels[seen]))
        return auc_within(labels, scores, folds)

    observed, *shuffled = learner.runner.local.map(score, list(labellings), "Shuffling the labels")
    return PermutationTest(observed, shuffled, (1 + sum(each >= observed - 1e-9 for each in shuffled)) / (count + 1))


def _by_size(fitted: Fitted, bags: Bags, sizes: Sequence[int], seed: int) -> Floats:
    random = np.random.default_rng(seed)

    def draw(size: int) -> Floats:
        return fitted.model.probabilities(fitted.reduction.codes(bags.thinned(size, random)))

    return np.array([[draw(size) for _ in range(_DRAWS)] for size in sizes])


def _sizes(usual: float) -> list[int]:
    """1, 2, 5, 10 and so on, below the usual size of a bag, and then that."""
    return [*(size for power in range(7) for step in (1, 2, 5) if (size := step * 10**power) < int(usual)), int(usual)]
