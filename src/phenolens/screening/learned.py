"""A read-out learned from the control wells alone, with no labels.

It is linear in the cells' features, so it does not saturate as a class probability does: a well in which half the
cells respond, or all respond by half, lies halfway. Each control well is scored by a model that never saw it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import PLATE
from phenolens.errors import InputError, Problem
from phenolens.learning.folds import make_folds
from phenolens.phenotyping.classifying.inputs import candidate_features
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE, SAMPLE
from phenolens.screening.design import EXPERIMENT, NUMBER, Design, parts, taking_part
from phenolens.screening.readouts import Floats, Result, Scores, score_well
from phenolens.screening.well_cells import Matrix, WellReader
from phenolens.stats.discriminant import Discriminant, WellSample, fit_discriminant

_FOLDS = 8
_MOST_WELLS, _MOST_CELLS = 400, 12_000  # To learn from, in each experiment.
_PILOT_WELLS, _PILOT_CELLS = 12, 200
_STAND_INS = 48  # Other wells, which show how wells differ where the controls are too few to.
_WITHIN = 4  # Standard deviations of its own well, to which a wild value is drawn in.


def learnable_features(now: Snapshot, design: Design) -> list[str]:
    """All but positions, identifiers and the columns of the design."""
    return candidate_features(now, Training(labels=""), design.columns)[0]


@dataclass(frozen=True)
class Logarithms:
    """Takes the logarithm of sizes and intensities, which makes their ratios linear."""

    columns: NDArray[np.intp]
    offsets: Matrix

    @classmethod
    def fit(cls, cells: Matrix) -> "Logarithms":
        columns = np.flatnonzero((cells > 0).sum(axis=0) > 0.95 * np.isfinite(cells).sum(axis=0))
        medians = np.nanmedian(cells[:, columns], axis=0) if len(columns) else np.empty(0)
        return cls(columns, (medians / 100).astype(np.float32))

    def of_features(self, features: NDArray[np.intp]) -> "Logarithms":
        """For cells that have only these features, which are in order."""
        kept = np.isin(self.columns, features)
        return Logarithms(np.searchsorted(features, self.columns[kept]), self.offsets[kept])

    def apply(self, well: Matrix) -> Matrix:
        values = np.array(well, order="F")
        values[:, self.columns] = np.log(np.maximum(values[:, self.columns], 0) + self.offsets)
        mean = _mean(values)
        reach = _WITHIN * np.sqrt(_mean((values - mean) ** 2))
        return np.clip(values, mean - reach, mean + reach, out=values)


@dataclass(frozen=True)
class Models:
    """Of one experiment: by the `NUMBER` of each well that was learned from, the model that did not see it."""

    held_out: dict[int, Discriminant]
    pooled: Discriminant

    def of(self, number: int) -> Discriminant:
        return self.held_out.get(number, self.pooled)

    def of_features(self, features: NDArray[np.intp]) -> "Models":
        held_out = {number: model.of_features(features) for number, model in self.held_out.items()}
        return Models(held_out, self.pooled.of_features(features))


@dataclass(frozen=True)
class Learned:
    features: list[str]
    """Those that some model gives a weight, so that scoring reads no others."""
    logarithms: Logarithms
    models: dict[tuple[str | None, ...], Models]
    problems: list[Problem] = field(default_factory=list)

    @property
    def title(self) -> str:
        return "Learned from the controls"

    @classmethod
    def fit(cls, reader: WellReader, design: Design, seed: int) -> "Learned":
        features, wells = learnable_features(reader.now, design), design.wells
        samples = wells.filter(pl.col(ROLE) == SAMPLE)
        pilot = _some(samples if samples.height else wells, _PILOT_WELLS, seed)
        cells = np.concatenate(reader.map(partial(some_cells, _PILOT_CELLS), pilot, features, "Scaling"))
        logarithms, models, problems = Logarithms.fit(cells), {}, []
        for name, experiment in parts(taking_part(wells), EXPERIMENT):
            sides = (experiment.filter(pl.col(ROLE) == role) for role in (POSITIVE, NEGATIVE))
            controls = pl.concat(_some(side, _MOST_WELLS // 2, seed) for side in sides)
            others = experiment.clear() if _are_replicated(controls) else experiment.filter(pl.col(ROLE) == SAMPLE)
            read = partial(_read_wells, reader, features, logarithms)
            found = _cross_fit(read(controls), list(read(_some(others, _STAND_INS, seed)).values()), seed)
            if isinstance(found, str):
                problems.append(Problem(name, f"no read-out can be learned, because {found}"))
            else:
                models[experiment.select(EXPERIMENT).row(0)] = found
        if not models:
            raise InputError(f"{problems[0]}. Give more controls, or choose a feature with --readout.")
        used = np.flatnonzero(np.any([own.pooled.weights for own in models.values()], axis=0))
        narrow = {key: own.of_features(used) for key, own in models.items()}
        return cls([features[place] for place in used], logarithms.of_features(used), narrow, problems)

    def map_cells(self, reader: WellReader, wells: pl.DataFrame, task: Callable[[int, Floats], Result]) -> list[Result]:
        keys = zip(wells.select(EXPERIMENT).rows(), wells[NUMBER], strict=True)
        models = [self.models[key].of(number) if key in self.models else None for key, number in keys]
        return reader.map(partial(_of_scores, self.logarithms, models, task), wells, self.features, "Scoring wells")

    def score(self, reader: WellReader, wells: pl.DataFrame) -> Scores:
        return Scores.of(self.map_cells(reader, wells, score_well), self.problems)


def evenly_spaced(values: Matrix, most: int) -> Matrix:
    """At most so many rows, as a copy that does not keep the others in memory."""
    return values[np.linspace(0, len(values), min(most, len(values)), endpoint=False).astype(np.intp)]


def some_cells(most: int, _well: int, cells: Matrix) -> Matrix:
    """The task of `WellReader.map` that thins."""
    return evenly_spaced(cells, most)


def _of_scores(
    logarithms: Logarithms,
    models: Sequence[Discriminant | None],
    task: Callable[[int, Floats], Result],
    well: int,
    cells: Matrix,
) -> Result:
    scores = model.score(logarithms.apply(cells)) if (model := models[well]) else np.nan
    return task(well, np.where(np.isnan(cells).all(axis=1), np.nan, scores))


def _sample(
    logarithms: Logarithms, described: Sequence[tuple[str, str]], most: int, well: int, cells: Matrix
) -> WellSample:
    values, (role, plate) = logarithms.apply(cells), described[well]
    return WellSample(
        role == POSITIVE, plate, _mean(values).astype(np.float64), len(values), evenly_spaced(values, most)
    )


def _are_replicated(controls: pl.DataFrame) -> bool:
    """Whether two like controls share a plate, whichever fold is held out."""
    spare = controls.height - controls.n_unique([PLATE, ROLE])
    return spare > 2 * math.ceil(controls.height / 2 / _FOLDS)


def _read_wells(
    reader: WellReader, features: Sequence[str], logarithms: Logarithms, wells: pl.DataFrame
) -> dict[int, WellSample]:
    if wells.is_empty():
        return {}
    described, each = wells.select(ROLE, PLATE).rows(), _MOST_CELLS // wells.height
    found = reader.map(partial(_sample, logarithms, described, each), wells, features, "Reading wells to learn from")
    # A nearly empty well would teach its own noise.
    least = max(2.0, float(np.median([well.count for well in found])) / 20)
    return {number: well for number, well in zip(wells[NUMBER], found, strict=True) if well.count >= least}


def _cross_fit(wells: dict[int, WellSample], others: Sequence[WellSample], seed: int) -> Models | str:
    """The other wells get the mean of the folds' models, so that they are on the scale of the held-out controls."""
    sides = np.array([well.positive for well in wells.values()], np.bool_)
    if (fewest := min(sides.sum(), (~sides).sum())) < 2:
        return "that needs two positive and two negative control wells with cells"
    fold_of = dict(zip(wells, make_folds(sides, folds=min(_FOLDS, fewest), seed=seed).of_row.tolist(), strict=True))
    models = {}
    for fold in sorted(set(fold_of.values())):
        seen = [well for number, well in wells.items() if fold_of[number] != fold]
        if not (model := fit_discriminant(seen, others)):
            return "no feature both varies among the control cells and differs between the controls"
        models[fold] = model
    pooled = Discriminant(
        np.mean([model.weights for model in models.values()], axis=0),
        np.mean([model.centre for model in models.values()], axis=0),
    )
    return Models({number: models[fold] for number, fold in fold_of.items()}, pooled)


def _some(wells: pl.DataFrame, most: int, seed: int) -> pl.DataFrame:
    return wells[np.sort(np.random.default_rng(seed).permutation(wells.height)[:most])]


def _mean(values: Matrix) -> Matrix:
    """Of each column's known values; NaN if it has none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(values.sum(axis=0, where=known, dtype=np.float64) / known.sum(axis=0), np.float32)
