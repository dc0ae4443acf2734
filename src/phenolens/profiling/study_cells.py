"""A study's cells as people have left them: less their exclusions, with their corrections and their classes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, WELL
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.changes import WellMark
from phenolens.phenotyping.edited_cells import as_edited, has_edits
from phenolens.phenotyping.workspace import Workspace
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.roles import ID_COLUMNS, column_roles
from phenolens.profiling.sources import CellSource, Part
from phenolens.study.verdicts import EXCLUDED

_MOST_KEPT = 1_000_000
"""Cells whose metadata stays in memory. It is wanted several times, and a wide file is slow to open."""


def cells_of(study: PathLike | Workspace, classes: str | None = None, *, ledger: Ledger | None = None) -> CellSource:
    """Less the cells that are excluded, that lie in an omitted well or, on plates, that a field's edge cuts.

    With `classes`, a labelling, cells have its column as people have edited it.
    """
    now, ledger = Workspace.of(study).now(), ledger or Ledger()
    if not now.cells.measured:
        raise InputError(f"{now.cells.study.folder} has no measured cells yet. Measure them with `phenolens run`.")
    table, labelling = now.cells.study.table(), None if classes is None else now.labelling(classes)
    roles = column_roles({name: kind.is_numeric() for name, kind in table.schema.items()})
    if labelling:
        roles.metadata[labelling.name] = labelling.name
    for name, reason in roles.left_out.items():
        ledger.features("read", [name], reason)
    places = [name for name in (*ID_COLUMNS, LABEL, BORDER) if name in table.schema]
    edited, marks = has_edits(now) or labelling is not None, now.changes(WellMark)

    def counted(image: str, cells: pl.DataFrame, ledger: Ledger | None = None) -> pl.DataFrame:
        if {BORDER, WELL} <= set(places):
            if ledger:
                ledger.cells("read", cells.filter(BORDER), "is cut by the edge of its field")
            cells = cells.filter(~pl.col(BORDER).fill_null(False))
        if not edited or cells.is_empty():
            return cells
        cells, rows = as_edited(now, image, cells)
        if labelling:
            names = np.array([*labelling.classes, None], object)[labelling.codes[rows]]
            cells = cells.with_columns(pl.Series(labelling.name, names.tolist(), pl.String))
        if ledger:
            ledger.cells("read", cells.filter(~now.included[rows]), "is excluded in the workbench")
        return cells.filter(now.included[rows])

    def read(image: str, columns: Sequence[str]) -> pl.DataFrame:
        if image in kept and set(columns) <= set(kept[image].columns):
            return kept[image]
        stored = [name for name in dict.fromkeys([*columns, *places]) if name in table.schema]
        wanted = None if len(stored) > len(table.schema) // 2 else stored
        return counted(image, next(table.pieces([image], wanted, cleaned=True)))

    parts, room = [], _MOST_KEPT
    kept: dict[str, pl.DataFrame] = {}
    described = [name for name in dict.fromkeys([*places, *roles.metadata, EXCLUDED]) if name in table.schema]
    for cells in table.pieces(None, described):
        if EXCLUDED in described:
            ledger.cells("read", cells.filter(EXCLUDED), "is excluded by quality control")
            cells = cells.filter(~pl.col(EXCLUDED))
        if cells.is_empty():
            continue
        if is_omitted(cells.row(0, named=True), marks):
            ledger.cells("read", cells, "lies in a well that is marked as omitted")
        elif (cells := counted(image := cells[IMAGE][0], cells, ledger)).height:
            parts.append(Part(roles, partial(partial, read, image)))
            if (room := room - cells.height) >= 0:
                kept[image] = cells
    if not parts:
        raise InputError(f"Every cell of {now.cells.study.folder} is left out. Check its exclusions and omitted wells.")
    return CellSource(parts)


def is_omitted(cell: dict[str, object], marks: Sequence[WellMark]) -> bool:
    roles = [mark.role for mark in marks if cell.get(WELL) in mark.wells and mark.plate in (None, cell.get(PLATE))]
    return roles[-1:] == ["omitted"]
