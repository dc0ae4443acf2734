"""What validation found, in numbers and in plain sentences."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phenolens.diagnosis.cohort import Cohort
from phenolens.diagnosis.shortcuts import BATCH, Baseline
from phenolens.diagnosis.validation import PermutationTest, Validated
from phenolens.errors import listing
from phenolens.learning.assessment import Estimate
from phenolens.learning.bags import statistics
from phenolens.learning.bags.bags import Floats
from phenolens.learning.bags.statistics import Calibration
from phenolens.stats.robust import robust_spread

SCORES = ("AUC", "Balanced accuracy", "Sensitivity", "Specificity")
"""The titles of the fields of `Scores`."""

_AGREEMENT = 0.9
_USUAL_SHARE = 1 / 3
_LEAST_CELLS = 5
_FENCE = 5  # Robust standard deviations.
_LEAST_NOVELTY = 1.5  # Times the usual.


class Scores(NamedTuple):
    """With more than one disease, sensitivity and specificity are by class only."""

    auc: Estimate
    balanced_accuracy: Estimate
    sensitivity: Estimate | None
    specificity: Estimate | None

    @classmethod
    def of(cls, cohort: Cohort, probabilities: Floats) -> "Scores":
        scored, (code, *others) = (cohort.truth, probabilities), cohort.diseases
        rates = (None, None) if others else (statistics.recall(*scored, code), statistics.specificity(*scored, code))
        return cls(statistics.auc(*scored), statistics.balanced_accuracy(*scored), *rates)

    def summary(self) -> dict[str, object]:
        known = {name: each for name, each in self._asdict().items() if each}
        values = {name: each.value for name, each in known.items()}
        return values | {"intervals": {name: [each.low, each.high] for name, each in known.items()}}


@dataclass(frozen=True)
class ClassScores:
    name: str
    patients: int
    sensitivity: Estimate
    specificity: Estimate


@dataclass(frozen=True)
class WithCells:
    """How patients are called from so many of their cells alone."""

    cells: int
    auc: float
    agreement: float
    """The share of calls that are those from all cells."""


@dataclass(frozen=True)
class Findings:
    scores: Scores
    from_cells: Scores
    """Without the covariates."""
    per_class: list[ClassScores]
    calibration: Calibration
    permutation: PermutationTest
    baselines: list[Baseline]
    auc_within_batches: float
    by_cells: list[WithCells]

    @classmethod
    def of(cls, cohort: Cohort, validated: Validated, baselines: list[Baseline], within_batches: float) -> "Findings":
        scored, calls = (cohort.truth, validated.probabilities), validated.from_cells[0].argmax(axis=1)
        per_class = [
            ClassScores(name, int(count), statistics.recall(*scored, code), statistics.specificity(*scored, code))
            for code, (name, count) in enumerate(zip(cohort.classes, np.bincount(cohort.truth), strict=True))
        ]
        by_cells = [
            WithCells(size, statistics.auc(cohort.truth, draws).value, float((draws.argmax(axis=2) == calls).mean()))
            for size, draws in zip(validated.sizes, validated.by_size, strict=True)
        ]
        return cls(
            Scores.of(cohort, validated.probabilities),
            Scores.of(cohort, validated.from_cells),
            per_class,
            Calibration.of(*scored, cohort.diseases),
            validated.permutation,
            baselines,
            within_batches,
            by_cells,
        )

    @property
    def beats_chance(self) -> bool:
        """The cells do, by their interval and by the permutation test as far as its number of shuffles can tell."""
        least = 1 / (len(self.permutation.shuffled) + 1)
        return self.from_cells.auc.low > 0.5 and self.permutation.p_value <= max(0.05, least)

    @property
    def verdict(self) -> str:
        """How the model stands against the shortcuts."""
        tried = [each for each in self.baselines if each.auc]
        if all(each.is_beaten for each in tried):
            return (
                f"The model does better than each shortcut that could be tried: {listing(each.name for each in tried)}."
            )
        unbeaten = [
            f"{each.name} alone (AUC {each.auc.value:.2f})" for each in tried if each.auc and not each.is_beaten
        ]
        return f"The model does no better than {' or '.join(unbeaten)}, as far as these patients can show."

    @property
    def warnings(self) -> list[str]:
        warnings = [] if all(each.is_beaten for each in self.baselines) else [self.verdict]
        if not self.beats_chance:
            warnings.insert(
                0,
                f"The cells do not tell the classes apart clearly better than chance: AUC {self.from_cells.auc}, "
                f"permutation p = {self.permutation.p_value:.2g}.",
            )
        for batch in (each for each in self.baselines if each.name == BATCH and each.auc and each.is_telling):
            within = (
                "No batch holds two classes, so disease and batch cannot be told apart."
                if np.isnan(self.auc_within_batches)
                else f"Among patients of the same batch, its AUC is {self.auc_within_batches:.2f}."
            )
            warnings.append(
                f"The labels follow the batch ({batch.inputs}), which alone gives AUC {batch.auc}, so the model may "
                f"have learned the batch and not the disease. {within}"
            )
        return warnings

    @property
    def fewest_cells(self) -> int:
        """The fewest at which nine calls in ten are those from all cells, from 5 up to a third of the usual bag."""
        usual = self.by_cells[-1].cells
        enough = next((each.cells for each in self.by_cells if each.agreement >= _AGREEMENT), usual)
        return max(min(max(enough, _LEAST_CELLS), int(_USUAL_SHARE * usual)), 1)

    def summary(self) -> dict[str, object]:
        baselines = {
            each.name.replace(" ", "_"): {
                "inputs": each.inputs,
                "auc": each.auc and each.auc.value,
                "auc_interval": each.auc and each.auc[1:],
                "balanced_accuracy": each.balanced_accuracy and each.balanced_accuracy.value,
                "model_gains": each.gain and each.gain._asdict(),
                "model_is_better": each.gain and each.is_beaten,
            }
            for each in self.baselines
        }
        return self.scores.summary() | {
            "cells_alone": self.from_cells.summary(),
            "per_class": self.per_class,
            "calibration": self.calibration._asdict(),
            "permutation_test": self.permutation._asdict(),
            "baselines": baselines,
            "verdict": self.verdict,
            "auc_within_batches": self.auc_within_batches,
            "by_number_of_cells": self.by_cells,
        }


def most_novelty(held_out: Floats) -> float:
    """Above this, a patient's cells are unlike those of the held-out patients. One odd patient does not move it."""
    logarithms = np.log(held_out.clip(min=1e-6))
    return float(np.exp(np.median(logarithms) + max(_FENCE * robust_spread(logarithms), np.log(_LEAST_NOVELTY))))
