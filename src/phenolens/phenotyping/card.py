"""The profile card: some cells' markers, classes and notes, beside those of the cells they were drawn from."""

import numpy as np
from pydantic import BaseModel

from phenolens.phenotyping.cells import CellAddress, Floats, Rows
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.recipes import BaseRecipe, InNode, Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT
from phenolens.stats.sampling import at_most

PERCENTILES = (5, 25, 50, 75, 95)
MOST_SAMPLED = 30_000
"""The median of this many lies between the 49.4th and 50.6th percentiles of all, 19 times in 20."""

_MOST_CLASSES, _MOST_NOTES = 8, 50

Box = tuple[float, float, float, float, float]


class MarkerBoxes(BaseModel):
    """The `PERCENTILES` of a marker; None where it has no values."""

    feature: str
    own: Box | None
    parent: Box | None


class ClassShare(BaseModel):
    name: str
    colour: str
    count: int
    parent_count: int


class Composition(BaseModel):
    labelling: str
    classes: list[ClassShare]
    """The commonest first."""
    in_other_classes: int
    unclassed: int


class NotedCell(BaseModel):
    cell: CellAddress
    note: str


class ProfileCard(BaseModel):
    count: int
    parent_count: int
    sampled: int | None
    """If set, the boxes of a group with more cells are of this many, drawn at random. Counts are always exact."""
    markers: list[MarkerBoxes]
    compositions: list[Composition]
    notes: list[NotedCell]
    note_count: int
    examples: list[CellAddress]
    """Cells drawn at random."""


def profile_card(
    now: Snapshot, recipe: BaseRecipe, *, parent: int = ROOT, examples: int = 12, seed: int = 0
) -> ProfileCard:
    """Compare a recipe's cells with those of the node whose id is `parent`."""
    own, above = now.select(recipe), now.select(InNode(node=parent))
    own_rows, parent_rows = np.flatnonzero(own), np.flatnonzero(above)
    own_sample, parent_sample = (at_most(rows, MOST_SAMPLED, seed) for rows in (own_rows, parent_rows))
    now.cells.load(now.cells.markers)
    values = ((name, now.values(name)) for name in now.cells.markers)
    compositions = (_composition(now.labelling(name), own_rows, parent_rows) for name in now.labellings)
    notes, note_count = _notes(now, own)
    return ProfileCard(
        count=len(own_rows),
        parent_count=len(parent_rows),
        sampled=MOST_SAMPLED if max(len(own_rows), len(parent_rows)) > MOST_SAMPLED else None,
        markers=[MarkerBoxes(feature=n, own=_box(v[own_sample]), parent=_box(v[parent_sample])) for n, v in values],
        compositions=[each for each in compositions if each.classes],
        notes=notes,
        note_count=note_count,
        examples=now.cells.addresses(at_most(own_rows, examples, seed)),
    )


def _box(values: Floats) -> Box | None:
    # The same as `np.percentile`, but with NumPy's vectorised sort in place of several partitions.
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return None
    places = np.array(PERCENTILES) / 100 * (len(ordered) - 1)
    return tuple(np.interp(places, np.arange(len(ordered)), ordered).tolist())


def _composition(labelling: Labelling, own: Rows, parent: Rows) -> Composition:
    counts, parent_counts = (labelling.counts(rows) for rows in (own, parent))
    commonest = [code for code in np.argsort(-counts, kind="stable")[:_MOST_CLASSES] if counts[code]]
    return Composition(
        labelling=labelling.name,
        classes=[
            ClassShare(
                name=labelling.classes[code],
                colour=labelling.colours[code],
                count=counts[code],
                parent_count=parent_counts[code],
            )
            for code in commonest
        ],
        in_other_classes=counts.sum() - counts[commonest].sum(),
        unclassed=len(own) - counts.sum(),
    )


def _notes(now: Snapshot, own: Mask) -> tuple[list[NotedCell], int]:
    rows = [row for row in now.notes if own[row]]
    cells = now.cells.addresses(np.array(rows[:_MOST_NOTES], np.intp))
    return [NotedCell(cell=cell, note=now.notes[row]) for cell, row in zip(cells, rows, strict=False)], len(rows)
