"""Putting the wells of all plates on common scales: percent of control, robust z, B-score and a test's deviation."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.errors import InputError, Problem
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE, SAMPLE
from phenolens.screening.design import EXPERIMENT, NUMBER, TREATMENT, Design, parts
from phenolens.screening.layout import COLUMN, ROW
from phenolens.screening.readouts import SEEN
from phenolens.screening.settings import B_SCORE, CONTROLS
from phenolens.stats.assay_quality import z_prime
from phenolens.stats.median_polish import b_scores, plate_deviations
from phenolens.stats.robust import huber_weights, robust_spread
from phenolens.wells import Well, plate_shape

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

METHOD, DEVIATION, SAMPLING, BY_PLACE = "method", "deviation", "sampling", "by_place"

_FEWEST_SAMPLES, _FEWEST_IN_LINE = 30, 3
_MOSTLY_ACTIVE = 0.3
_ROUNDS, _MOST_REPLICATES = 10, 3


@dataclass(frozen=True)
class _Part:
    """The wells of one plate, assay and time."""

    wells: pl.DataFrame

    def having(self, role: str) -> Mask:
        return ((self.wells[ROLE] == role) & self.wells["score"].is_not_null()).to_numpy()

    def values(self, name: str) -> Floats:
        return self.wells[name].to_numpy().astype(np.float64)

    def mean(self, name: str, role: str) -> float:
        return float(self.values(name)[self.having(role)].mean()) if self.having(role).any() else math.nan

    def window(self, name: str) -> float:
        return (self.mean(name, POSITIVE) - self.mean(name, NEGATIVE)) or math.nan

    @property
    def percent(self) -> Floats:
        return 100 * (self.values("score") - self.mean("score", NEGATIVE)) / self.window("score")

    @property
    def gradient(self) -> Floats:
        """The `percent` that each well's place alone gives it: a robust plane through the samples.

        It is 0 unless they hold many treatments, since the slope across unnamed wells may be a dose series.
        """
        samples, percent = self.having(SAMPLE), self.percent
        treatments = self.wells[TREATMENT].filter(samples).drop_nulls().n_unique()
        if treatments < samples.sum() / _MOST_REPLICATES or not np.isfinite(percent[samples]).all():
            return np.zeros(len(percent))
        places = np.c_[np.ones(len(percent)), self.values(ROW), self.values(COLUMN)]
        roots = np.ones(samples.sum())
        for _ in range(_ROUNDS):
            plane = places @ np.linalg.lstsq(places[samples] * roots[:, None], percent[samples] * roots)[0]
            roots = np.sqrt(huber_weights((percent - plane)[samples]))
        return np.asarray(plane - plane[self.having(NEGATIVE)].mean())

    @property
    def by_place(self) -> float:
        """The share of the window between the controls that the gradient explains."""
        return float(self.gradient[self.having(POSITIVE)].mean() / 100) if self.having(POSITIVE).any() else math.nan


def normalise(wells: pl.DataFrame, design: Design, wanted: str | None) -> tuple[pl.DataFrame, list[Problem]]:
    """The wells with `percent`, `robust_z`, `b_score`, their part's `METHOD` and why, and `DEVIATION`.

    A deviation is positive towards the positive controls. A negative control's is from the other negative controls.
    `SAMPLING` is the same in standard errors of the well's cells, which no real noise is below.
    `BY_PLACE` is, in a random layout, the share of the controls' difference that their places explain.
    """
    wells = wells if "steady" in wells.columns else wells.with_columns(steady="score")
    done, problems = [], []
    for _, experiment in parts(wells, EXPERIMENT):
        named = [(name, _Part(part)) for name, part in parts(experiment)]
        windows = [window for _, part in named if math.isfinite(window := part.window("steady"))]
        usual = float(np.median(windows)) if windows else math.nan
        for name, part in named:
            why_not = _against_polishing(part, design, wanted, name)
            columns = _against_controls(part, usual) if why_not else _polished(part, usual)
            described = {METHOD: pl.lit(CONTROLS if why_not else B_SCORE), "why": pl.lit(why_not, pl.String)}
            described[BY_PLACE] = pl.lit(math.nan if why_not else part.by_place)
            done.append(part.wells.with_columns(percent=part.percent, **columns, **described))
            if part.window("steady") * usual < 0:
                problems.append(Problem(name, "its controls differ the other way round. Was the plate turned?"))
    return pl.concat(done).sort(NUMBER).fill_nan(None), problems


def _against_polishing(part: _Part, design: Design, wanted: str | None, name: str) -> str | None:
    """Why a part gets no B-scores, if it does not."""
    if wanted == CONTROLS:
        return "--normalise says so"
    if order := design.order_in(part.wells):
        if wanted == B_SCORE:
            raise InputError(
                f"B-scores need a random layout, but in {name} {order}, which they would erase. "
                "Give --normalise controls."
            )
        return order
    samples = part.having(SAMPLE)
    lines = sum(len(np.unique(part.values(axis)[samples])) for axis in (ROW, COLUMN))
    if samples.sum() < max(_FEWEST_SAMPLES, 2.5 * lines):
        return "it has too few samples"
    separated = z_prime(*(part.values("score")[part.having(role)] for role in (POSITIVE, NEGATIVE))) > 0
    if wanted or not separated:
        return None
    active = min((percent[samples] > 50).mean() for percent in (part.percent, part.percent - part.gradient))
    return "too many of its samples are active" if active >= _MOSTLY_ACTIVE else None


def _polished(part: _Part, usual_window: float) -> dict[str, Floats]:
    """Controls take no part: they lie in columns of their own, and the positive ones are not inactive."""
    samples, scores = part.having(SAMPLE), part.values("score")
    rows, columns = (part.values(axis)[samples] for axis in (ROW, COLUMN))
    height, width = plate_shape(map(Well._make, part.wells.select(ROW, COLUMN).rows()))
    edge = 0.5 ** np.minimum.reduce([rows - 1, height - rows, columns - 1, width - columns])
    rows, columns = _well_filled(rows), _well_filled(columns)
    b_score, deviation = np.full((2, len(scores)), np.nan)
    b_score[samples] = b_scores(scores[samples], rows, columns)
    deviation[samples], noise = plate_deviations(part.values("steady")[samples], rows, columns, edge)
    steady = part.values("steady")
    shift = deviation * noise if noise > 0 else np.where(samples, steady - np.median(steady[samples]), np.nan)
    return {
        "robust_z": _robust_z(scores, samples),
        "b_score": b_score,
        DEVIATION: deviation * np.sign(usual_window) / _sparseness(part, samples, noise),
        SAMPLING: shift * np.sign(usual_window) / _standard_errors(part, samples),
    }


def _against_controls(part: _Part, usual_window: float) -> dict[str, Floats]:
    """In windows between the controls, so that plates of different gain share one null."""
    negatives, steady = part.having(NEGATIVE), part.values("steady")
    count = int(negatives.sum())
    window = math.copysign(np.fmax(abs(part.window("steady")), abs(usual_window) / 2), usual_window)
    shift = steady - part.mean("steady", NEGATIVE)
    deviation, sampling = shift / window, np.full(len(steady), np.nan)
    # This equals the distance from the mean of the others, in units of that distance's own spread.
    deviation[negatives] *= math.sqrt(count / (count - 1)) if count > 1 else math.nan
    if count > 1:
        deviation /= np.where(negatives, 1, _sparseness(part, negatives, float(steady[negatives].std(ddof=1))))
        sampling = shift * np.sign(usual_window) / _standard_errors(part, negatives)
    robust_z = _robust_z(part.values("score"), negatives)
    if part.values(SEEN)[negatives].any():  # Every other well would score higher than these.
        robust_z = deviation = sampling = np.full(len(steady), np.nan)
    return {"robust_z": robust_z, "b_score": np.full(len(steady), np.nan), DEVIATION: deviation, SAMPLING: sampling}


def _robust_z(scores: Floats, reference: Mask) -> Floats:
    if reference.sum() < 2:
        return np.full(len(scores), np.nan)
    return np.asarray((scores - np.median(scores[reference])) / (robust_spread(scores[reference]) or np.nan))


def _standard_errors(part: _Part, reference: Mask) -> Floats:
    """Of each well's score, if its cells varied as the reference wells' do."""
    of_a_cell = np.median(part.values("cell_sd")[reference]) or np.nan
    return np.asarray(of_a_cell / np.sqrt(np.maximum(part.values("scored_cells"), 1)))


def _sparseness(part: _Part, reference: Mask, noise: float) -> Floats:
    """How many times noisier than the reference wells each well is, for having fewer cells."""
    variances = np.nan_to_num(_standard_errors(part, reference)) ** 2
    extra = np.maximum(variances - np.median(variances[reference]), 0)
    return np.asarray(np.sqrt(1 + extra / noise**2)) if noise else np.ones(len(extra))


def _well_filled(lines: Floats) -> Floats:
    """A row or column with too few wells for an effect of its own shares that of the nearest."""
    names, counts = np.unique(lines, return_counts=True)
    filled = names[counts >= min(_FEWEST_IN_LINE, counts.max())]
    return np.asarray(filled[np.abs(lines[:, None] - filled).argmin(axis=1)])
