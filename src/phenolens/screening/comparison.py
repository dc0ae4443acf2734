"""Read-outs and classifiers side by side, by accuracy on cells and Z' on wells (Horvath et al. 2011, Table 2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from phenolens.columns import PLATE, TIME
from phenolens.errors import InputError
from phenolens.learning.classifier import train_classifier
from phenolens.learning.estimators import QUICK, TITLES
from phenolens.learning.fitting import capped_sample
from phenolens.learning.folds import make_folds
from phenolens.learning.information_gain import best_features
from phenolens.learning.scores import averaged_roc
from phenolens.phenotyping.classifying.inputs import read_matrix
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE
from phenolens.screening.design import ASSAY, EXPERIMENT, NUMBER, Design, parts
from phenolens.screening.figures import ROC
from phenolens.screening.layout import IMAGES
from phenolens.screening.learned import Learned, learnable_features, some_cells
from phenolens.screening.readouts import SEEN, HitRate, Readout
from phenolens.screening.well_cells import Matrix, WellReader
from phenolens.stats.assay_quality import z_prime
from phenolens.tasks.runner import Runner

Floats = NDArray[np.float64]

_MOST_EXPERIMENTS, _MOST_WELLS, _MOST_CELLS, _MOST_EXAMPLES = 6, 48, 20_000, 2000
_FOLDS = 4
_KINDS = ("bayes", QUICK)
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys([ASSAY, TIME, "readout", "accuracy_on"], pl.String),
    **dict.fromkeys(["accuracy", "auc", "z_prime"], pl.Float64),
    "chosen": pl.Boolean,
    **dict.fromkeys(ROC, pl.List(pl.Float64)),
}
_CONTROL_CELLS = "control cells"


@dataclass(frozen=True)
class _Cells:
    values: Matrix
    wells: NDArray[np.intp]
    """Each cell's `NUMBER`."""
    hits: NDArray[np.bool_]


def compare(now: Snapshot, design: Design, chosen: Readout, seed: int, runner: Runner) -> pl.DataFrame:
    """On the control wells of a few plates. Z' is the median over those, and all that is learned is held out by well.

    Classifiers learn from people's labels if the hit rate has any, and else from the control cells.
    """
    reader = WellReader(now, runner)
    experiments = [_some_controls(own) for _, own in parts(design.wells, EXPERIMENT)]
    experiments = [own for own in experiments if own.height][-_MOST_EXPERIMENTS:]
    few = Design(pl.concat([design.wells.clear(), *experiments]), design.layout, design.columns)
    rates = [chosen, *_rivals(reader, chosen)] if isinstance(chosen, HitRate) else []
    readouts: list[Readout] = [chosen, *(rate for rate in rates[1:] if (rate.labelling.original != NONE).any())]
    try:
        features = learnable_features(now, design)
        readouts += [] if isinstance(chosen, Learned) or not experiments else [Learned.fit(reader, few, seed)]
    except InputError:  # Nothing can be learned from these cells, which a chosen read-out does not need.
        features = []
    labelled = _labelled_by_people(reader, rates)
    examples = _labelled_cells(reader, design, labelled, features, seed) if labelled and features else None
    basis = "labelled cells" if examples else _CONTROL_CELLS
    rows = []
    for controls in experiments:
        experiment = controls.select(EXPERIMENT).row(0, named=True)
        for readout in readouts:
            table = readout.score(reader, controls).table
            scores = table.select(pl.when(~pl.col(SEEN)).then("score")).to_series().to_numpy()
            accuracy, on = _accuracy(reader, readout, controls, scores, labelled)
            found = {"readout": readout.title, "accuracy": accuracy, "accuracy_on": on, "chosen": readout is chosen}
            rows.append(experiment | found | {"z_prime": _typical_z_prime(controls, scores)})
        if not features:
            continue
        cells = _control_cells(reader, controls, features)
        for found in _classifiers(examples or cells, cells, controls, seed, runner):
            rows.append(experiment | found | {"accuracy_on": basis, "chosen": False})
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)


