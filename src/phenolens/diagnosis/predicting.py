"""`diagnose predict`: a model's call for each patient of a study, or its reason for making none."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import bare
from phenolens.diagnosis.cell_scores import by_class, free_name, label_cells
from phenolens.diagnosis.folder import Description, DiagnosisModel
from phenolens.diagnosis.learner import Reading
from phenolens.diagnosis.patients import Column, Patients, as_typed, lacking, study_problems
from phenolens.diagnosis.settings import RESEARCH_USE
from phenolens.display import Described, warned
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import write_table
from phenolens.formats.tables.writing import check_table_path
from phenolens.learning.bags.bags import Floats
from phenolens.phenotyping.choosing import find_column
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner

NO_CALL = "no call"

_CELLS_AT_ONCE = 20_000
_MORE_MISSING = 0.25


@dataclass(frozen=True)
class Diagnoses(Described):
    """A model's calls of the patients of a study."""

    table: pl.DataFrame
    """A row for each patient: `call`, `p_<class>`, `share_<class>`, `cells`, `trained_on` and `note`."""
    labelling: str
    warnings: list[str]

    def facts(self) -> dict[str, str]:
        calls = {
            call.capitalize() if call == NO_CALL else f"Called {call}": f"{count:,}"
            for call, count in Counter(self.table["call"].sort()).items()
        }
        scores = f"the labelling {bare(self.labelling)}"
        return {"Patients": f"{len(self.table):,}", **calls, "Cells' scores": scores, "Note": RESEARCH_USE}

    def shown(self) -> dict[str, str]:
        return warned(self.facts(), self.warnings)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {"patients": self.table}


def diagnose(
    study: PathLike | Workspace,
    model: PathLike | DiagnosisModel,
    patient: str,
    output: PathLike | None = None,
    *,
    name: str = "Predicted_cells",
    min_cells: int | None = None,
    runner: Runner | None = None,
) -> Diagnoses:
    """Call each patient from all their cells, and write the table to `output`. The cells' scores become a labelling.

    A patient with too few cells, or with cells unlike those in training, gets no call and no probabilities.
    """
    workspace, runner = Workspace.of(study), runner or Runner()
    runner.require_shared(workspace.study.folder)
    if output is not None:
        check_table_path(Path(output))
    model = model if isinstance(model, DiagnosisModel) else DiagnosisModel.load(model)
    about, now = model.about, workspace.now()
    patients = Patients.of(now, patient, about.within)
    name, covariates = free_name(workspace, name, patients.within), _covariates(now, patients, about)
    warnings = [*(f"In validation: {each}" for each in about.warnings), *model.reader.check(now, patients.rows.values)]
    reading, missing = _read(now, patients, covariates, model, runner)

    fewest = about.fewest_cells if min_cells is None else min_cells
    refusals = _refusals(patients, reading, missing, covariates, about, fewest)
    called, trained_on = np.array([not each for each in refusals]), _trained_on(now, patients, about)
    scores, gaps = reading.cells[:, about.diseases], _gaps(covariates, about, len(patients))
    table = pl.DataFrame(
        [
            pl.Series("patient", patients.names),
            pl.Series("call", np.where(called, np.take(about.classes, reading.probabilities.argmax(axis=1)), NO_CALL)),
            *by_class("p", about.classes, np.where(called[:, None], reading.probabilities, np.nan)),
            *by_class(
                "share",
                [about.classes[code] for code in about.diseases],
                np.where(called[:, None], patients.rows.holding(scores).means(), np.nan),
            ),
            pl.Series("cells", patients.rows.sizes, pl.Int64),
            pl.Series("trained_on", trained_on),
            pl.Series("note", [refusal or gap or None for refusal, gap in zip(refusals, gaps, strict=True)], pl.String),
        ]
    )
    empty = [(each, NO_CALL, 0, each in about.patients, "no cells") for each in patients.empty]
    unseen = pl.DataFrame(empty, table.select("patient", "call", "cells", "trained_on", "note").schema, orient="row")
    table = pl.concat([table, unseen], how="diagonal")
    if output is not None:
        write_table(table, Path(output))
    kept = patients.rows.to_cells(called)
    label_cells(
        workspace,
        now,
        name,
        patients.rows.values[kept],
        scores[kept],
        about.titles,
        within=patients.within,
        settings={"kind": about.kind, "model": about.weights},
        trained_on=patients.rows.to_cells(trained_on)[kept],
    )
    return Diagnoses(table, name, [*warnings, *_warnings(table, patients), *study_problems(now)])


