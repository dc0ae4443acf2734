"""A study's cells as people have left them: less their exclusions, with their corrections and their classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phenolens.columns import IMAGE, PLATE, TIME, WELL
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.changes import WellMark
from phenolens.phenotyping.edited_cells import AT_BORDER, BY_RULE, EditedCells
from phenolens.phenotyping.workspace import Workspace
from phenolens.profiling.ledger import Entry, Ledger
from phenolens.profiling.parts import Part, Reader, Storage, feature_rows
from phenolens.profiling.roles import column_roles
from phenolens.profiling.sources import CellSource
from phenolens.profiling.table import Floats, Frame
from phenolens.tasks.runner import Runner

OMITTED = "lies in a well that is marked as omitted"


@dataclass(frozen=True)
class _InStudy(Storage):
    study: Path
    cells: EditedCells
    rows: int

    @property
    def folder(self) -> Path:
        return self.study

    @property
    def most_rows(self) -> int:
        return self.rows

    def open(self) -> Reader:
        return self.cells.read

    def whole(self, metadata: Sequence[str], features: Sequence[str]) -> tuple[Frame, Floats]:
        table, kept = self.cells.read_marked([*metadata, *features])
        return table[list(metadata)].filter(kept), feature_rows(table, features).compress(kept, axis=1)


def cells_of(
    study: PathLike | Workspace,
    classes: str | None = None,
    *,
    ledger: Ledger | None = None,
    runner: Runner | None = None,
) -> CellSource:
    """A study's cells, less those that are excluded, that lie in an omitted well or that a plate's field cuts.

    With `classes`, a labelling, cells have its column as people have edited it.
    """
    now, ledger, runner = Workspace.of(study).now(), ledger or Ledger(), runner or Runner()
    folder, schema, marks = now.cells.study.folder, now.cells.schema, now.changes(WellMark)
    if not now.cells.measured:
        raise InputError(f"{folder} has no measured cells yet. Measure them with `phenolens run`.")
    runner.require_shared(folder)
    labelling = None if classes is None else now.labelling(classes)
    roles = column_roles({name: kind.is_numeric() for name, kind in schema.items()})
    if labelling:
        roles.metadata[labelling.name] = labelling.name
    for name, reason in roles.left_out.items():
        ledger.features("read", [name], reason)
    counts = now.cells.index.counts.drop_nulls("cells")
    images = [
        EditedCells.of(now, image, classes=labelling, winsorised=True, whole_only=WELL in schema)
        for image in counts[IMAGE]
    ]
    jobs = [(cells, is_omitted(cells.stored.samples, marks)) for cells in images]
    known = [_known_losses(*job, border) for job, border in zip(jobs, counts["border"], strict=True)]
    unknown = [job for job, losses in zip(jobs, known, strict=True) if losses is None]
    found = iter(list(runner.map_in_batches(_losses, unknown, len(unknown), "Counting excluded cells")))
    parts = []
    for cells, rows, losses in zip(images, counts["cells"], known, strict=True):
        losses = next(found) if losses is None else losses
        ledger.entries += losses
        if kept := rows - sum(entry.number for entry in losses):
            parts.append(Part(roles, _InStudy(folder, cells, kept), _well(cells)))
    if not parts:
        raise InputError(f"Every cell of {folder} is left out. Check its exclusions and omitted wells.")
    return CellSource(parts)


def is_omitted(cell: Mapping[str, object], marks: Sequence[WellMark]) -> bool:
    roles = [mark.role for mark in marks if cell.get(WELL) in mark.wells and mark.plate in (None, cell.get(PLATE))]
    return roles[-1:] == ["omitted"]


def _well(cells: EditedCells) -> tuple[str, ...] | None:
    """The image's plate, well and time, if the catalogue has all of these that the table has."""
    place = [cells.stored.samples.get(name) for name in (PLATE, WELL, TIME) if name in cells.stored.schema]
    return tuple(filter(None, place)) if WELL in cells.stored.schema and all(place) else None


def _known_losses(cells: EditedCells, omitted: bool, border: int | None) -> list[Entry] | None:
    """What `_losses` would find, where the catalogue's count of the cells on the border says it all."""
    if omitted or cells.has_exclusions:
        return None
    if not cells.whole_only or border == 0:
        return []
    well = _well(cells)
    return [Entry("read", "cell", " ".join(well), border, AT_BORDER)] if well and border else None


def _losses(job: tuple[EditedCells, bool]) -> list[Entry]:
    """The image's cells that do not count, each under its first reason."""
    (cells, omitted), ledger = job, Ledger()
    places, left_out = cells.read_all([name for name in (IMAGE, PLATE, WELL, TIME) if name in cells.stored.schema])
    kept = np.ones(places.height, np.bool_)
    if omitted:
        left_out = {BY_RULE: left_out.get(BY_RULE, ~kept), OMITTED: kept}
    for reason, mask in left_out.items():
        ledger.cells("read", places.filter(kept & mask), reason)
        kept = kept & ~mask
    return ledger.entries
