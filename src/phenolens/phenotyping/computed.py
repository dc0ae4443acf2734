"""Labellings that a method computed. The log records that it was run, and how; the classes lie in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import IMAGE, LABEL
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.changes import NewLabelling
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.study.labellings import load_classes, save_classes


@dataclass(frozen=True)
class Assignment:
    """What a method made of some rows: for each, the position of its class (or `NONE`) and how sure it is."""

    rows: Rows
    classes: Sequence[str]
    codes: NDArray[np.integer]
    probabilities: NDArray[np.floating] | None = None


def store(cells: Cells, assignment: Assignment) -> tuple[str, dict[str, str]]:
    """Write the classes; return the file's name, and which outlines each image's labels refer to."""
    images = cells.column(IMAGE).gather(assignment.rows)
    table = {IMAGE: images, LABEL: cells.labels[assignment.rows], "code": assignment.codes.astype(np.int32)}
    if assignment.probabilities is not None:
        table["probability"] = assignment.probabilities.astype(np.float32)
    outlines = {image: cells.outlines(image) for image in images.unique(maintain_order=True)}
    return save_classes(cells.study.folder, pl.DataFrame(table)), outlines


def restore(cells: Cells, made: NewLabelling) -> Labelling:
    """The stored classes on today's rows. Images that were segmented again have none."""
    table, stale = load_classes(cells.study.folder, made.output), outdated_images(cells, made)
    codes, probabilities = np.full(len(cells), NONE, np.int32), np.full(len(cells), np.nan, np.float32)
    for (image,), part in table.partition_by(IMAGE, as_dict=True).items():
        if image not in stale:
            rows = cells.find(image, part[LABEL].to_numpy())
            part, rows = part.filter(rows >= 0), rows[rows >= 0]
            codes[rows] = part["code"].to_numpy()
            if "probability" in part.columns:
                probabilities[rows] = part["probability"].to_numpy()
    labelling = Labelling.of_codes(made.name, made.classes, codes, made.colours)
    return replace(labelling, probabilities=probabilities if "probability" in table.columns else None)


def outdated_images(cells: Cells, made: NewLabelling) -> set[str]:
    return {image for image, outlines in made.outlines.items() if not cells.has_outlines(image, outlines)}
