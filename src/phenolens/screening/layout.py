"""What a study knows of its wells. A row is a well at one time point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import polars as pl

from phenolens.columns import IDENTIFIERS, IMAGE, PLATE, PREFIX, TIME, WELL, bare, find_name
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.tables.reading import as_text
from phenolens.phenotyping.cells import Cells
from phenolens.wells import parse_well

KEYS = [PLATE, WELL, TIME]
IMAGES, ROW, COLUMN = "images", "row", "column"
UNNAMED = "plate"
"""The name of the one plate of a table that has wells but no plates."""

_layouts: WeakKeyDictionary[Cells, "Layout"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Layout:
    wells: pl.DataFrame
    """`KEYS`, `ROW`, `COLUMN`, the names of the well's `IMAGES`, and each column of `described`."""
    described: list[str]
    """The columns of text that have one value in each well."""
    varying: dict[str, str] = field(repr=False)
    """The other columns of text, each with a well in which it has several values."""
    problems: list[Problem]

    def commonest_values(self, most: int = 30) -> dict[str, list[str]]:
        """Of each column in `described`. Controls are among them, since they fill more wells than a treatment."""
        counts = {name: self.wells[name].drop_nulls().value_counts(name="\0") for name in self.described}
        return {
            name: own.sort("\0", name, descending=[True, False])[name][:most].to_list() for name, own in counts.items()
        }

    def column(self, cells: Cells, typed: str) -> pl.Series:
        """A value for each well, as text. A cell table alone may hold a well's dose among its features."""
        names = [PLATE, WELL, TIME, *self.described, *self.varying]
        numeric = [name for name in cells.features if bare(name).casefold() == bare(typed.strip()).casefold()]
        name = find_name(typed, names + numeric, where="the plate map")
        if name in self.wells.columns:
            return self.wells[name]
        values, varying = (self.wells, self.varying) if name in self.varying else _by_well(_images(cells, [name]))
        if name in varying:
            raise InputError(f"{bare(name)} has several values in {varying[name]}. Choose a column of the plate map.")
        return values[name]


def layout_of(cells: Cells) -> Layout:
    if cells not in _layouts:
        _layouts[cells] = _read(cells)
    return _layouts[cells]


def well_name(plate: str, well: str, time: str | None) -> str:
    return f"{plate} {well}" + (f" at time {time}" if time else "")


def _read(cells: Cells) -> Layout:
    in_map = cells.index.contents.sample_columns
    in_tables = [name for name in cells.categories if name not in {*IDENTIFIERS, *in_map, *cells.flags}]
    wells, varying = _by_well(_images(cells, in_tables))
    if wells.is_empty():
        raise InputError(
            f"No image of {cells.study.folder} lies in a well. Say how to read wells from the files' names with "
            "`phenolens add --pattern`, or give the cell table a column 'well'."
        )
    places = {name: parse_well(name) for name in wells[WELL].unique()}
    lines = {
        title: pl.col(WELL).replace_strict({name: place and place[axis] for name, place in places.items()})
        for axis, title in enumerate((ROW, COLUMN))
    }
    described = [name for name in wells.columns if name.startswith(PREFIX) and name not in {*KEYS, *varying}]
    strays = cells.index.samples.filter(pl.col(WELL).is_null())[IMAGE].to_list()
    problems = [Problem(listing(strays), f"{counted(len(strays), 'image')} in no well, and so left out")]
    return Layout(wells.select(*KEYS, IMAGES, *described, **lines), described, varying, problems if strays else [])


def _images(cells: Cells, in_tables: Sequence[str]) -> pl.DataFrame:
    """A row for each image, or two where a column of its cell table has several values."""
    images = cells.index.samples
    images = images.with_columns(pl.lit(None, pl.String).alias(key) for key in KEYS if key not in images.columns)
    if in_tables:
        ends = [pl.col(name).drop_nulls().unique().extend_constant(None, 2).head(2) for name in in_tables]
        pieces = cells.study.cell_tables(columns=[IMAGE, *in_tables])
        if found := [piece.select(pl.first(IMAGE), *ends) for piece in pieces if piece.height]:
            texts = pl.DataFrame([as_text(column) for column in pl.concat(found)])
            images = images.join(texts, on=IMAGE, how="left", maintain_order="left")
    return images.filter(pl.col(WELL).is_not_null()).with_columns(pl.col(PLATE).fill_null(UNNAMED))


def _by_well(images: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    names = [name for name in images.columns if name not in IDENTIFIERS]
    wells = images.group_by(KEYS, maintain_order=True)
    counts = wells.agg(pl.col(name).drop_nulls().n_unique() for name in names)
    mixed = {name: counts.filter(pl.col(name) > 1).select(KEYS) for name in names}
    firsts = (pl.col(name).drop_nulls().first() for name in names)
    table = wells.agg(pl.col(IMAGE).unique(maintain_order=True).alias(IMAGES), *firsts)
    return table, {name: well_name(*found.row(0)) for name, found in mixed.items() if found.height}
