"""A study's cells as people have left them: less their exclusions, with their corrections and their classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from phenolens.columns import IMAGE, LABEL, PLATE, WELL
from phenolens.errors import InputError
from phenolens.phenotyping.changes import WellMark
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.sources import CellSource, Part


def study_cells(now: Snapshot, classes: str | None, ledger: Ledger) -> CellSource:
    """With `classes`, a labelling, cells have its column as people have edited it."""
    if not now.cells.measured:
        raise InputError(f"{now.cells.study.folder} has no measured cells yet. Measure them with `phenolens run`.")
    source = CellSource.of_study(now.cells.study, ledger=ledger)
    marks, excluding = now.changes(WellMark), any(node.exclusion for node in now.tree)
    labelling = None if classes is None else now.labelling(classes)
    if not (marks or excluding or now.corrections or labelling):
        return source

    def read(part: Part, columns: Sequence[str], *, everything: bool = False) -> pl.DataFrame:
        stored = [name for name in dict.fromkeys([IMAGE, LABEL, *columns]) if name in now.cells.schema]
        cells = pl.DataFrame(part.open()(stored))
        if cells.is_empty():
            return cells
        rows = now.cells.find(cells[IMAGE][0], cells[LABEL].to_numpy())
        for name in now.corrections.keys() & set(cells.columns):
            typed = pl.Series(rows).replace_strict(now.corrections[name], default=None, return_dtype=pl.Float64)
            cells = cells.with_columns(typed.fill_null(cells[name]).alias(name))
        if labelling:
            names = np.array([*labelling.classes, None], object)[labelling.codes[rows]]
            cells = cells.with_columns(pl.Series(labelling.name, names.tolist(), pl.String))
        return (
            cells.with_columns(pl.Series("\0", now.included[rows])) if everything else cells.filter(now.included[rows])
        )

    parts, roles = [], source.parts[0].roles
    if labelling:
        roles = roles._replace(metadata=roles.metadata | {labelling.name: labelling.name})
    for part in source.parts:
        cells = read(part, [PLATE, WELL], everything=True)
        if cells.is_empty():
            continue
        if is_omitted(cells.row(0, named=True), marks):
            ledger.cells("read", cells, "lies in a well that is marked as omitted")
        else:
            ledger.cells("read", cells.filter(~pl.col("\0")), "is excluded in the workbench")
            parts.append(replace(part, roles=roles, open=partial(partial, read, part)))
    return CellSource(parts)


def is_omitted(cell: dict[str, object], marks: Sequence[WellMark]) -> bool:
    roles = [mark.role for mark in marks if cell.get(WELL) in mark.wells and mark.plate in (None, cell.get(PLATE))]
    return roles[-1:] == ["omitted"]