def _some_controls(experiment: pl.DataFrame) -> pl.DataFrame:
    """Those of the first plates that have two of each kind."""
    controls = experiment.filter(pl.col(ROLE).is_in([POSITIVE, NEGATIVE]))
    controls = controls.filter(*((pl.col(ROLE) == role).sum().over(PLATE) >= 2 for role in (POSITIVE, NEGATIVE)))
    return controls.filter(pl.col(PLATE).is_in(controls[PLATE].head(_MOST_WELLS).implode()))


def _rivals(reader: WellReader, chosen: HitRate) -> Iterator[HitRate]:
    """The other labellings that have the same classes, such as a ruler's beside a classifier's."""
    for labelling in map(reader.now.labelling, reader.now.made_labellings):
        if labelling.name != chosen.labelling.name and set(chosen.hits) < set(labelling.outline()):
            yield HitRate(labelling, chosen.hits, chosen.ignored)


def _labelled_by_people(reader: WellReader, rates: list[HitRate]) -> HitRate | None:
    """The hit rate whose labelling has people's labels of both hits and non-hits."""
    return next((rate for rate in rates if {0.0, 1.0} <= set(_truth(reader, rate)[1].tolist())), None)


def _truth(reader: WellReader, rate: HitRate) -> tuple[NDArray[np.intp], Floats]:
    rows = np.flatnonzero(rate.labelling.by_person & reader.now.included)
    calls = rate.by_class[rate.labelling.codes[rows]]
    return rows[~np.isnan(calls)], calls[~np.isnan(calls)]


def _labelled_cells(reader: WellReader, design: Design, rate: HitRate, features: list[str], seed: int) -> _Cells:
    rows, calls = _truth(reader, rate)
    kept = capped_sample(calls.astype(np.intp), _MOST_EXAMPLES, seed)
    well_of = {image: number for number, images in design.wells.select(NUMBER, IMAGES).rows() for image in images}
    wells = [well_of.get(cell.image, -1) for cell in reader.now.cells.addresses(rows[kept])]
    return _Cells(read_matrix(reader.now, rows[kept], features), np.array(wells), calls[kept] == 1)


def _control_cells(reader: WellReader, controls: pl.DataFrame, features: list[str]) -> _Cells:
    each = _MOST_CELLS // controls.height
    wells = reader.map(partial(some_cells, each), controls, features, "Reading the controls")
    counts = [len(well) for well in wells]
    numbers, hits = controls[NUMBER].to_numpy().astype(np.intp), (controls[ROLE] == POSITIVE).to_numpy()
    return _Cells(np.concatenate(wells), numbers.repeat(counts), hits.repeat(counts))


