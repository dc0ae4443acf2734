"""The cells that count, a well at a time: not excluded, not cut by the field's border, with people's corrections."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.edited_cells import EditedCells
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.layout import IMAGES
from phenolens.tasks.runner import Runner

Matrix = NDArray[np.float32]
Result = TypeVar("Result")

_WELLS_A_TASK = 32


@dataclass(frozen=True)
class WellCells:
    values: Matrix
    """(cells, features). Missing and infinite values are NaN."""
    rows: Rows
    """Their rows in the snapshot, if those were asked for."""


class WellReader:
    def __init__(self, now: Snapshot, runner: Runner) -> None:
        self.now = now
        self._runner = runner

    def map(
        self,
        task: Callable[[int, WellCells], Result],
        wells: pl.DataFrame,
        features: Sequence[str],
        title: str,
        *,
        rows: bool = False,
    ) -> list[Result]:
        """`task(position in wells, its cells)` for each well. Only `rows` costs memory for all the study's cells."""
        images = [[name for name in own if name in self.now.cells.measured] for own in wells[IMAGES].to_list()]

        def gather(span: range) -> Iterator[Result]:
            nothing = WellCells(np.empty((0, len(features)), np.float32), np.empty(0, np.intp))
            for well in span:
                own = (EditedCells.of(self.now, name, winsorised=True, whole_only=True) for name in images[well])
                sites = [nothing, *(site.matrix(features) for site in own)]
                values = np.concatenate([site.values for site in sites])
                yield task(well, WellCells(values, np.concatenate([site.rows for site in sites])))

        spans = [range(len(images))[start : start + _WELLS_A_TASK] for start in range(0, len(images), _WELLS_A_TASK)]
        return [each for done in self._runner.map(lambda span: list(gather(span)), spans, title) for each in done]
