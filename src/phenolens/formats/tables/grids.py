"""Plate-shaped layouts: column numbers along the top, row letters down the side, a value in each well."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from phenolens.errors import InputError
from phenolens.wells import ROW_NAMES, Well, well_at

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grid:
    """One block of a layout."""

    corner: str
    title: str
    """The text that stands alone just above the block."""
    cells: list[tuple[Well, str, int]]
    """Each filled well, its value and its line."""


def grids_in(rows: Rows, where: str) -> list[Grid]:
    """Every block in a sheet, whether they lie below or beside each other."""
    grids = []
    for top, row in enumerate(rows):
        beside_another = False
        for left, numbers in _column_numbers(row):
            below = _next_filled(rows, top)
            # A row of a long table can hold 1, 2 too, but then there is more to its left.
            if _is_row_name(_cell(rows, below, left)) and (beside_another or not any(rows[below][:left])):
                grids.append(_grid(rows, top, left, numbers, where))
                beside_another = True
    return grids


def _column_numbers(row: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each run of two or more numbers that count up by one, with the position of the cell before it."""
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 3 else None for cell in row]
    start = 1
    while start < len(row):
        stop, first = start + 1, numbers[start]
        while first is not None and stop < len(row) and numbers[stop] == first + stop - start:
            stop += 1
        if stop - start > 1 and numbers[start - 1] is None and not any(map(_is_row_name, row[:start])):
            yield start - 1, list(row[start:stop])
        start = stop


def _grid(rows: Rows, top: int, left: int, numbers: list[str], where: str) -> Grid:
    cells = []
    line = _next_filled(rows, top)
    while _is_row_name(letter := _cell(rows, line, left)):
        for offset, number in enumerate(numbers, left + 1):
            if value := _cell(rows, line, offset):
                well = well_at(letter, number)
                if well is None:
                    raise InputError(f"{where}, line {top + 1}: no plate has a column {number}. Correct it.")
                cells.append((well, value, line + 1))
        line = _next_filled(rows, line)
    _refuse_stray_row(rows, line, left, len(numbers), where)
    return Grid(rows[top][left], _title(rows, top, left, len(numbers)), cells)


def _refuse_stray_row(rows: Rows, line: int, left: int, width: int, where: str) -> None:
    """A mistyped row letter would otherwise end the block early, unnoticed."""
    if line == len(rows) or any(_column_numbers(rows[line])):
        return
    has_values = any(rows[line - 1]) and sum(map(bool, rows[line][left : left + width + 1])) > 1
    if has_values or _is_row_name(_cell(rows, line + 1, left)):
        raise InputError(
            f"{where}, line {line + 1}: '{_cell(rows, line, left)}' is not a row letter. "
            "Start each row of the layout with its letter, and each block with its columns' numbers."
        )


def _title(rows: Rows, top: int, left: int, width: int) -> str:
    for row in reversed(rows[max(top - 2, 0) : top]):
        if filled := [cell for cell in row[left : left + width + 1] if cell]:
            return filled[0] if len(filled) == 1 and not _is_row_name(filled[0]) else ""
    return ""


def _next_filled(rows: Rows, line: int) -> int:
    return next((index for index in range(line + 1, len(rows)) if any(rows[index])), len(rows))


def _cell(rows: Rows, line: int, column: int) -> str:
    return rows[line][column] if line < len(rows) and column < len(rows[line]) else ""


def _is_row_name(text: str) -> bool:
    return text.upper() in ROW_NAMES