def _read(
    now: Snapshot, patients: Patients, covariates: dict[str, Column], model: DiagnosisModel, runner: Runner
) -> tuple[Reading, Floats]:
    """What the model makes of the patients, a few at a time, and the share of each one's values that is missing."""
    readings, missing = [], []
    turns = np.unique(patients.rows.starts // _CELLS_AT_ONCE, return_inverse=True)[1]
    for turn in range(count := int(turns.max()) + 1):
        own, part = np.flatnonzero(turns == turn), f"Part {turn + 1} of {count}. " * (count > 1)
        bags, _ = model.reader.read(now, patients.rows.take(own), runner.for_part(part))
        missing += [np.isnan(cells).mean() for cells in bags.parts()]
        columns = {name: column[own] for name, column in covariates.items()}
        readings.append(model.fitted.read(model.fitted.features(bags), columns))
    return Reading(*map(np.concatenate, zip(*readings, strict=True))), np.array(missing)


def _covariates(now: Snapshot, patients: Patients, about: Description) -> dict[str, Column]:
    columns, numbers = {}, about.covariates.numbers
    for name in (*numbers, *about.covariates.texts):
        try:
            column = find_column(now, as_typed(name))
        except InputError:
            raise InputError(
                f"The model needs the covariate {as_typed(name)}, which {now.cells.study.folder} lacks. "
                "Add a sample table that has it, with `phenolens add STUDY --samples TABLE`."
            ) from None
        columns[name] = patients.numbers(now, column) if name in numbers else patients.texts(now, column)
    return columns


def _refusals(
    patients: Patients,
    reading: Reading,
    missing: Floats,
    covariates: dict[str, Column],
    about: Description,
    fewest: int,
) -> list[str]:
    """For each patient, why there is no call; empty if there is one."""

    def refusal(at: int, cells: int, novelty: float, share: float) -> str:
        if cells < fewest:
            return f"too few cells: {cells:,}, and a call needs {fewest:,}"
        if share > about.missing + _MORE_MISSING:
            return f"{share:.0%} of the cells' values are missing"
        if not novelty <= about.most_novelty:
            return f"cells unlike the training set: distance {novelty:.2f}, and the limit is {about.most_novelty:.2f}"
        for name, number in about.covariates.numbers.items():
            low, high = number.plausible or (-np.inf, np.inf)
            if (value := covariates[name][at]) < low or value > high:
                return f"{as_typed(name)} is {value:g}, far from any in training; check its unit"
        return ""

    return list(map(refusal, range(len(patients)), patients.rows.sizes, reading.novelty, missing))


def _gaps(covariates: dict[str, Column], about: Description, patients: int) -> list[str]:
    """For each patient, the covariates that could not be used."""
    texts = about.covariates.texts
    unusable = {
        as_typed(name): np.array([each not in texts[name] for each in column]) if name in texts else lacking(column)
        for name, column in covariates.items()
    }
    lacks = [[name for name, mask in unusable.items() if mask[at]] for at in range(patients)]
    return [f"{listing(own)} missing or new, so a neutral value stood in" if own else "" for own in lacks]


def _trained_on(now: Snapshot, patients: Patients, about: Description) -> NDArray[np.bool_]:
    names, samples = set(about.patients), set(about.samples)
    known = zip(patients.names, patients.fingerprints(now), strict=True)
    return np.array([name in names or not samples.isdisjoint(own) for name, own in known])


def _warnings(table: pl.DataFrame, patients: Patients) -> list[str]:
    warnings = [f"Left out: {listing(patients.left_out)}."] if patients.left_out else []
    if len(seen := table.filter("trained_on")["patient"]):
        warnings.append(
            f"{counted(len(seen), 'patient')} had the name or the images of one in training: {listing(seen, 5)}. "
            "Such calls say nothing about the model's accuracy; its patients.csv has the out-of-fold ones."
        )
    if noted := table.drop_nulls("note").select("patient", "note").rows():
        warnings.append(f"{listing((f'{name} ({note})' for name, note in noted), 5)}.")
    return warnings
