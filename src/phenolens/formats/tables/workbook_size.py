"""Refusing a small workbook that would unpack into more than memory holds."""

import re
import zlib
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from phenolens import limits

_STATED_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)([0-9]+)"[^>/]*>')


def check_workbook_size(path: Path) -> None:
    """A sheet is read as one rectangle, so a stray value in its far corner counts as billions of cells."""
    # The reader says what is wrong with a damaged file, and an .xls is no zip.
    with suppress(BadZipFile, zlib.error), ZipFile(path) as archive:
        limits.WORKBOOK_BYTES.check(sum(member.file_size for member in archive.infolist()), path)
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    stated = _STATED_CORNER.findall(sheet.read(4096))
                # The stated corner counts empty cells that were only formatted, which cost nothing.
                if not stated or _cells_up_to(stated) > limits.SHEET_CELLS.most:
                    filled = _FILLED_CELL.findall(archive.read(name))
                    limits.SHEET_CELLS.check(_cells_up_to(filled), f"A sheet of {path}")


def _cells_up_to(places: list[tuple[bytes, bytes]]) -> int:
    """
    >>> _cells_up_to([(b"AB", b"2"), (b"C", b"10")])
    280
    """
    letters = max({column for column, _ in places}, key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in places), default=0)
