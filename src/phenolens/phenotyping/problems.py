"""What people did that no longer applies, after a new segmentation or with other features."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from phenolens.columns import bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.phenotyping.anchors import CellSet, is_current, locate
from phenolens.phenotyping.cells import Cells
from phenolens.phenotyping.changes import CellNote, ClassSplit, Correction, Label
from phenolens.phenotyping.classes.reasons import GATE, moved_gates
from phenolens.phenotyping.computed import outdated_images
from phenolens.phenotyping.recipes import (
    BaseRecipe,
    Combined,
    Gated,
    InClass,
    InImage,
    InNode,
    Picked,
    Range,
    Region,
    Shape,
)

if TYPE_CHECKING:
    from phenolens.phenotyping.snapshot import Snapshot
    from phenolens.phenotyping.tree import Node


def find_problems(now: "Snapshot") -> list[Problem]:
    outdated = [*_outdated_corrections(now), *_outdated_labellings(now)]
    return [*_empty_nodes(now), *_lost_cells(now), *outdated, *now.cells.study.verdicts().unapplied]


def why_outdated(now: "Snapshot", labelling: str) -> str | None:
    """Words to follow its name, if a computed labelling would now come out otherwise."""
    made = now.computed.get(labelling)
    if made and (images := sorted(outdated_images(now.cells, made) & now.cells.records.keys())):
        return f"was for an earlier segmentation of {listing(images)}"
    if made and made.method == GATE and (moved := moved_gates(now, made)):
        return f"was computed before the gate on {listing(moved)} moved"
    return None


def _empty_nodes(now: "Snapshot") -> Iterator[Problem]:
    for node in now.tree:
        try:
            for part in node.recipe.walk():
                _check(now, part)
            yield from _lost_classes(now, node)
        except InputError as error:
            yield Problem(node.name, f"has no cells. {error}")


def _check(now: "Snapshot", part: BaseRecipe) -> None:
    """Raise what evaluating it would. The kinds that name columns or images are judged without reading cells."""
    match part:
        case Range() | Gated():
            now.check_feature(part.feature)
        case Shape():
            now.check_feature(part.x)
            now.check_feature(part.y)
        case InClass():
            if (name := now.labelling_name(part.labelling)) in now.computed:
                now.legend(name)
        case InNode() | Combined() | Region() | InImage():
            pass
        case _:
            now.evaluate(part)


def _lost_classes(now: "Snapshot", node: "Node") -> Iterator[Problem]:
    for part in node.recipe.walk():
        if isinstance(part, InClass) and part.labelling in now.computed:
            known = now.legend(part.labelling).outline()
            if lost := [name for name in part.classes if name not in known]:
                yield Problem(node.name, f"is made from {listing(lost)}, which {bare(part.labelling)} no longer has")


def _outdated_labellings(now: "Snapshot") -> Iterator[Problem]:
    for name in now.computed:
        if why := why_outdated(now, name):
            yield Problem(f"The labelling {bare(name)}", f"{why}. Compute it again")
    for split in now.changes(ClassSplit):
        if lacking := [name for name in split.model.features if name not in now.cells.schema]:
            yield Problem(f"The class {split.parent}", f"is no longer split: the cells lack {listing(lacking)}")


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
    sets = [each for each in sets if each.image in cells.records and not cells.has_all_of(each.image, each.outlines)]
    names = [f"{each.image} {each.labels[at]}" for each in sets for at in np.flatnonzero(locate(cells, [each]) < 0)]
    if names:
        yield Problem(subject, f"lost {counted(len(names), 'cell')} to a new segmentation: {listing(names)}")


def _outdated_corrections(now: "Snapshot") -> Iterator[Problem]:
    latest = {(each.feature, each.cell.image, each.cell.labels[0]): each for each in now.changes(Correction)}
    for (feature, image, label), correction in latest.items():
        if correction.value is not None and image in now.cells.records and not is_current(now.cells, correction.cell):
            yield Problem(f"The corrected {bare(feature)} of {image} {label}", "was for an earlier segmentation")
