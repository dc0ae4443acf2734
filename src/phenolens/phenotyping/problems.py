"""What people did that no longer applies, after a new segmentation or with other features."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from phenolens.columns import bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.phenotyping.anchors import CellSet, is_current, locate
from phenolens.phenotyping.cells import Cells
from phenolens.phenotyping.changes import CellNote, Correction, Label
from phenolens.phenotyping.recipes import Picked

if TYPE_CHECKING:
    from phenolens.phenotyping.snapshot import Snapshot


def find_problems(now: "Snapshot") -> list[Problem]:
    return [*_empty_nodes(now), *_lost_cells(now), *_outdated_corrections(now), *now.cells.study.verdicts().unapplied]


def _empty_nodes(now: "Snapshot") -> Iterator[Problem]:
    for node in now.tree:
        try:
            now.evaluate(node.recipe)
        except InputError as error:
            yield Problem(node.name, f"has no cells. {error}")


def _lost_cells(now: "Snapshot") -> Iterator[Problem]:
    for label in now.changes(Label):
        if label.name:
            yield from _lost(now.cells, f"The label {label.name}", label.cells)
    for note in now.changes(CellNote):
        if note.note:
            yield from _lost(now.cells, "A note", [note.cell])
    for node in now.tree:
        for part in node.recipe.walk():
            if isinstance(part, Picked):
                yield from _lost(now.cells, node.name, part.cells)


def _lost(cells: Cells, subject: str, sets: Sequence[CellSet]) -> Iterator[Problem]:
    names = [f"{each.image} {each.labels[at]}" for each in sets for at in np.flatnonzero(locate(cells, [each]) < 0)]
    if names:
        yield Problem(subject, f"lost {counted(len(names), 'cell')} to a new segmentation: {listing(names)}")


def _outdated_corrections(now: "Snapshot") -> Iterator[Problem]:
    latest = {(each.feature, each.cell.image, each.cell.labels[0]): each for each in now.changes(Correction)}
    for (feature, image, label), correction in latest.items():
        if correction.value is not None and not is_current(now.cells, correction.cell):
            yield Problem(f"The corrected {bare(feature)} of {image} {label}", "was for an earlier segmentation")
