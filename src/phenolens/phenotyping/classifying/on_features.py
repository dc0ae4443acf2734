"""The family of models that learn from columns of the cell table."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from phenolens.errors import InputError, Problem, listing
from phenolens.learning import Classifier, Folds, load_classifier, save_classifier, train_classifier
from phenolens.learning.blend import Blend
from phenolens.learning.estimators import DEFAULT_KIND
from phenolens.learning.familiarity import Drift, Ranges
from phenolens.learning.matrix import Matrix
from phenolens.learning.validation import Positions, matrix_hold_out
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import find_column
from phenolens.phenotyping.classifying import inputs
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import Insights
from phenolens.phenotyping.classifying.insights import compare, rank_features
from phenolens.phenotyping.classifying.models import CellModel
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner

MOST_CELLS = 100_000
_MOST_VALUES = 20_000_000
_RANGES = "ranges.json"


@dataclass(frozen=True)
class FeatureModel:
    classifier: Classifier
    ranges: Ranges

    def predict(self, now: Snapshot, rows: Rows, runner: Runner, warnings: list[str]) -> Iterator[NDArray[np.float32]]:
        names = self.classifier.features
        inputs.require_features(now, names)
        drifts = []
        for drift, probabilities in runner.map(
            self.classify_block, inputs.blocks(now, rows, len(names)), "Classifying"
        ):
            drifts.append(drift)
            yield probabilities
        warnings += Drift.together(drifts).warnings(self.ranges, names)

    def classify_block(self, block: inputs.Block) -> tuple[Drift, Matrix]:
        matrix = inputs.read_block(block, self.classifier.features)
        probabilities = self.classifier.probabilities(matrix)
        probabilities[np.isnan(matrix).all(axis=1)] = np.nan
        return Drift.of(matrix, self.ranges), probabilities

    def save(self, folder: Path) -> None:
        save_classifier(self.classifier, folder)
        (folder / _RANGES).write_text(json.dumps(asdict(self.ranges)), "utf-8")


@dataclass(frozen=True)
class FeatureLearner:
    examples: Examples
    matrix: Matrix
    names: list[str]
    settings: Training
    left_out: list[Problem] = field(default_factory=list)

    def hold_out(self, seen: Positions, held: Positions, /) -> NDArray[np.floating]:
        return matrix_hold_out(self.matrix, self.examples.codes, self._kind, self._seed)(seen, held)

    def fit(self) -> FeatureModel:
        labels = np.take(self.examples.classes, self.examples.codes)
        classifier = train_classifier(self.matrix, labels, kind=self._kind, names=self.names, seed=self._seed)
        return FeatureModel(classifier, Ranges.fit(self.matrix))

    def insights(self, model: CellModel, folds: Folds, runner: Runner) -> Insights:
        assert isinstance(model, FeatureModel)
        estimator = model.classifier.estimator
        found = Insights(
            features=rank_features(self.matrix, self.names, self.examples),
            left_out=self.left_out,
            blend=estimator.weights if isinstance(estimator, Blend) else {},
        )
        if self.settings.brief:
            return found
        best = [self.names.index(each.name) for each in found.features[:3]]
        comparison, plots = compare(self.matrix, self.names, best, self.examples, folds, model.classifier, runner)
        return replace(found, comparison=comparison, plots=plots)

    @property
    def _kind(self) -> str:
        return self.settings.model or DEFAULT_KIND

    @property
    def _seed(self) -> int:
        return self.settings.seed or 0


def prepare(now: Snapshot, examples: Examples, settings: Training, runner: Runner) -> FeatureLearner:
    taken = [examples.name, *([find_column(now, settings.group)] if settings.group else [])]
    names, left_out = inputs.candidate_features(now, settings, taken)
    examples = examples.at_most(min(MOST_CELLS, _MOST_VALUES // len(names)), settings.seed or 0)
    matrix = inputs.read_matrix(now, examples.rows, names)
    useless = inputs.useless_features(now, examples, matrix, leaks=settings.using is None)
    dropped = [Problem(names[column], reason) for column, reason in useless.items()]
    if not (kept := [column for column in range(len(names)) if column not in useless]):
        raise InputError(f"No feature can be learned from ({listing(dropped)}). Name others with --using.")
    return FeatureLearner(examples, matrix[:, kept], [names[column] for column in kept], settings, left_out + dropped)


def load(folder: Path) -> FeatureModel:
    classifier, ranges = load_classifier(folder), TypeAdapter(Ranges).validate_json((folder / _RANGES).read_bytes())
    if not len(classifier.features) == len(ranges.limits) == len(ranges.missing):
        raise ValueError("the ranges are of other features")
    return FeatureModel(classifier, ranges)
