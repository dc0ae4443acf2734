"""Cell tables from other programs, and our own, in the standard columns."""

import re
from dataclasses import dataclass, replace

import polars as pl

from phenolens import columns
from phenolens.errors import InputError
from phenolens.formats.tables.cell_keys import find_cell_keys, find_label, find_positions, holds_text, is_cell_key
from phenolens.formats.tables.dialects import HARMONY, find_dialect
from phenolens.formats.tables.keys import (
    key_columns,
    metadata_name,
    spelling,
)
from phenolens.formats.tables.numbers import is_missing
from phenolens.formats.tables.reading import TableLike, as_text, one_table, open_parts
from phenolens.formats.tables.table import NameTest, Table

_ALSO_FEATURE = re.compile(r"[xy]centroid|.*areashape.*")
_MOST_LABEL = 2**32 - 1
_EXACT_IN_FLOAT32 = 2**24
_HEADER_WITHIN = 30


@dataclass(frozen=True)
class CellTable:
    """Cells, and what their table did not say in its values."""

    cells: pl.DataFrame
    numbered: bool
    """The table had no ids, so its rows were numbered from 1: these labels need not match a mask."""
    microns: bool
    """The format or the names of the position columns said microns. Positions are never converted."""
    tool: str = ""
    markers: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """These four are as in `Table`."""


def read_cells(source: TableLike) -> pl.DataFrame:
    """The cells of `read_cell_table`.

    >>> read_cells(pl.DataFrame({"CellID": [7], "CD3": [1.5], "type": ["T"]})).to_dicts()
    [{'Metadata_Label': 7, 'Metadata_type': 'T', 'CD3': 1.5}]
    """
    return read_cell_table(source).cells


def read_cell_table(source: "TableLike | Table") -> CellTable:
    """A cell table: identifiers, then its text as `Metadata_<name>`, then its numbers as Float64 features.

    The label is UInt32, positions are Float64, and the other identifiers are text as typed. Only the label
    is always there. A table with wells but no image column gets the names that fields of a plate have.
    """
    table, is_text = _standard_table(source)
    frame = table.frame
    keys = find_cell_keys(frame)
    label = find_label(frame)
    axes, microns = find_positions(frame.columns)
    identifiers = _places(table, keys).to_dict()
    identifiers[columns.LABEL] = _labels(table, label)
    identifiers |= {axis: _positions(table, name) for axis, name in axes.items()}
    if columns.BORDER in frame.columns:
        identifiers[columns.BORDER] = frame[columns.BORDER].str.to_lowercase().is_in(["true", "1"])
    used = {*keys.values(), label, columns.BORDER}
    used |= {name for name in axes.values() if not _ALSO_FEATURE.fullmatch(spelling(name))}
    rest = [column for column in frame if column.name not in used]
    texts = [_checked_text(table, column, is_text) for column in rest if not column.dtype.is_numeric()]
    cells = pl.DataFrame(
        [
            *(identifiers[name].alias(name) for name in columns.IDENTIFIERS if name in identifiers),
            *map(pl.Series.alias, texts, columns.unique_names([metadata_name(text.name) for text in texts])),
            *(_finite(column) for column in rest if column.dtype.is_numeric()),
        ]
    )
    if frame.width == 1 and texts:
        raise InputError(f"{table.where} has only one column. Separate columns with commas, semicolons or tabs.")
    _refuse_repeats(table, cells, label)
    microns = bool(axes) and (microns or table.microns)
    return CellTable(cells, label is None, microns, table.tool, table.markers, table.described, table.notes)


def _standard_table(source: "TableLike | Table") -> tuple[Table, NameTest]:
    """The table with its program's peculiarities undone, and which of its columns are text."""
    parts = open_parts(source)
    head = [
        row
        for part in parts
        for row in ([part.frame.columns] if isinstance(part, Table) else part.rows(_HEADER_WITHIN))
    ]
    tool, dialect = find_dialect(head)

    def is_text(name: str) -> bool:
        return holds_text(name) or dialect.is_text(name)

    table = one_table(parts, is_text=is_text, is_known=is_cell_key)
    if table.frame.is_empty():
        raise InputError(f"{table.where} has a header but no cells. Export the table again.")
    if _are_values(table.frame.columns):
        raise InputError(f"{table.where} begins with a row of numbers. Add a first row that names the columns.")
    if tool and find_dialect([table.frame.columns])[0] == tool:
        table = dialect.standardised(replace(table, tool=table.tool or tool), head)
    return table, is_text


