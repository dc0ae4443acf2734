"""One image's cells as people have left them, as a small value that a task can carry to another machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import BORDER, LABEL
from phenolens.study.image_table import ALL_ROWS, ImageTable
from phenolens.study.verdicts import EXCLUDED

if TYPE_CHECKING:  # A worker has no use for a snapshot, and starts sooner without its imports.
    from phenolens.phenotyping.labellings import Labelling
    from phenolens.phenotyping.snapshot import Snapshot

Mask = NDArray[np.bool_]

BY_RULE, AT_BORDER, BY_PEOPLE = (
    "is excluded by quality control",
    "is cut by the edge of its field",
    "is excluded in the workbench",
)


class CellMatrix(NamedTuple):
    values: NDArray[np.float32]
    """(cells, features). Missing and infinite values are NaN."""
    rows: NDArray[np.intp]
    """Their rows in the snapshot."""


@dataclass(frozen=True, slots=True)
class EditedCells:
    """Each read opens the image's file once. A `span` is a run of the image's cells, counted from its first."""

    stored: ImageTable
    first_row: int
    """In the snapshot."""
    chosen: Mask | None
    """Which of the image's cells people have left in, if not all."""
    corrections: Mapping[str, Mapping[int, float]]
    """By feature and by place among the image's cells."""
    classes: pl.Series | None
    winsorised: bool
    whole_only: bool

    @classmethod
    def of(
        cls,
        now: "Snapshot",
        image: str,
        *,
        within: Mask | None = None,
        classes: "Labelling | None" = None,
        winsorised: bool = False,
        whole_only: bool = False,
    ) -> Self:
        """The cells of a measured image that nothing excludes, or those in `within`, a mask of the snapshot.

        With `classes`, that labelling can be read as a column. `winsorised` applies the rules that Winsorise, and
        `whole_only` leaves out the cells that the field's edge cuts.
        """
        rows, stored = now.cells.rows_of(image), now.cells.table_of(image, cleaned=winsorised)
        imported = EXCLUDED in stored.schema and not stored.verdicts.excluding  # From an export with --all.
        chosen = now.included if within is None and (now.has_exclusions or imported) else within
        corrections = {
            name: own
            for name, values in now.corrections.items()
            if (own := {row - rows.start: value for row, value in values.items() if rows.start <= row < rows.stop})
        }
        return cls(
            stored,
            rows.start,
            None if chosen is None else chosen[rows],
            corrections,
            None if classes is None else classes.names(rows),
            winsorised,
            whole_only and BORDER in stored.schema,
        )

    @property
    def has_exclusions(self) -> bool:
        """Whether a rule or a person has left out any of the image's cells."""
        verdicts = self.stored.verdicts
        by_rule = any(verdicts.flagged[column] is not False for column in verdicts.excluding)
        return by_rule or not (self.chosen is None or self.chosen.all())

    def read(self, columns: Sequence[str], span: slice = ALL_ROWS) -> pl.DataFrame:
        """These columns of the cells that count."""
        cells, kept = self.read_marked(columns, span)
        return cells if kept.all() else cells.filter(kept)

    def matrix(self, features: Sequence[str], span: slice = ALL_ROWS) -> CellMatrix:
        """These features of the cells that count."""
        cells, kept = self.read_marked(features or [LABEL], span)
        places = np.flatnonzero(kept)
        with np.errstate(over="ignore"):
            values = cells.to_numpy().T[: len(features)].astype(np.float32).take(places, axis=1).T
        values[np.isinf(values)] = np.nan
        return CellMatrix(values, self.first_row + (span.start or 0) + places)

    def read_marked(self, columns: Sequence[str], span: slice = ALL_ROWS) -> tuple[pl.DataFrame, Mask]:
        """These columns of every cell, and which cells count. A wide table is filtered faster as a matrix."""
        cells, left_out = self.read_all(columns, span)
        return cells, np.asarray(~np.logical_or.reduce([np.zeros(cells.height, np.bool_), *left_out.values()]))

    def read_all(self, columns: Sequence[str], span: slice = ALL_ROWS) -> tuple[pl.DataFrame, dict[str, Mask]]:
        """These columns of every cell and, by reason, the cells that do not count. A cell may have several."""
        names = dict.fromkeys([LABEL, *[BORDER] * self.whole_only, *columns])
        if self.classes is not None:
            names.pop(self.classes.name, None)
        cells, verdicts = self.stored.read(list(names), span), self.stored.verdicts
        left_out = {}
        if verdicts.excluding:
            left_out[BY_RULE] = verdicts.excluded(cells[LABEL]).to_numpy()
        if self.whole_only:
            left_out[AT_BORDER] = cells[BORDER].fill_null(False).to_numpy()
        if self.chosen is not None:
            left_out[BY_PEOPLE] = ~self.chosen[span]
        if self.winsorised:
            cells = verdicts.winsorised(cells)
        for name in self.corrections.keys() & names:  # A person's value outranks Winsorising.
            places = pl.int_range(cells.height, eager=True) + (span.start or 0)
            typed = places.replace_strict(self.corrections[name], default=None, return_dtype=pl.Float64)
            cells = cells.with_columns(typed.fill_null(cells[name]).alias(name))
        if self.classes is not None:
            cells = cells.with_columns(self.classes[span])
        return cells[:, list(dict.fromkeys(columns))], left_out
