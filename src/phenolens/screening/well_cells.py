"""The cells that count, a well at a time: not excluded, not cut by the field's border, with people's corrections."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import BORDER, LABEL
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.edited_cells import as_edited, has_edits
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
        placed = rows or has_edits(self.now)
        flags = [BORDER] if BORDER in self.now.cells.schema else []

        def read(image: str, piece: pl.DataFrame) -> WellCells:
            piece, own = as_edited(self.now, image, piece) if placed else (piece, np.empty(0, np.intp))
            values = np.empty((piece.height, 0), np.float32)
            if features:
                with np.errstate(over="ignore"):
                    values = piece[:, len(flags) + 1 :].to_numpy().astype(np.float32)
            kept = ~piece[BORDER].fill_null(False).to_numpy() if flags else np.ones(piece.height, np.bool_)
            values[np.isinf(values)] = np.nan
            if not placed:
                return WellCells(values[kept], own)
            kept = kept & self.now.included[own]
            return WellCells(values[kept], own[kept])

        def gather(span: range) -> Iterator[Result]:
            names = [name for well in span for name in images[well]]
            pieces = self.now.cells.pieces(names, [LABEL, *flags, *features])
            nothing = WellCells(np.empty((0, len(features)), np.float32), np.empty(0, np.intp))
            for well in span:
                sites = [nothing, *(read(name, next(pieces)) for name in images[well])]
                values = np.concatenate([site.values for site in sites])
                yield task(well, WellCells(values, np.concatenate([site.rows for site in sites])))

        spans = [range(len(images))[start : start + _WELLS_A_TASK] for start in range(0, len(images), _WELLS_A_TASK)]
        return [each for done in self._runner.map(lambda span: list(gather(span)), spans, title) for each in done]
