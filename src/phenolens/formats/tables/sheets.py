"""A text file or a worksheet as rows of cells, before anything is known about what they mean."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.tables.formulas import unguarded
from phenolens.formats.tables.workbook_size import check_workbook_size

HEAD_ROWS = 200
"""How many rows are looked at to find the separator, the header and the columns of fractions."""

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;,|])"?[\t;, ]*\r?\n', re.IGNORECASE)


class Sheet(ABC):
    """Rows count from 0 here, and from 1 in messages."""

    name: str
    where: str
    """How messages name the sheet."""
    decimal_comma: bool = False
    """Whether it was evidently saved in a region that writes 0,5."""

    @property
    @abstractmethod
    def height(self) -> int:
        """About how many rows it has, without reading them."""

    @abstractmethod
    def rows(self, limit: int | None = None) -> list[list[str]]:
        """The first rows, each cell stripped. They may differ in length."""

    @abstractmethod
    def body(self, start: int, width: int, fractions: Collection[int]) -> pl.DataFrame:
        """`width` columns from row `start` on, as text; those in `fractions` may come as Float64."""


class TextSheet(Sheet):
    """A CSV or TSV file."""

    def __init__(self, path: Path) -> None:
        self.name, self.where = "", str(path)
        self._text = read_text_file(path).encode()
        if declared := _SEPARATOR_LINE.match(self._text):
            self._separator = declared[1].decode()
            self._text = b"\n" + self._text[declared.end() :]
        else:
            self._separator = max(_SEPARATORS, key=self._fit)
        self.decimal_comma = self._separator == ";"

    @property
    def height(self) -> int:
        return self._text.count(b"\n")

    def rows(self, limit: int | None = None) -> list[list[str]]:
        try:
            return [[cell.strip() for cell in row] for row in islice(self._split(self._separator), limit)]
        except csv.Error as error:
            raise self._broken_quotes() from error

    def body(self, start: int, width: int, fractions: Collection[int]) -> pl.DataFrame:
        if fractions:
            self._refuse_cut_short(start, width)
        # Parsing fractions directly takes a fraction of the time and memory of going through text.
        with suppress(pl.exceptions.PolarsError):
            return self._parse(start, width, fractions)
        try:
            return self._parse(start, width, ())
        except pl.exceptions.PolarsError:
            return self._parse_row_by_row(start, width)

    def _refuse_cut_short(self, start: int, width: int) -> None:
        """In a table whose rows are otherwise whole, an unfinished last line is an unfinished copy."""
        last = self._text[self._text.rfind(b"\n") + 1 :]
        if last.strip() and 0 < last.count(self._separator.encode()) < width - 1:
            earlier = self.rows(HEAD_ROWS)[start:-1]
            if len(earlier) > 10 and all(len(row) == width for row in earlier):
                raise InputError(f"{self.where} ends in the middle of a row. Copy or export it again.")

    def _parse(self, start: int, width: int, fractions: Collection[int]) -> pl.DataFrame:
        schema = {str(index): pl.Float64 if index in fractions else pl.String for index in range(width)}
        frame = pl.read_csv(self._text, has_header=False, separator=self._separator, skip_rows=start, schema=schema)
        return frame.with_columns(unguarded(column) for column in frame if column.dtype == pl.String)

    def _parse_row_by_row(self, start: int, width: int) -> pl.DataFrame:
        """The slow way, which copes with ragged rows and stray quotation marks or names their line."""
        rows = self.rows()[start:]
        for line, row in enumerate(rows, start + 1):
            if any("\n" in cell and cell.count(self._separator) >= width - 1 > 0 for cell in row):
                raise self._broken_quotes(f", line {line}")
            if any(row[width:]):
                raise InputError(
                    f"{self.where}, line {line}: there are {len(row)} values but only {width} column names. "
                    f"Name every column, and put values that contain '{self._separator}' in quotation marks."
                )
        padded = [(row + [""] * width)[:width] for row in rows]
        frame = pl.DataFrame(padded, schema={str(index): pl.String for index in range(width)}, orient="row")
        return frame.with_columns(unguarded(column) for column in frame)

    def _split(self, separator: str) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(self._text), encoding="utf-8", newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def _fit(self, separator: str) -> float:
        """How many rows a separator splits, and splits alike. A comma wins where none splits several."""
        try:
            widths = [len(row) for row in islice(self._split(separator), HEAD_ROWS) if row]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        if split.total() < 2 and len(widths) > 2:
            return 0.5 if separator == "," else 0
        return split.total() + max(split.values(), default=0.5 if separator == "," else 0)

    def _broken_quotes(self, line: str = "") -> InputError:
        return InputError(f"{self.where}{line}: a quotation mark is never closed. Close it or remove it.")


class Worksheet(Sheet):
    """One sheet of a workbook."""

    def __init__(self, cells: pl.DataFrame, name: str, where: str) -> None:
        self._cells, self.name, self.where = cells, name, where

    @property
    def height(self) -> int:
        return self._cells.height

    def rows(self, limit: int | None = None) -> list[list[str]]:
        return [[(cell or "").strip() for cell in row] for row in self._cells.slice(0, limit).iter_rows()]

    def body(self, start: int, width: int, fractions: Collection[int]) -> pl.DataFrame:
        return self._cells.slice(start)


def read_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of a workbook that hold anything, or a text file as one sheet."""
    sheets = _worksheets(path) if path.suffix.lower() in WORKBOOKS else [TextSheet(path)]
    filled = []
    for sheet in sheets:
        head = sheet.rows(HEAD_ROWS)
        limits.COLUMNS.check(max(map(len, head), default=0), sheet.where)
        filled += [sheet] if any(map(any, head)) else []
    if not filled:
        raise InputError(f"{path} is empty. Save the table again.")
    return filled


def read_text_file(path: Path) -> str:
    """In any usual encoding, and perhaps gzipped."""
    import chardet

    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Copy or save it again.") from error
    encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    text = raw.decode(encoding, errors="replace") if encoding else ""
    if not encoding or "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
        raise InputError(
            f"{path} is not a text table, or has damaged letters. Save it as CSV (UTF-8), or give it its true ending."
        )
    text = unicodedata.normalize("NFC", text)  # macOS writes an accent apart from its letter; images' names do not.
    # Excel for Mac ends lines with a carriage return alone.
    return text if "\n" in text else text.replace("\r", "\n")


def _worksheets(path: Path) -> list[Sheet]:
    import fastexcel

    check_workbook_size(path)
    sheets: list[Sheet] = []
    try:
        workbook = fastexcel.read_excel(path)
        for name in workbook.sheet_names:
            as_text = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if as_text.visible == "visible" and as_text.width:
                as_numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                cells = pl.DataFrame(list(map(_as_typed, as_text.to_polars(), as_numbers.to_polars())))
                where = f"{path}, sheet '{name}'" if len(workbook.sheet_names) > 1 else str(path)
                sheets.append(Worksheet(cells, name, where))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV.") from error
    return sheets


def _as_typed(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Undo what fastexcel does to text: numbers rounded to nine decimals, and midnight added to dates."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(rounded, text)
    return exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
