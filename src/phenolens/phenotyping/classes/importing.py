"""A labelling from another tool's table."""

from pathlib import Path

import numpy as np

from phenolens.columns import IMAGE, LABEL
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike
from phenolens.formats.tables.classes import CLASS, PROBABILITY, ClassTable, read_classes
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.recipes import InNode
from phenolens.phenotyping.workspace import Workspace
from phenolens.pipeline.sample_data import find_images

MOST_CLASSES = 1000


def import_labelling(
    study: PathLike | Workspace, table: TableLike, *, name: str, column: str | None = None, image: str | None = None
) -> Outcome:
    """Join a table's classes, and probabilities if it has them, to the cells by image and label.

    A table with no column of images is of `image`, which a study of one image need not name.
    """
    work = Workspace.of(study)
    now, full_name = work.now(), work.free_labelling(name)
    given = read_classes(table, column, hint=name)
    cells, rows = given.cells, _rows(now.cells, given, image)
    notes, lost = [], cells.filter(rows < 0)
    if len(lost):
        examples = listing((" ".join(map(str, row)) for row in lost.drop(CLASS, PROBABILITY, strict=False).rows()), 5)
        if len(lost) == len(cells):
            raise InputError(
                f"None of the cells of {given.where} is in the study: {examples}. Check the images' names and the ids."
            )
        notes.append(f"Left out {counted(len(lost), 'row')} whose cells are not in the study: {examples}.")
    cells, rows = cells.filter(rows >= 0), rows[rows >= 0]
    if len(np.unique(rows)) < len(rows):
        raise InputError(
            f"{given.where} names one image in several ways and repeats its cells. Give each cell one row."
        )
    classes = Labelling.of_column(cells[CLASS])
    if not 0 < len(classes.classes) <= MOST_CLASSES:
        raise InputError(
            f"{given.where}: '{given.column}' holds {len(classes.classes):,} classes, and there can be 1 to "
            f"{MOST_CLASSES:,}. Name the column of classes with --column."
        )
    sure = np.where(classes.codes < 0, np.nan, cells[PROBABILITY].to_numpy()) if PROBABILITY in cells else None
    assignment = Assignment(rows, classes.classes, classes.codes, sure)
    settings = {"table": Path(given.where).name, "column": given.column}
    labelling = work.add_labelling(now, full_name, assignment, method="file", settings=settings, within=InNode())
    if unclassed := len(now.cells) - int(np.count_nonzero(classes.codes >= 0)):
        notes.append(f"The table gives no class to {counted(unclassed, 'cell')} of the study.")
    return Outcome(labelling, notes, {"Column": given.column})


def _rows(cells: Cells, given: ClassTable, image: str | None) -> Rows:
    """The study's row for each of the table's, or -1."""
    table, filled = given.cells, [name for name, span in cells.images.items() if span.stop]
    if IMAGE not in table:
        if image is None and len(filled) != 1:
            raise InputError(
                f"{given.where} does not say which image each cell is of. Add a column 'image', or give --image."
            )
        return cells.find(image or filled[0], table[LABEL].to_numpy())
    if image is not None:
        raise InputError(f"{given.where} has its own column of images. Leave out --image.")
    rows, meant = np.full(len(table), -1), find_images(table[IMAGE].unique(), list(cells.records.values()))
    for (typed,), part in table.with_row_index().partition_by(IMAGE, as_dict=True).items():
        if len(meant.get(typed, ())) == 1:
            rows[part["index"].to_numpy()] = cells.find(meant[typed][0], part[LABEL].to_numpy())
    return rows
