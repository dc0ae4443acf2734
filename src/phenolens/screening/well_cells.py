"""The cells that count, a well at a time: not excluded, not cut by the field's border, with people's corrections."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import BORDER
from phenolens.phenotyping.edited_cells import EditedCells, Mask
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.layout import IMAGES
from phenolens.study.image_table import MANY_VALUES
from phenolens.tasks.runner import Runner

Matrix = NDArray[np.float32]
Codes = NDArray[np.int32]
Result = TypeVar("Result")

_MANY_FILES = 20_000  # Opening a file is mostly Python, which threads cannot share. So many take over ten seconds.


class WellReader:
    def __init__(self, now: Snapshot, runner: Runner) -> None:
        runner.require_shared(now.cells.study.folder)
        self.now = now
        self._runner = runner

    def map(
        self, task: Callable[[int, Matrix], Result], wells: pl.DataFrame, features: Sequence[str], title: str
    ) -> list[Result]:
        """`task(position in wells, its cells x features)` for each well. Missing and infinite values are NaN.

        The task may run on another machine, so it must pickle.
        """
        cells = self.now.cells
        images = [[name for name in own if name in cells.measured] for own in wells[IMAGES].to_list()]
        fields = ([EditedCells.of(self.now, name, winsorised=True, whole_only=True) for name in own] for own in images)
        files = sum(map(len, images))
        values = len(features) * len(cells) * files / len(cells.records)
        with self._runner.with_processes(worthwhile=values >= MANY_VALUES or files >= _MANY_FILES) as runner:
            return list(runner.map_in_batches(partial(_of_well, task, features), enumerate(fields), len(images), title))

    def classes(self, wells: pl.DataFrame, labelling: Labelling) -> Iterator[Codes]:
        """The labelling's codes for each well's cells. They are in memory, so no well's file is opened."""
        for images in wells[IMAGES].to_list():
            own = (labelling.codes[rows][self._counting[rows]] for rows in map(self.now.cells.rows_of, images))
            yield np.concatenate([np.empty(0, np.int32), *own])

    @cached_property
    def _counting(self) -> Mask:
        cells = self.now.cells
        cells.require_rules()
        if BORDER not in cells.schema:
            return self.now.included
        return np.asarray(self.now.included & ~cells.column(BORDER).fill_null(False).to_numpy())


def _of_well(
    task: Callable[[int, Matrix], Result], features: Sequence[str], well: tuple[int, Sequence[EditedCells]]
) -> Result:
    position, fields = well
    columns = [np.empty((len(features), 0), np.float32), *(cells.matrix(features).values.T for cells in fields)]
    return task(position, np.concatenate(columns, axis=1).T)
