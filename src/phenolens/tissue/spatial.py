"""The job: a labelling's spatial read-outs for each image, and for a cohort."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from phenolens.columns import bare
from phenolens.errors import Problem, listing
from phenolens.files import PathLike
from phenolens.formats.tables import write_table
from phenolens.model_folders import refuse_model_folder
from phenolens.phenotyping.recipes import InNode
from phenolens.phenotyping.tree import ROOT
from phenolens.phenotyping.workspace import Workspace
from phenolens.report import Report
from phenolens.report.reported import Reported
from phenolens.tasks.runner import Runner
from phenolens.tissue.cohort import cohort_of, comparisons, per_patient
from phenolens.tissue.maps import CellMaps
from phenolens.tissue.neighbourhoods import Neighbourhoods, find_neighbourhoods
from phenolens.tissue.readouts import counts, read_out
from phenolens.tissue.report import finding, spatial_report
from phenolens.tissue.settings import SpatialSettings


@dataclass(frozen=True)
class SpatialResult(Reported):
    cells: CellMaps
    tables: dict[str, pl.DataFrame]
    """`counts`, `distances`, `enrichment`, `neighbourhoods` and `neighbourhood_composition`; with `patient`,
    `patients`; with `compare`, `comparisons`."""
    neighbourhoods: Neighbourhoods
    problems: list[Problem]
    settings: dict[str, object]
    report: Path | None = None

    def facts(self) -> dict[str, str]:
        facts = {"Cells": self.cells.extent, "Found": finding(self), "Tables": listing(self.tables)}
        return facts | ({"Report": str(self.report)} if self.report else {})

    def as_report(self) -> Report:
        return spatial_report(self)


def spatial(
    study: PathLike | Workspace,
    classes: str,
    settings: SpatialSettings | None = None,
    *,
    output: PathLike | None = None,
    name: str | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> SpatialResult:
    """Count the classes of a labelling, measure which of them lie together, and compare patients.

    `output` is a folder for the tables and the report. With `name`, the neighbourhoods become a labelling.
    """
    refuse_model_folder(output)
    work = Workspace.of(study)
    settings, runner, now = settings or SpatialSettings(), runner or Runner(), work.now()
    if name:
        work.free_labelling(name)
    cells = CellMaps.of(now, classes, settings.within)
    cohort, unplaced = cohort_of(now, cells, settings.patient, settings.compare) if settings.patient else (None, [])
    spare = 1 if runner.executor else max(1, runner.workers // len(cells.maps))  # A lone slide gets all the workers.
    images = list(runner.map(partial(read_out, cells.classes, settings, seed, spare), cells.maps, "Finding neighbours"))
    windows = [each.windows for each in images]
    found = find_neighbourhoods(cells, windows, settings.neighbourhoods or 6, seed=seed, runner=runner)
    areas = zip(cells.maps, (each.area for each in images), strict=True)
    tables = {
        "counts": pl.concat(counts(now, cells.classes, each, area) for each, area in areas),
        "distances": pl.concat(each.distances for each in images),
        "enrichment": pl.concat(each.contacts for each in images),
        "neighbourhoods": found.counts(cells),
        "neighbourhood_composition": found.composition,
    }
    if cohort is not None:
        tables["patients"] = per_patient(cohort, tables["counts"], tables["enrichment"], tables["neighbourhoods"])
    if settings.compare:
        tables["comparisons"] = comparisons(tables["patients"])
    described = {"classes": bare(now.labelling(classes).name), **vars(settings), "seed": seed}
    result = SpatialResult(cells, tables, found, cells.problems + unplaced, described)
    if output is not None:
        for title, table in tables.items():
            write_table(table, Path(output) / f"{title}.csv")
        result = replace(result, report=result.as_report().write(Path(output)))
    if name:
        within = InNode(node=now.tree[ROOT if settings.within is None else settings.within].id)
        work.add_labelling(now, name, found.assignment, method="neighbourhoods", settings=described, within=within)
    return result
