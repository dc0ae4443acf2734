"""The cells that count, a well at a time: not excluded, not cut by the field's border, with people's corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.phenotyping.edited_cells import EditedCells
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.layout import IMAGES
from phenolens.study.image_table import MANY_VALUES
from phenolens.tasks.runner import Runner

Matrix = NDArray[np.float32]
Codes = NDArray[np.int32]
Result = TypeVar("Result")
_Field = tuple[EditedCells, Codes | None]


@dataclass(frozen=True)
class WellCells:
    values: Matrix
    """(cells, features). Missing and infinite values are NaN."""
    codes: Codes
    """The position of each cell's class in the labelling that was asked for, or `NONE`."""


class WellReader:
    def __init__(self, now: Snapshot, runner: Runner) -> None:
        runner.require_shared(now.cells.study.folder)
        self.now = now
        self._runner = runner

    def map(
        self,
        task: Callable[[int, WellCells], Result],
        wells: pl.DataFrame,
        features: Sequence[str],
        title: str,
        *,
        classes: Labelling | None = None,
    ) -> list[Result]:
        """`task(position in wells, its cells)` for each well. It may run on another machine, so it must pickle."""
        cells = self.now.cells
        images = [[name for name in own if name in cells.measured] for own in wells[IMAGES].to_list()]

        def field(image: str) -> _Field:
            codes = None if classes is None else classes.codes[cells.rows_of(image)]
            return EditedCells.of(self.now, image, winsorised=True, whole_only=True), codes

        fields = ([field(image) for image in own] for own in images)
        values = len(features) * len(cells) * sum(map(len, images)) / len(cells.records)
        with self._runner.with_processes(worthwhile=values >= MANY_VALUES) as runner:
            return list(runner.map_in_batches(partial(_of_well, task, features), enumerate(fields), len(images), title))


def _of_well(
    task: Callable[[int, WellCells], Result], features: Sequence[str], well: tuple[int, Sequence[_Field]]
) -> Result:
    position, fields = well
    columns, classes = [np.empty((len(features), 0), np.float32)], [np.empty(0, np.int32)]
    for cells, codes in fields:
        values, rows = cells.matrix(features)
        columns.append(values.T)
        classes.append(np.full(len(rows), NONE, np.int32) if codes is None else codes[rows - cells.first_row])
    return task(position, WellCells(np.concatenate(columns, axis=1).T, np.concatenate(classes)))
