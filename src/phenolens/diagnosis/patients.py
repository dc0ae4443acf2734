"""A study's cells by patient, and what its columns say about each patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import BORDER, IMAGE, WELL, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.images import natural_key
from phenolens.formats.tables.numbers import is_missing
from phenolens.learning.bags.bags import Bags, Positions
from phenolens.phenotyping.choosing import chosen_cells, column_classes, find_column
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.recipes import BaseRecipe
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.study.fingerprint import fingerprint
from phenolens.study.records import IMAGE as PIXELS

Column = NDArray[Any]
"""A value for each patient: floats, with NaN for none, or objects that are text or None."""


def as_typed(column: str) -> str:
    """A column as its owner named it.

    >>> as_typed("Metadata_Given_label"), as_typed("Metadata_age")
    ('label', 'age')
    """
    return bare(column).removeprefix("Given_")


@dataclass(frozen=True)
class Patients:
    """Those who have cells, in the order of their names."""

    column: str
    names: list[str]
    rows: Bags
    """Each one's rows of the cell table."""
    within: BaseRecipe
    empty: list[str]
    """Those who are in the study, and have no cell to use."""
    left_out: list[Problem]

    @classmethod
    def of(cls, now: Snapshot, typed: str, within: str | None = None) -> "Patients":
        """Excluded cells are left out and, on plates, those that the field's border cuts."""
        recipe, rows = chosen_cells(now, within)
        column, left_out = find_column(now, typed), []
        named = column_classes(now, column)
        unusable = {f"no {as_typed(column)}": named.codes == NONE}
        if WELL in now.cells.schema and BORDER in now.cells.flags:
            unusable["cut by the field's border"] = now.cells.column(BORDER).fill_null(False).to_numpy()
        for reason, mask in unusable.items():
            if count := np.count_nonzero(mask[rows]):
                rows = rows[~mask[rows]]
                left_out.append(Problem(counted(int(count), "cell"), reason))
        if not len(rows):
            raise InputError(f"No cell is left ({listing(left_out)}). Add a sample table that names the patients.")
        present, sizes = np.unique(named.codes[rows], return_counts=True)
        names = [named.classes[code] for code in present]
        known = {*named.classes, *(record.samples.get(column) or "" for record in now.cells.records.values())}
        empty = sorted(known - {"", *names}, key=natural_key)
        return cls(
            column, names, Bags(rows[np.argsort(named.codes[rows], kind="stable")], sizes), recipe, empty, left_out
        )

    def __len__(self) -> int:
        return len(self.names)

    def take(self, patients: Positions) -> "Patients":
        return replace(self, names=[self.names[at] for at in patients], rows=self.rows.take(patients))

    def fingerprints(self, now: Snapshot) -> list[dict[str, str]]:
        """For each patient, their images' names by a fingerprint that holds under another name and in another study."""
        of_image = {
            name: fingerprint(sorted(stamp.probe for stamp in record.links[PIXELS].stamps), record.source.series)
            for name, record in now.cells.records.items()
            if record.pixels
        }
        return [{of_image[name]: name for name in own if name in of_image} for own in self.levels(now, IMAGE)]

    def levels(self, now: Snapshot, column: str) -> list[list[str]]:
        """For each patient, the values that the column has among their cells."""
        classes = column_classes(now, column)
        return [
            [classes.classes[code] for code in np.unique(classes.codes[own]) if code != NONE]
            for own in self.rows.parts()
        ]

    def texts(self, now: Snapshot, column: str) -> Column:
        """Each patient's one value. Words such as NA count as none."""
        levels = self.levels(now, column)
        distinct = pl.Series(sorted({level for own in levels for level in own}), dtype=pl.String)
        absent = set(distinct.filter(is_missing(distinct) & ~distinct.str.contains(r"(?i)^(none|-)$")))
        levels = [[level for level in own if level not in absent] for own in levels]
        if mixed := [f"{name} ({listing(own, 3)})" for name, own in zip(self.names, levels, strict=True) if own[1:]]:
            raise InputError(
                f"A patient has one {as_typed(column)}, but these have several: {listing(mixed, 5)}. "
                f"Correct the sample table and add it again, or give such samples their own {as_typed(self.column)}."
            )
        return np.array([own[0] if own else None for own in levels], object)

    def numbers(self, now: Snapshot, column: str) -> Column:
        """Each patient's mean, should their samples differ."""
        levels = self.levels(now, column)
        text = pl.Series([level for own in levels for level in own], dtype=pl.String)
        values = text.cast(pl.Float64, strict=False)
        if len(wrong := text.filter(values.is_null() & ~is_missing(text))):
            raise InputError(
                f"{as_typed(column)} holds numbers, and also {listing(map(repr, wrong.unique().sort()), 3)}. "
                "Correct that in the sample table or leave it blank, and add the table again."
            )
        parts = np.split(values.to_numpy(), np.cumsum([len(own) for own in levels])[:-1])
        return np.array([known.mean() if len(known := own[np.isfinite(own)]) else np.nan for own in parts])

    def covariate(self, now: Snapshot, column: str) -> Column:
        """As numbers if most of its values are such."""
        text = pl.Series([level for own in self.levels(now, column) for level in own], dtype=pl.String)
        is_number = text.filter(~is_missing(text)).cast(pl.Float64, strict=False).is_not_null()
        return self.numbers(now, column) if 2 * is_number.sum() > len(is_number) else self.texts(now, column)


def study_problems(now: Snapshot) -> list[str]:
    """A sentence on what could not be added, such as an unreadable crop or a sample's empty folder."""
    problems = now.cells.study.problems()
    return [f"The study has {counted(len(problems), 'problem')}: {listing(problems, 3)}."] if problems else []


def lacking(column: Column) -> NDArray[np.bool_]:
    return np.array([value is None or value != value for value in column.tolist()], np.bool_)


def named(names: Sequence[str], mask: NDArray[np.bool_]) -> str:
    return listing(name for name, chosen in zip(names, mask, strict=True) if chosen)
