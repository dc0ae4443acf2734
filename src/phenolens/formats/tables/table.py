"""Finding the table in a sheet: its header, below any title, and its rows, with their line numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import polars as pl

from phenolens.columns import unique_names
from phenolens.errors import InputError
from phenolens.formats.tables.formulas import unguarded
from phenolens.formats.tables.sheets import HEAD_ROWS, Sheet

NameTest = Callable[[str], bool]

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.([0-9]{1,2}|[0-9]{4,})([eE][+-]?[0-9]+)?|-?0\.[0-9]+")


@dataclass(frozen=True)
class Table:
    """Named columns, with enough about their origin to point at a bad value."""

    frame: pl.DataFrame
    where: str
    lines: pl.Series | None = None
    """Each row's line in its file, as a spreadsheet numbers it."""
    decimal_comma: bool = False
    tool: str = ""
    """The program that wrote a cell table, where that shows. The rest is what its format says."""
    markers: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    """The `Metadata_` columns that describe whole images or wells."""
    microns: bool = False
    notes: tuple[str, ...] = ()
    """What was left out or assumed."""

    def noting(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, note))

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def at(self, row: int) -> str:
        return f"{self.where}, {self.place(row)}"


def table_in(sheet: Sheet, *, is_text: NameTest, is_known: NameTest) -> Table:
    """The sheet's table, as stripped text, without empty rows or unnamed empty columns.

    Columns of plain fractions may already be Float64, unless `is_text` claims them. A column without a
    name is `column_<number>`. `is_known` tells the names that mark a row as the header.
    """
    head = sheet.rows(HEAD_ROWS)
    top = _header_row(head, is_known)
    header = unguarded(pl.Series(head[top])).str.replace_all(r"\s*[\r\n]\s*", " ").to_list()
    check_names(header, sheet.where)
    fractions = {
        index
        for index, name in enumerate(header)
        if not is_text(name) and any(_FRACTION.fullmatch(row[index]) for row in head if index < len(row))
    }
    body = stripped(sheet.body(top + 1, len(header), fractions))
    body.columns = list(unique_names([name or f"column_{index}" for index, name in enumerate(header, 1)]))
    body = body.select(column for column, name in zip(body, header, strict=True) if name or not column.is_null().all())
    kept = ~body.select(pl.all_horizontal(pl.all().is_null()) | _repeats_header(body)).to_series()
    lines = kept.arg_true() + (top + 2)
    return Table(body if kept.all() else body.filter(kept), sheet.where, lines, sheet.decimal_comma)


def check_names(names: Sequence[str], where: str) -> None:
    """polars takes `*`, and a name between `^` and `$`, for a choice of several columns."""
    for name in names:
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"{where}: a column cannot be named '{name}'. Rename it.")


def stripped(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the spaces around it, and null where nothing else is left."""
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _header_row(rows: Sequence[Sequence[str]], is_known: NameTest) -> int:
    """The first row that reaches as far to the right as most do; a title or a block of settings does not."""
    reach = {
        index: max(column for column, cell in enumerate(row) if cell) for index, row in enumerate(rows) if any(row)
    }
    filled = {index: sum(map(bool, rows[index])) for index in reach}
    usual = median_high(reach.values())
    wide = [index for index in reach if reach[index] >= usual]
    known = {index: _known_names(rows, index, is_known) for index in wide[:20]}
    if headers := [index for index in known if known[index] and (index == wide[0] or not _numbers_in(rows[index]))]:
        return max(headers, key=known.__getitem__)
    top = next((index for index in wide if filled[index] > 1), wide[0])
    # Values that outrun their header must not be taken for one.
    if _numbers_in(rows[top]) and filled.get(top - 1, 0) > 1 and not _numbers_in(rows[top - 1]):
        return top - 1
    # Lines of "name, value" above a narrow table end with an empty one, and a row of names follows.
    for index in range(top + 1, min(top + 8, len(rows))):
        starts_table = index in wide and index - 1 not in reach and not _numbers_in(rows[index])
        if starts_table and filled[index] > max(filled.get(above, 0) for above in range(index)):
            return index
    return top


def _known_names(rows: Sequence[Sequence[str]], index: int, is_known: NameTest) -> int:
    """Neither "Plate:" in a title nor a "sample" that recurs down its column is a column's name."""
    others = [row for row in rows if row != rows[index]]
    return sum(
        is_known(cell) and not cell.endswith(":") and not any(row[column : column + 1] == [cell] for row in others)
        for column, cell in enumerate(rows[index])
    )


def _numbers_in(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _repeats_header(body: pl.DataFrame) -> pl.Expr:
    """Files that were joined end to end keep each one's header."""
    if body.width < 2 or any(dtype != pl.String for dtype in body.dtypes):
        return pl.lit(False)
    return pl.all_horizontal(pl.nth(index).eq_missing(pl.lit(name)) for index, name in enumerate(body.columns))
