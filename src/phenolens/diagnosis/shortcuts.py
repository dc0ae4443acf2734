"""What could be learned without looking at any cell's form: colour, bag size, covariates and batch, each alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from phenolens.diagnosis.cohort import Cohort
from phenolens.diagnosis.patients import Column, as_typed, named
from phenolens.diagnosis.validation import Validated
from phenolens.errors import listing
from phenolens.learning.assessment import Estimate
from phenolens.learning.bags.bags import Bags, Floats, Positions
from phenolens.learning.bags.calibration import Covariates, Logistic
from phenolens.learning.bags.statistics import auc, auc_gain, auc_within, balanced_accuracy
from phenolens.learning.folds import Folds
from phenolens.learning.validation import validate
from phenolens.phenotyping.snapshot import Snapshot

COLOUR, SIZE, COVARIATES, BATCH = "mean colour", "bag size", "covariates", "batch"


@dataclass(frozen=True)
class Baseline:
    """Logistic regression on the model's own folds. The scores are None where the study lacks what it needs."""

    name: str
    inputs: str
    """What it saw, or why it could not be tried."""
    auc: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    gain: Estimate | None = None
    """How much higher the model's AUC is than this one, or than chance if that is higher."""

    @property
    def is_beaten(self) -> bool:
        return self.gain is None or self.gain.low > 0

    @property
    def is_telling(self) -> bool:
        return self.auc is not None and self.auc.low > 0.5


def try_shortcuts(now: Snapshot, cohort: Cohort, repeats: Sequence[Folds], validated: Validated) -> list[Baseline]:
    """The whole model must beat the covariates. The cells must beat the other three with no help from those."""
    means = now.cells.channel_features
    tried: list[tuple[str, dict[str, Column], str]] = [
        (
            COLOUR,
            _colours(now, cohort),
            f"the means of {listing(means, 4)}" if means else "the study has no channel's mean",
        ),
        (SIZE, {SIZE: cohort.patients.rows.sizes.astype(float)}, "the number of cells"),
        (
            COVARIATES,
            cohort.covariates,
            listing(map(as_typed, cohort.covariates)) or "none was given with --covariates",
        ),
        (BATCH, _batches(now, cohort), listing(map(as_typed, cohort.batches)) or "no column was found; give --batch"),
    ]
    baselines = []
    for name, columns, inputs in tried:
        if not columns:
            baselines.append(Baseline(name, inputs))
            continue
        hold_out: Callable[[Positions, Positions], Floats] = partial(_held_out, columns, cohort.truth)
        results = validate(hold_out, cohort.classes, cohort.truth, repeats)
        # Rounded, so that where the inputs say nothing, the last digits cannot rank the patients.
        own, truth = np.array([each.probabilities for each in results]).round(5), cohort.truth
        area, model = auc(truth, own), validated.probabilities if name == COVARIATES else validated.from_cells
        # Held out, inputs that say nothing often score below chance, and beating that is no merit.
        gain = auc_gain(truth, model, own if area.value > 0.5 else np.zeros_like(own))
        baselines.append(Baseline(name, inputs, area, balanced_accuracy(truth, own), gain))
    return baselines


def auc_within_batches(now: Snapshot, cohort: Cohort, model: Floats) -> float:
    """The model's AUC among patients of the same batch; NaN if there is no batch, or none holds two classes."""
    if not cohort.batches:
        return np.nan
    levels = [cohort.patients.levels(now, column) for column in cohort.batches]
    strata = np.unique([repr(own) for own in zip(*levels, strict=True)], return_inverse=True)[1]
    return float(np.mean([auc_within(cohort.truth, repeat, strata) for repeat in model]))


def suspect_features(cohort: Cohort, bags: Bags, features: Sequence[str]) -> list[str]:
    """A warning of a table's features that vary, but never in one class, as a person's marks on diseased cells do."""
    classes, values = bags.to_cells(cohort.truth), np.nan_to_num(bags.values)  # A mark may be 1 or blank.
    is_flat = np.any([np.ptp(values[classes == code], axis=0) == 0 for code in np.unique(classes)], axis=0)
    if not (suspect := is_flat & (np.ptp(values, axis=0) > 0)).any():
        return []
    return [
        f"All cells of one class have the same {named(features, suspect)}. If that was marked by someone who knew the "
        "class, or measured only in some classes, the scores are too high: leave it out with --without."
    ]


def _held_out(columns: dict[str, Column], truth: Positions, seen: Positions, held: Positions) -> Floats:
    matrix = Covariates.fit({name: column[seen] for name, column in columns.items()}).matrix(columns, len(truth))
    return Logistic.fit(matrix[seen], truth[seen]).probabilities(matrix[held])


def _colours(now: Snapshot, cohort: Cohort) -> dict[str, Column]:
    """Each channel's mean over a patient's cells, and its share of their sum, which is the hue."""
    means, rows = {}, cohort.patients.rows
    for name in now.cells.channel_features.values():
        parts = rows.holding(now.values(name)[rows.values]).parts()
        means[name] = np.array([known.mean() if len(known := own[np.isfinite(own)]) else np.nan for own in parts])
    total = np.nansum(np.abs(list(means.values())), axis=0)
    return means | {f"{name} share": own / np.where(total > 0, total, np.nan) for name, own in means.items()}


def _batches(now: Snapshot, cohort: Cohort) -> dict[str, Column]:
    """For each batch, the patients who have cells in it."""
    columns = {}
    for column in cohort.batches:
        levels = cohort.patients.levels(now, column)
        for level in sorted({level for own in levels for level in own}):
            columns[f"{column}={level}"] = np.array([level if level in own else None for own in levels], object)
    return columns
