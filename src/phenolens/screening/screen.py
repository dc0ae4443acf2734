"""The job: a score for each well, the assay's quality, hits and dose curves."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenolens.errors import InputError, Problem
from phenolens.files import PathLike
from phenolens.formats.tables import check_table_path, write_table
from phenolens.formats.tables.writing import write_workbook
from phenolens.model_folders import refuse_model_folder
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.report.page import PAGE, SUMMARY
from phenolens.screening.class_counts import count_classes
from phenolens.screening.comparison import compare
from phenolens.screening.controls import ROLE
from phenolens.screening.curves import fit_curves
from phenolens.screening.design import ASSAY, DOSE, GENE, NUMBER, TREATMENT, UNIT, Design
from phenolens.screening.flags import FLAGS, flag_wells
from phenolens.screening.hits import NUMBERS, call_hits, summarise_genes
from phenolens.screening.layout import KEYS
from phenolens.screening.learned import Learned
from phenolens.screening.normalising import METHOD, normalise
from phenolens.screening.quality import plate_quality
from phenolens.screening.readouts import HitRate, Measured, Readout
from phenolens.screening.result import ScreenResult
from phenolens.screening.settings import FEWEST_CELLS, LOG_MEAN, ScreenSettings
from phenolens.screening.well_cells import WellReader
from phenolens.study.study import PROBLEM
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Runner

WORKBOOK = "screen.xlsx"

_OF_A_WELL = (
    *(*KEYS, ASSAY, TREATMENT, DOSE, UNIT, GENE, ROLE, "score", "score_low", "score_high", "percent", "robust_z"),
    *("b_score", "p", "q", "hit", FLAGS, "cells", "scored_cells", "viability", "fields", "bad_fields", METHOD),
)
_OPTIONAL_TABLES = ("genes", "classes", "curves", "comparison")


def screen(
    study: PathLike | Workspace,
    settings: ScreenSettings,
    *,
    output: PathLike | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> ScreenResult:
    """Score every well, judge every plate and call hits. `output` is a folder for the tables and the report.

    The study keeps the latest result, for its plate browser.
    """
    work, runner = Workspace.of(study), runner or Runner()
    refuse_model_folder(output)
    if output is not None:
        check_table_path(Path(output) / "wells.csv")
    revision, now = work.study.revision(), work.now()
    if not now.cells.measured:
        raise InputError(f"{work.study.folder} has no measured cells yet. Measure them with `phenolens run`.")
    reader, design = WellReader(now, runner), Design.of(now, settings)
    readout = _readout(now, settings) or Learned.fit(reader, design, seed)
    scores = readout.score(reader, design.wells)
    fewest = FEWEST_CELLS if settings.min_cells is None else settings.min_cells
    wells, empty = flag_wells(design.wells.hstack(scores.table), work.study.verdicts(), fewest)
    wells, turned = normalise(wells, design, settings.normalise)
    calls = call_hits(wells, settings.rate)
    curves = fit_curves(wells, runner) if settings.dose else None
    logarithmic = isinstance(readout, Measured) and readout.summary == LOG_MEAN
    plates, doubtful = plate_quality(
        wells, curves, logarithmic=logarithmic, learned=isinstance(readout, Learned), seed=seed
    )
    frames = {"wells": _well_table(wells, calls.treatments, design), "plates": plates, "treatments": calls.treatments}
    problems = [*doubtful, *turned, *calls.problems, *scores.problems, *empty, *design.layout.problems]
    if settings.gene:
        frames["genes"] = summarise_genes(calls.treatments, settings.rate)
    if isinstance(readout, HitRate):
        frames["classes"] = count_classes(reader, design.wells, readout.labelling)
    if curves is not None:
        frames["curves"] = curves
    if not settings.brief:
        runner.progress.note("Comparing read-outs and classifiers")
        frames["comparison"] = compare(now, design, readout, seed, replace(runner, progress=Progress()))
        if isinstance(readout, Learned) and not plates["z_prime"].count():  # All its rows learn from the same wells.
            frames["comparison"] = frames["comparison"].with_columns(z_prime=pl.lit(None, pl.Float64))
    result = ScreenResult(readout.title, settings, frames, problems + work.study.problems(PROBLEM), revision, seed)
    files = {} if output is None else _write(result, Path(output))
    try:
        result.keep(work.study.folder, files)
    except OSError as error:
        result.problems.append(Problem(str(work.study.folder), f"cannot keep this screen for the workbench: {error}"))
    return result if output is None else replace(result, report=Path(output) / PAGE)


def _readout(now: Snapshot, settings: ScreenSettings) -> Readout | None:
    if settings.classes is not None and settings.hits is not None:
        return HitRate.parse(now, settings.classes, settings.hits, settings.ignore)
    return None if settings.readout is None else Measured.parse(now, settings.readout, settings.summary)


def _well_table(wells: pl.DataFrame, treatments: pl.DataFrame, design: Design) -> pl.DataFrame:
    """A well's p, q and hit are those of its treatment."""
    calls = treatments.select(pl.col(NUMBERS).alias(NUMBER), "p", "q", "hit").explode(NUMBER)
    wells = wells.join(calls, on=NUMBER, how="left", maintain_order="left").with_columns(pl.col("hit").fill_null(False))
    return wells.select(*(name for name in _OF_A_WELL if name in wells.columns), *design.layout.described)


def _write(result: ScreenResult, folder: Path) -> dict[str, bytes]:
    """Returns the files that the workbench offers."""
    tables = result.tables
    for title, table in tables.items():
        write_table(table, folder / f"{title}.csv")
    for title in _earlier_tables(folder) - set(tables):  # They would pass for this screen's.
        (folder / f"{title}.csv").unlink(missing_ok=True)
    notices = pl.DataFrame({"notice": [str(problem) for problem in result.problems]}, schema={"notice": pl.String})
    write_workbook({**tables, "notices": notices}, folder / WORKBOOK)
    return {path.name: path.read_bytes() for path in (folder / WORKBOOK, result.as_report().write(folder))}


def _earlier_tables(folder: Path) -> set[str]:
    """Those that a screen wrote here before. A user's own `genes.csv` is not among them."""
    try:
        return set(json.loads((folder / SUMMARY).read_text("utf-8"))["tables"]) & set(_OPTIONAL_TABLES)
    except (OSError, ValueError, LookupError, TypeError):
        return set()
