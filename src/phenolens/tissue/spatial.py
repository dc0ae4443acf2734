"""The job: a labelling's spatial read-outs for each image, and for a cohort."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import IMAGE, bare
from phenolens.errors import Problem
from phenolens.files import PathLike
from phenolens.formats.tables import write_table
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.recipes import InNode
from phenolens.phenotyping.tree import ROOT
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner
from phenolens.tissue import readouts
from phenolens.tissue.cohort import cohort_of, comparisons, per_patient
from phenolens.tissue.maps import CellMaps
from phenolens.tissue.neighbourhoods import find_neighbourhoods
from phenolens.tissue.report import write_spatial_report
from phenolens.tissue.settings import SpatialSettings


@dataclass(frozen=True)
class SpatialResult:
    cells: CellMaps
    tables: dict[str, pl.DataFrame]
    """`counts`, `distances`, `enrichment`, `neighbourhoods` and `neighbourhood_composition`; with a patient
    column, `patients`; with groups, `comparisons`."""
    problems: list[Problem]
    report: Path | None


def spatial(
    study: PathLike | Workspace,
    labels: str,
    settings: SpatialSettings | None = None,
    *,
    output: PathLike | None = None,
    name: str | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> SpatialResult:
    """Counts, densities, distances, enrichment and neighbourhoods of a labelling's classes.

    `output` is a folder for the tables and the report. With `name`, the neighbourhoods become a labelling.
    """
    work = Workspace.of(study)
    settings, runner, now = settings or SpatialSettings(), runner or Runner(), work.now()
    if name:
        work.free_labelling(name)
    cells = CellMaps.of(now, labels, settings.within)
    cohort, unplaced = cohort_of(now, cells, settings.patient, settings.group) if settings.patient else (None, [])
    enrichment = partial(readouts.contacts, cells.classes, settings, seed)
    tables = {
        "enrichment": pl.concat(runner.map(enrichment, cells.maps, "Shuffling neighbours")),
        "distances": pl.concat(runner.map(partial(readouts.distances, cells.classes), cells.maps, "Finding distances")),
        "counts": pl.concat(readouts.counts(now, cells.classes, each) for each in cells.maps),
    }
    found, tables["neighbourhood_composition"] = find_neighbourhoods(cells, settings.neighbourhoods or 6, seed=seed)
    tables["neighbourhoods"] = _neighbourhood_counts(cells, found)
    if cohort is not None:
        tables["patients"] = per_patient(cohort, tables["counts"], tables["enrichment"], tables["neighbourhoods"])
    if settings.group:
        tables["comparisons"] = comparisons(tables["patients"])
    described = {"labels": bare(now.labelling(labels).name), **vars(settings), "seed": seed}
    problems, report = cells.problems + unplaced, None
    if output is not None:
        for title, table in tables.items():
            write_table(table, Path(output) / f"{title}.csv")
        report = write_spatial_report(Path(output), cells, tables, problems, described)
    if name:
        within = InNode(node=now.tree[ROOT if settings.within is None else settings.within].id)
        work.add_labelling(now, name, found, method="neighbourhoods", settings=described, within=within)
    return SpatialResult(cells, tables, problems, report)


def _neighbourhood_counts(cells: CellMaps, found: Assignment) -> pl.DataFrame:
    by_image = np.split(found.codes, np.cumsum([len(each.rows) for each in cells.maps])[:-1])
    table = pl.concat(
        pl.DataFrame(
            {
                IMAGE: each.image,
                "neighbourhood": found.classes,
                "cells": np.bincount(codes, minlength=len(found.classes)),
            }
        )
        for each, codes in zip(cells.maps, by_image, strict=True)
    )
    return table.with_columns(fraction=pl.col("cells") / pl.col("cells").sum().over(IMAGE))
