"""A labelling's classes, nested, with how many cells each has."""

from collections import Counter

import numpy as np
from pydantic import BaseModel

from phenolens.display import Described
from phenolens.files import PathLike
from phenolens.phenotyping.classes.names import own_name
from phenolens.phenotyping.recipes import Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace, snapshot_of


class ClassEntry(BaseModel):
    name: str
    own_name: str
    depth: int
    colour: str
    count: int
    """With its subclasses, as is `by_person`."""
    by_person: int


class ClassList(Described, BaseModel):
    labelling: str
    method: str | None
    classes: list[ClassEntry]
    """Each before its subclasses."""
    cells: int
    unclassed: int

    def facts(self) -> dict[str, str]:
        counts = {"  " * each.depth + each.name: f"{each.count:,}" for each in self.classes}
        return counts | ({"No class": f"{self.unclassed:,}"} if self.unclassed else {})


def class_list(study: PathLike | Workspace | Snapshot, labelling: str, cells: Mask | None = None) -> ClassList:
    """Count each class of a labelling, with its subclasses, among some cells or all that are not excluded."""
    now = snapshot_of(study)
    own, cells = now.labelling(labelling), now.included if cells is None else cells
    counts, labelled = (own.counts(np.flatnonzero(mask)) for mask in (cells, cells & own.by_person))
    outline, totals, by_person = own.outline(), Counter[str](), Counter[str]()
    for name, count, people in zip(own.classes, counts.tolist(), labelled.tolist(), strict=True):
        totals.update(dict.fromkeys(outline[name], count))
        by_person.update(dict.fromkeys(outline[name], people))
    classes = [
        ClassEntry(
            name=name,
            own_name=own_name(name),
            depth=len(lineage) - 1,
            colour=own.colour(name),
            count=totals[name],
            by_person=by_person[name],
        )
        for name, lineage in outline.items()
    ]
    made, total = now.computed.get(own.name), int(np.count_nonzero(cells))
    method = made.method if made else None
    return ClassList(labelling=own.name, method=method, classes=classes, cells=total, unclassed=total - counts.sum())
