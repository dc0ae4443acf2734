"""A well is a row and a column, however it is spelled."""

import re
from collections.abc import Iterable
from typing import NamedTuple

PLATE_SHAPES = {
    6: (2, 3),
    12: (3, 4),
    24: (4, 6),
    48: (6, 8),
    96: (8, 12),
    384: (16, 24),
    1536: (32, 48),
}
ROW_NAMES = (*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF")
_MOST_ROWS, _MOST_COLUMNS = PLATE_SHAPES[1536]

_LETTERED = re.compile(r"([A-Z]{1,2})[\s_:/-]*([0-9]{1,3})")
_NUMBERED = re.compile(r"R([0-9]{1,3})[\s_-]*C([0-9]{1,3})")


class Well(NamedTuple):
    """Row and column count from 1. `str(well)` is the spelling that tables carry: `A01`."""

    row: int
    column: int

    def __str__(self) -> str:
        return f"{ROW_NAMES[self.row - 1]}{self.column:02d}"


def well_at(row: str, column: str) -> Well | None:
    """The well in a row (letters or a number) and a column, or None if no plate has one there.

    >>> str(well_at("b", "3")), str(well_at("02", "03")), well_at("B", "49")
    ('B03', 'B03', None)
    """
    row, column = row.strip().upper(), column.strip()
    row_number = ROW_NAMES.index(row) + 1 if row in ROW_NAMES else _number(row)
    well = Well(row_number, _number(column))
    return well if 1 <= well.row <= _MOST_ROWS and 1 <= well.column <= _MOST_COLUMNS else None


def parse_well(text: str) -> Well | None:
    """The well that `text` names, or None.

    >>> parse_well("A1") == parse_well("a01") == parse_well("r01c01") == Well(1, 1)
    True
    """
    text = text.strip().upper()
    match = _NUMBERED.fullmatch(text) or _LETTERED.fullmatch(text)
    return well_at(*match.groups()) if match else None


def plate_shape(wells: Iterable[Well]) -> tuple[int, int]:
    """Rows and columns of the smallest standard plate that has all these wells.

    >>> plate_shape([Well(2, 3), Well(9, 1)])
    (16, 24)
    """
    rows, columns = zip(Well(1, 1), *wells, strict=True)
    return next(shape for shape in PLATE_SHAPES.values() if max(rows) <= shape[0] and max(columns) <= shape[1])


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,3}", text) else 0
