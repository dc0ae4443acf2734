"""What training found, as `summary.json`, the report and the workbench all show it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from phenolens.errors import Problem
from phenolens.learning.assessment import Assessment, Estimate
from phenolens.learning.scores import f1, precision, recall
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.report import Plot


@dataclass(frozen=True)
class RankedFeature:
    name: str
    gain: float
    """Bits."""
    missing: int
    """Labelled cells with no value, for which the median stood in."""


@dataclass(frozen=True)
class TrialScore:
    model: str
    features: int
    accuracy: Estimate
    macro_f1: Estimate


@dataclass(frozen=True)
class ModelComparison:
    cells: int
    folds: int
    models: list[TrialScore]
    by_features: list[TrialScore]


@dataclass(frozen=True)
class Insights:
    """What a family of models adds to the validation."""

    features: list[RankedFeature] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    blend: dict[str, float] = field(default_factory=dict)
    comparison: ModelComparison | None = None
    plots: list[Plot] = field(default_factory=list)
    method: dict[str, str | int] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassScore:
    name: str
    colour: str
    cells: int
    precision: float | None
    """None if the class was never called."""
    recall: float
    f1: float
    auc: float
    roc: list[tuple[float, float]] = field(repr=False)
    """False and true positive rates."""

    @classmethod
    def of_all(cls, examples: Examples, assessment: Assessment) -> list[Self]:
        rates = np.array([score(assessment.confusion) for score in (precision, recall, f1)]).T.tolist()
        scores = []
        for code, (exact, found, both) in enumerate(rates):
            roc = assessment.roc(code)
            points = np.round([roc.false_positive_rates, roc.true_positive_rates], 4).tolist()
            about = examples.classes[code], examples.colours[code], int(examples.counts[code])
            curve = list(dict.fromkeys(zip(*points, strict=True)))
            scores.append(cls(*about, None if np.isnan(exact) else exact, found, both, roc.auc, curve))
        return scores


@dataclass(frozen=True)
class Findings:
    """Scores are out of fold and over all repeats. The confusion matrix is the first repeat's, so it counts cells."""

    labels: str
    model: str
    cells: int
    held_out: str
    """`groups`, `spatial blocks` or `ungrouped`."""
    group: str | None
    validation: str
    """How it was tested, in words."""
    folds: int
    repeats: int
    scores: dict[str, Estimate]
    main_classes: dict[str, Estimate] | None
    """The scores with subclasses merged, if there are any."""
    commonest_share: float
    """The accuracy of always calling the largest class."""
    per_class: list[ClassScore]
    confusion: list[list[int]]
    features: list[RankedFeature]
    left_out: list[Problem]
    blend: dict[str, float]
    comparison: ModelComparison | None
    notices: list[str]
    method: dict[str, str | int] = field(default_factory=dict)
    """What a model on pixels looks at, and how it was trained."""