def _classifiers(
    examples: _Cells, cells: _Cells, controls: pl.DataFrame, seed: int, runner: Runner
) -> Iterator[dict[str, Any]]:
    """For each, how well it calls the `examples`, and the Z' of its hit rates among the control wells' `cells`."""
    wells, first = np.unique(np.r_[examples.wells, cells.wells], return_index=True)
    kinds = np.r_[examples.hits, cells.hits][first]
    if kinds.all() or not kinds.any():
        return
    fold_of = make_folds(kinds, folds=_FOLDS, seed=seed).of_row
    example_folds, cell_folds = (fold_of[np.searchsorted(wells, each.wells)] for each in (examples, cells))
    folds = np.unique(fold_of).tolist()
    if any(len(np.unique(examples.hits[example_folds != fold])) < 2 for fold in folds):
        return
    count = cells.values.shape[1]
    trials = [(kind, most) for most in sorted({min(2, count), count}) for kind in _KINDS]
    judged = [(examples, example_folds)] * (examples is not cells) + [(cells, cell_folds)]
    found = [np.zeros((len(trials), len(own.hits))) for own, _ in judged]

    def hold_out(fold: int) -> None:
        """Fill in the probability of a hit for the fold's own cells."""
        seen = np.flatnonzero(example_folds != fold)
        seen = seen[capped_sample(examples.hits[seen].astype(np.intp), _MOST_EXAMPLES, seed)]
        values, hits = examples.values[seen], examples.hits[seen]
        best = best_features(np.nan_to_num(values), hits.astype(np.intp), min(2, count))
        unseen = [own.values[held == fold] for own, held in judged]
        for trial, (kind, most) in enumerate(trials):
            columns = best if most < count else slice(None)
            model = train_classifier(values[:, columns], hits, kind=kind, seed=seed)
            for chances, own, (_, held) in zip(found, unseen, judged, strict=True):
                chances[trial, held == fold] = model.probabilities(own[:, columns])[:, 1]

    with threadpool_limits(1, "blas"):
        list(runner.local.map(hold_out, folds, "Comparing classifiers"))
    members = cells.wells == controls[NUMBER].to_numpy()[:, None]
    sizes = np.where(members.any(axis=1), members.sum(axis=1), np.nan)
    for (kind, most), of_examples, of_cells in zip(trials, found[0], found[-1], strict=True):
        roc = averaged_roc(examples.hits, of_examples[None])
        yield {
            "readout": f"{TITLES[kind]} on {f'the best {most}' if most < count else f'all {count}'} features",
            "accuracy": float(((of_examples > 0.5) == examples.hits).mean()),
            "auc": roc.auc,
            "z_prime": _typical_z_prime(controls, (members & (of_cells > 0.5)).sum(axis=1) / sizes),
            **{name: getattr(roc, name).tolist() for name in ROC},
        }


def _accuracy(
    reader: WellReader, readout: Readout, controls: pl.DataFrame, scores: Floats, labelled: HitRate | None
) -> tuple[float, str | None]:
    """A number calls a cell by which side it lies of the middle between the other control wells."""
    if isinstance(readout, HitRate) and labelled:
        rows, truth = _truth(reader, labelled)
        calls = readout.by_class[readout.labelling.original[rows]]
        fair = ~np.isnan(calls) & ~_trained_on(readout.labelling, rows)
        return (float((calls == truth)[fair].mean()), "labelled cells") if fair.any() else (np.nan, None)
    positive, known = (controls[ROLE] == POSITIVE).to_numpy(), np.isfinite(scores)
    if min((positive & known).sum(), (~positive & known).sum()) < 2:
        return np.nan, None
    others = known & ~np.eye(len(scores), dtype=np.bool_)
    high, low = (np.array([scores[own & side].mean() for own in others]) for side in (positive, ~positive))
    middles = np.full(len(scores), 0.5) if isinstance(readout, HitRate) else (high + low) / 2
    right = readout.map_cells(reader, controls, partial(_called_right, middles, (high > low) == positive))
    return float(np.concatenate(right).mean()), _CONTROL_CELLS


def _called_right(middles: Floats, above: NDArray[np.bool_], well: int, values: Floats) -> NDArray[np.bool_]:
    """`above` says of each well whether its cells should lie above its middle."""
    return np.asarray((values[np.isfinite(values)] > middles[well]) == above[well])


def _trained_on(labelling: Labelling, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.zeros(len(rows), np.bool_) if labelling.trained_on is None else labelling.trained_on[rows]


def _typical_z_prime(controls: pl.DataFrame, scores: Floats) -> float | None:
    sides = (pl.col("score").filter(pl.col(ROLE) == role).alias(role) for role in (POSITIVE, NEGATIVE))
    plates = controls.with_columns(score=scores).group_by(PLATE).agg(sides).drop(PLATE)
    typical = pl.Series([z_prime(*plate) for plate in plates.rows()]).drop_nans().median()
    return typical if isinstance(typical, float) else None
