"""A study's cells as people have left them: less their exclusions, with their corrections and their classes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from phenolens.columns import PLATE, WELL
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.changes import WellMark
from phenolens.phenotyping.edited_cells import BY_RULE, EditedCells
from phenolens.phenotyping.workspace import Workspace
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.roles import ID_COLUMNS, column_roles
from phenolens.profiling.sources import CellSource, Part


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
    marks, on_plates = now.changes(WellMark), WELL in table.schema
    described = list(dict.fromkeys([*(name for name in ID_COLUMNS if name in table.schema), *roles.metadata]))

    def read(own: EditedCells, metadata: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        return metadata if set(columns) <= set(metadata.columns) else own.read(columns)

    parts = []
    for image in filter(now.cells.measured.__contains__, now.cells.records):
        own = EditedCells.of(now, image, classes=labelling, winsorised=True, whole_only=on_plates)
        cells, left_out = own.read_all(described)
        kept = np.ones(cells.height, np.bool_)
        if is_omitted(dict(own.stored.samples), marks):
            left_out = {BY_RULE: left_out.get(BY_RULE, ~kept), "lies in a well that is marked as omitted": kept}
        for reason, mask in left_out.items():
            ledger.cells("read", cells.filter(kept & mask), reason)
            kept = kept & ~mask
        if kept.any():
            parts.append(Part(roles, partial(partial, read, own, cells.filter(kept))))
    if not parts:
        raise InputError(f"Every cell of {now.cells.study.folder} is left out. Check its exclusions and omitted wells.")
    return CellSource(parts)


def is_omitted(cell: dict[str, object], marks: Sequence[WellMark]) -> bool:
    roles = [mark.role for mark in marks if cell.get(WELL) in mark.wells and mark.plate in (None, cell.get(PLATE))]
    return roles[-1:] == ["omitted"]
