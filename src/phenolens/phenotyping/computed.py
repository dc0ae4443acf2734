"""Labellings that a method computed. The log records that it was run, and how; the classes lie in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import IMAGE, LABEL
from phenolens.errors import InputError
from phenolens.learning.clustering.model import Clustering, Placed
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.changes import ClassEdit, ClassSplit, ClassUpdate, NewLabelling
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.study.labellings import existing_classes, load_classes, save_classes

if TYPE_CHECKING:
    from phenolens.phenotyping.snapshot import Snapshot


@dataclass(frozen=True)
class Assignment:
    """What a method made of some rows: for each, the position of its class (or `NONE`) and how sure it is."""

    rows: Rows
    classes: Sequence[str]
    codes: NDArray[np.integer]
    probabilities: NDArray[np.floating] | None = None
    parents: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The class that a subclass belongs to, where its name does not spell that out."""
    trained_on: NDArray[np.bool_] | None = None
    """For a classifier, which of the rows it learned from."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """Those that classes should have, unless the labelling has its own for them."""
    held_out: NDArray[np.int32] | None = None
    """As in `Labelling`."""


def store(cells: Cells, assignment: Assignment) -> tuple[str, dict[str, str]]:
    """Write the classes; return the file's name, and which outlines each image's labels refer to."""
    images = cells.images_of(assignment.rows)
    table = {IMAGE: images, LABEL: cells.labels[assignment.rows], "code": assignment.codes.astype(np.int32)}
    if assignment.probabilities is not None:
        table["probability"] = assignment.probabilities.astype(np.float32)
    if assignment.trained_on is not None:
        table["trained_on"] = assignment.trained_on
    if assignment.held_out is not None:
        table["held_out"] = assignment.held_out
    outlines = {image: cells.outlines(image) for image in images.unique(maintain_order=True)}
    return save_classes(cells.study.folder, pl.DataFrame(table)), outlines


def restore(cells: Cells, made: NewLabelling) -> Labelling:
    """The stored classes on today's rows. Images that were segmented again have none."""
    table, stale = load_classes(cells.study.folder, made.output), outdated_images(cells, made)
    codes, probabilities = np.full(len(cells), NONE, np.int32), np.full(len(cells), np.nan, np.float32)
    trained_on = np.zeros(len(cells), np.bool_) if "trained_on" in table.columns else None
    held_out = np.full(len(cells), NONE, np.int32) if "held_out" in table.columns else None
    if len(made.outlines) * 2 > len(cells.records):
        cells.load([LABEL])  # In one pass, not an image at a time.
    for (image,), part in table.partition_by(IMAGE, as_dict=True).items():
        if image not in stale:
            rows = cells.find(image, part[LABEL].to_numpy())
            part, rows = part.filter(rows >= 0), rows[rows >= 0]
            codes[rows] = part["code"].to_numpy()
            if "probability" in part.columns:
                probabilities[rows] = part["probability"].to_numpy()
            if trained_on is not None:
                trained_on[rows] = part["trained_on"].to_numpy()
            if held_out is not None:
                held_out[rows] = part["held_out"].to_numpy()
    return replace(
        Labelling.of_codes(made.name, made.classes, codes, made.colours),
        probabilities=probabilities if "probability" in table.columns else None,
        parents=made.parents,
        trained_on=trained_on,
        held_out=held_out,
    )


def without_cells(cells: Cells, made: NewLabelling) -> Labelling:
    """The classes that `restore` would give, with their file unread."""
    existing_classes(cells.study.folder, made.output)
    classes = Labelling.of_codes(made.name, made.classes, np.empty(0, np.int32), made.colours)
    return replace(classes, parents=made.parents)


def edited(now: "Snapshot", labelling: Labelling, edits: Sequence[ClassEdit]) -> Labelling:
    """Computed classes, before people's labels, after each renaming and split in turn."""
    for edit in edits:
        if isinstance(edit, ClassUpdate):
            labelling = labelling.renamed(edit.names)
        elif isinstance(edit, ClassSplit) and edit.parent in labelling.classes:
            labelling = _split(now, labelling, edit)
    return labelling


def recoloured(labelling: Labelling, edits: Sequence[ClassEdit]) -> Labelling:
    chosen: dict[str, str] = {}
    for edit in edits:
        if isinstance(edit, ClassUpdate):
            chosen = {edit.names.get(name, name): colour for name, colour in chosen.items()} | edit.colours
    return replace(labelling, colours=list(map(chosen.get, labelling.classes, labelling.colours)))


def feature_rows(now: "Snapshot", features: Sequence[str], rows: Rows) -> NDArray[np.float32]:
    """(rows, features), with people's corrections."""
    now.cells.load([name for name in features if name in now.cells.schema])
    matrix = np.empty((len(rows), len(features)), np.float32, order="F")
    for column, name in zip(matrix.T, features, strict=True):
        column[:] = now.values(name)[rows]
    return matrix


def placed(now: "Snapshot", model: Clustering, rows: Rows) -> Placed:
    return model.place(feature_rows(now, model.features, rows))


def _split(now: "Snapshot", labelling: Labelling, split: ClassSplit) -> Labelling:
    """The model is applied here, so the split holds for whichever cells a rerun puts in the class."""
    known = set(labelling.classes)
    fresh = {name: colour for name, colour in zip(split.classes, split.colours, strict=True) if name not in known}
    classes, colours = [*labelling.classes, *fresh], [*labelling.colours, *fresh.values()]
    codes, sure, parent = labelling.codes.copy(), labelling.probabilities, classes.index(split.parent)
    rows = np.flatnonzero(codes == parent)
    try:
        for name in split.model.features:
            now.check_feature(name)
    except InputError:  # A feature is no longer measured; `problems` says so.
        return labelling
    if not len(rows):
        return replace(labelling, classes=classes, colours=colours)
    found = placed(now, split.model, rows)
    codes[rows] = np.array([*map(classes.index, split.classes), parent])[found.clusters]
    if sure is not None and found.probabilities is not None:
        sure = sure.copy()
        sure[rows] *= np.nan_to_num(found.probabilities, nan=1)
    split_up = replace(labelling, classes=classes, colours=colours, codes=codes, original=codes, probabilities=sure)
    return replace(split_up, held_out=None)  # Cross-validation knew nothing of the subclasses.


def outdated_images(cells: Cells, made: NewLabelling) -> set[str]:
    return {image for image, outlines in made.outlines.items() if not cells.has_outlines(image, outlines)}