def _are_values(names: list[str]) -> bool:
    """Whether a header is really the first cell. Columns may still be counted off, or be named by wavelength."""
    numbers = pl.Series(names).str.replace(r"_[0-9]+$", "").str.replace(",", ".").cast(pl.Float64, strict=False)
    steps = numbers.drop_nulls().diff().drop_nulls()
    if not numbers.has_nulls():
        return (steps != 1).any()
    return 2 * numbers.count() > len(names) and (steps <= 0).any() and not any(map(is_cell_key, names))


def identify_cells(table: Table) -> tuple[pl.DataFrame, set[str]]:
    """The label and, if the table says, the image of each row of a table about cells; and the columns that say so."""
    keys, label = find_cell_keys(table.frame), find_label(table.frame)
    if label is None or table.frame.is_empty():
        raise InputError(f"{table.where} has no cell ids. Give it a column 'CellID', and a row for each cell.")
    cells = pl.DataFrame([*_places(table, keys), _labels(table, label).alias(columns.LABEL)])
    _refuse_repeats(table, cells, label)
    return cells, {*keys.values(), label}


def _places(table: Table, names: dict[str, str]) -> pl.DataFrame:
    keys = pl.DataFrame(key_columns(table, names))
    if columns.IMAGE in keys.columns or columns.WELL not in keys.columns:
        return keys
    # Harmony's time point 2 is not that of its image `t2`, so it must not get that image's name.
    time = "timepoint" if table.tool == HARMONY else "t"
    marks = {columns.PLATE: "", columns.WELL: "", columns.SITE: "s", columns.TIME: time}
    parts = [pl.lit(mark) + pl.col(key) for key, mark in marks.items() if key in keys.columns]
    return keys.with_columns(pl.concat_str(parts, separator="_").alias(columns.IMAGE))


def _labels(table: Table, name: str | None) -> pl.Series:
    if name is None:
        return pl.int_range(1, table.frame.height + 1, dtype=pl.UInt32, eager=True)
    numbers = table.frame[name].cast(pl.Float64, strict=False)
    if table.frame.schema[name] == pl.Float32:
        rounded = (numbers > _EXACT_IN_FLOAT32).fill_null(False)
        _refuse(table, name, rounded, "may have been rounded, as a 32-bit float. Save the ids as whole numbers")
    bad = ~(numbers.is_between(0, _MOST_LABEL) & (numbers == numbers.floor())).fill_null(False)
    _refuse(table, name, bad, f"is not a cell id. Ids are whole numbers up to {_MOST_LABEL:,}")
    return numbers.cast(pl.UInt32)


def _positions(table: Table, name: str) -> pl.Series:
    column = table.frame[name]
    if column.dtype == pl.String:
        _refuse(table, name, _not_numbers(column), "is not a position. Correct it, or leave it blank")
    return _finite(column)


def _checked_text(table: Table, column: pl.Series, is_text: NameTest) -> pl.Series:
    """One typing error must not turn a measurement into metadata."""
    text = as_text(column)
    if not is_text(column.name):
        bad = _not_numbers(text)
        fractions = (text.cast(pl.Float64, strict=False) % 1 > 0).sum()
        if fractions > bad.sum():
            _refuse(table, column.name, bad, "is not a number, as the others are. Correct it, or leave it blank")
    return text


def _not_numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(",", ".").cast(pl.Float64, strict=False).is_null() & ~is_missing(text)


def _finite(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Float64, strict=False)
    finite = numbers.is_finite()
    return numbers if finite.all() else numbers.set(~finite.fill_null(True), None)


def _refuse(table: Table, name: str, bad: pl.Series, complaint: str) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        value = table.frame[name][row]
        raise InputError(f"{table.at(row)}: '{'' if value is None else value}' in column '{name}' {complaint}.")


def _refuse_repeats(table: Table, cells: pl.DataFrame, label: str | None) -> None:
    names = [name for name in (columns.IMAGE, columns.LABEL) if name in cells.columns]
    if label is not None and cells.n_unique(names) < cells.height:
        row = cells.select(~pl.struct(names).is_first_distinct()).to_series().arg_true()[0]
        image = f" of image {cells[columns.IMAGE][row]}" if len(names) > 1 else ""
        raise InputError(
            f"{table.at(row)}: cell {cells[columns.LABEL][row]}{image} is listed twice. Add a column 'image' "
            f"that tells the images apart, or rename '{label}' if it does not hold the cells' ids."
        )
