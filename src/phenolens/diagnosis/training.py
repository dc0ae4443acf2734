"""`diagnose train`: from patients' labels to a validated model that stands alone."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from phenolens.diagnosis.cell_scores import free_name, label_cells
from phenolens.diagnosis.cohort import Cohort, chosen_by_person, find_cohort
from phenolens.diagnosis.findings import Findings, most_novelty
from phenolens.diagnosis.folder import DESCRIPTION, Description, DiagnosisModel
from phenolens.diagnosis.galleries import deciding_galleries, telling_features
from phenolens.diagnosis.learner import Learner
from phenolens.diagnosis.patients import as_typed, named, study_problems
from phenolens.diagnosis.result import TrainedDiagnosis
from phenolens.diagnosis.settings import AUTO, CHOSEN, DiagnosisSettings
from phenolens.diagnosis.shortcuts import auc_within_batches, suspect_features, try_shortcuts
from phenolens.diagnosis.sources import TABLE, Source, choose_reader
from phenolens.diagnosis.validation import validate_by_patient
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike, copy_together, scratch_folder
from phenolens.formats.tables import write_table
from phenolens.learning.assessment import repeated_folds
from phenolens.learning.bags import Bags
from phenolens.learning.folds import Folds
from phenolens.model_folders import claim_folder
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner

_CLOSED_FORM = (AUTO, "naive", CHOSEN)
_TABLES = _PATIENTS, _CELLS = "patients.csv", "cells.parquet"


def train_diagnosis(
    study: PathLike | Workspace, settings: DiagnosisSettings, output: PathLike, *, runner: Runner | None = None
) -> TrainedDiagnosis:
    """Learn a diagnosis from patients' labels, test it on held-out patients, and write the model to `output`.

    The cells' out-of-fold scores become a labelling of the study. Only the encoding of cells spreads over a cluster.
    """
    workspace, folder, seed = Workspace.of(study), Path(output), settings.seed or 0
    runner = runner or Runner()
    cohort = find_cohort(now := workspace.now(), settings)
    name = free_name(workspace, settings.name or "Disease_cells", cohort.patients.within)
    reader, unused = choose_reader(now, cohort, settings)
    rows, notices = _cells_to_use(cohort, reader.source, settings)
    notices += reader.check(now, rows.values)
    chosen, repeats = _chosen(now, cohort, rows, settings), _folds(cohort, reader.source, settings)
    claim_folder(folder, "diagnose train", _TABLES)

    runner.require_shared(now.cells.study.folder)
    bags, features = reader.read(now, rows, runner)
    if reader.source.kind == TABLE:
        notices += suspect_features(cohort, bags, features)
    # The validation's encoders train side by side, and the last one alone.
    turns = -(-sum(map(len, repeats)) // runner.workers) + 1
    learner = Learner(
        settings.kind,
        bags,
        cohort.truth,
        cohort.covariates,
        chosen,
        seed,
        trains=reader.source.kind if reader.source.is_learned else None,
        steps=settings.steps,
        minutes=None if settings.minutes is None else settings.minutes / turns,
        runner=runner,
    )
    permutations = settings.permutations or (99 if settings.kind in _CLOSED_FORM else 39)
    with threadpool_limits(1, "blas"):
        validated = validate_by_patient(learner, repeats, permutations)
        runner.progress.note("Training on all patients")
        fitted, _ = learner.fit(np.arange(len(bags)))
        baselines = try_shortcuts(now, cohort, repeats, validated)
    findings = Findings.of(cohort, validated, baselines, auc_within_batches(now, cohort, validated.from_cells))

    about = Description(
        kind=settings.kind,
        label=as_typed(cohort.label),
        classes=list(cohort.classes),
        diseases=cohort.diseases,
        within=settings.within,
        source=reader.source,
        covariates=fitted.covariates,
        fewest_cells=settings.min_cells or findings.fewest_cells,
        most_novelty=most_novelty(validated.novelty),
        missing=float(np.isnan(bags.values).mean()),
        patients=cohort.patients.names,
        samples=sorted({each for own in cohort.patients.fingerprints(now) for each in own}),
        warnings=findings.warnings,
    )
    if (strange := validated.novelty > about.most_novelty).any():
        notices.append(
            f"The cells of {named(cohort.patients.names, strange)} are unlike the others'. They count in the scores "
            "here, but a new patient like them would get no call."
        )
    notices = [*findings.warnings, *cohort.notices, *notices, *study_problems(now)]
    model = DiagnosisModel(about, fitted, reader)
    explanations = list(deciding_galleries(now, cohort, rows, validated.cells, reader.source.framing))
    for code in cohort.diseases if features else ():
        explanations.append(telling_features(bags, features, validated.cells[:, code], cohort.title(code)))
    trained = TrainedDiagnosis(
        folder=folder,
        settings=settings,
        model=model,
        cohort=cohort,
        rows=rows,
        validated=validated,
        findings=findings,
        repeats=repeats,
        labelling=name,
        unused=unused,
        notices=notices,
        explanations=explanations,
        simulated=any(record.pixels and record.pixels.simulated for record in now.cells.records.values()),
    )
    _write(trained, now)
    scores, how = validated.cells[:, cohort.diseases], {"kind": settings.kind, "out_of_fold": True}
    label_cells(workspace, now, name, rows.values, scores, about.titles, within=cohort.patients.within, settings=how)
    return trained


def _write(trained: TrainedDiagnosis, now: Snapshot) -> None:
    """All files or none, so that a failure leaves an earlier model whole."""
    with scratch_folder() as scratch:
        trained.model.save(scratch)
        trained.as_report().write(scratch)
        write_table(trained.patients(), scratch / _PATIENTS)
        write_table(trained.cells(now), scratch / _CELLS)
        copy_together(sorted(scratch.iterdir(), key=lambda path: path.name == DESCRIPTION), trained.folder)


def _cells_to_use(cohort: Cohort, source: Source, settings: DiagnosisSettings) -> tuple[Bags, list[str]]:
    rows, most = cohort.patients.rows, settings.max_cells or source.cells_of_each(len(cohort.patients))
    if not (larger := np.count_nonzero(rows.sizes > most)):
        return rows, []
    notice = (
        f"Of {counted(int(larger), 'patient')} with more, a random {counted(most, 'cell')} each were used and scored. "
        "If diseased cells are rarer than a few in that many, raise --max-cells."
    )
    return rows.thinned(most, np.random.default_rng(settings.seed or 0)), [notice]


def _chosen(now: Snapshot, cohort: Cohort, rows: Bags, settings: DiagnosisSettings) -> NDArray[np.bool_]:
    if settings.chosen is None:
        return np.zeros(len(rows.values), np.bool_)
    chosen: NDArray[np.bool_] = chosen_by_person(now, settings.chosen)[rows.values]
    has_some = rows.holding(chosen).means() > 0
    if few := [cohort.title(code) for code in cohort.diseases if has_some[cohort.truth == code].sum() < 2]:
        raise InputError(
            f"{settings.chosen} has cells of fewer than two patients with {listing(few)}, so nothing is left to learn "
            "from when one is held out. Label diseased cells in more patients."
        )
    return chosen


def _folds(cohort: Cohort, source: Source, settings: DiagnosisSettings) -> list[Folds]:
    """A row is a patient. Every fold holds each class, and so no fold takes more than a third of a class of three."""
    counts, is_cheap = np.bincount(cohort.truth), settings.kind in _CLOSED_FORM and not source.is_learned
    folds = 3 if counts.min() == 3 else min(settings.folds or 5, int(counts.min()))
    repeats = settings.repeats or (5 if is_cheap else 2)
    return repeated_folds(cohort.truth, folds=folds, repeats=repeats, seed=settings.seed or 0)
