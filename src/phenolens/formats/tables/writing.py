"""Writing a table, a part at a time, in the format that its ending names."""

import gzip
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from phenolens.buckets import require_local
from phenolens.errors import InputError, listing
from phenolens.files import atomic_path
from phenolens.formats.tables.formulas import guarded

_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767
_ROW_GROUP_BYTES = 64 * 2**20


def check_table_path(path: Path) -> None:
    """Refuse a path that no table can be written to, before the work of making the table."""
    require_local(path, "tables are written to a file system. Choose a place there")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'cells.csv'}.")
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"The ending of {path} names no table format. Use one of {listing(_ENDINGS)}.")
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{path} cannot be written, because {blocker} is a file. Choose another folder.")


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: Path) -> None:
    """Write one frame, or several with the same columns end to end. The file appears whole or not at all."""
    check_table_path(path)
    parts = _same_columns([frames] if isinstance(frames, pl.DataFrame) else frames)
    name = path.name.lower()
    with atomic_path(path) as temporary:
        if name.endswith(".xlsx"):
            temporary.write_bytes(_workbook({"Sheet1": _fitting_a_sheet(parts, path)}))
        elif name.endswith(".parquet"):
            _write_parquet(parts, temporary)
        else:
            separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
            write = _write_gzipped if name.endswith(".gz") else _write_text
            with temporary.open("wb") as file:
                for index, part in enumerate(parts):
                    write(part, file, separator, header=index == 0)


def write_workbook(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    """An .xlsx file with a sheet for each table, under its title."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(_workbook({title: _fitting_a_sheet([table], path) for title, table in sheets.items()}))


def _same_columns(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """At least one frame, and none whose values would land under another's names."""
    rest = iter(frames)
    first = next(rest, pl.DataFrame())
    yield first
    for frame in rest:
        if frame.columns != first.columns:
            raise ValueError("The parts of a table must have the same columns, in the same order.")
        yield frame


def _write_text(frame: pl.DataFrame, file: IO[bytes], separator: str, *, header: bool) -> None:
    texts = (column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    frame = frame.with_columns(guarded(column.cast(pl.String)) for column in texts)
    frame.columns = guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
    try:
        frame.write_csv(file, separator=separator, include_header=header)
    except OSError as error:
        # polars gives the system's error number only in its message.
        if code := re.search(r"os error (\d+)", str(error)):
            number = int(code[1])
            # On Windows it is that system's own number, which OSError takes as its fourth argument.
            raise OSError(number, str(error).split(" (os")[0], None, number) from error
        raise


def _write_gzipped(frame: pl.DataFrame, file: IO[bytes], separator: str, *, header: bool) -> None:
    """A gzip member for each million values. With no time in them, equal tables are equal files."""
    rows = max(1, 2**20 // max(frame.width, 1))
    for start in range(0, max(frame.height, 1), rows):
        text = io.BytesIO()
        _write_text(frame.slice(start, rows), text, separator, header=header and start == 0)
        file.write(gzip.compress(text.getvalue(), compresslevel=1, mtime=0))


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(frames)
    texts = [name for name, dtype in first.schema.items() if not dtype.is_float()]
    schema = first.head(0).to_arrow().schema
    # Through a Python file, a full disk is an ordinary OSError.
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=texts) as out,
    ):
        for group in _row_groups(chain([first], frames)):
            out.write_table(group.to_arrow())


def _row_groups(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A row group for each small field would make the file slow to read."""
    waiting, size = [], 0.0
    for frame in frames:
        waiting.append(frame)
        size += frame.estimated_size()
        if size >= _ROW_GROUP_BYTES:
            yield pl.concat(waiting)
            waiting, size = [], 0.0
    if waiting:
        yield pl.concat(waiting)


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, one fewer than a float needs."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    options = {"constant_memory": True, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(file, options) as workbook:
            for title, table in sheets.items():
                _fill_sheet(workbook.add_worksheet(title), table)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise cast(OSError, error.args[0]) from None
    return file.getvalue()


def _fill_sheet(sheet: Any, table: pl.DataFrame) -> None:
    sheet.freeze_panes(1, 0)
    for line, row in enumerate(chain([tuple(table.columns)], table.iter_rows())):
        for column, value in enumerate(row):
            if isinstance(value, float):
                if math.isfinite(value):
                    sheet.write_number(line, column, _Exact(value))
            elif isinstance(value, int) and abs(value) < 10**15:
                sheet.write(line, column, value)
            elif value is not None:
                sheet.write_string(line, column, str(value))


def _fitting_a_sheet(frames: Iterable[pl.DataFrame], path: Path) -> pl.DataFrame:
    """The whole table, so that one too large is refused before the slow work of writing it."""
    parts, rows = [], 0
    for frame in frames:
        rows += frame.height
        longest = [column.str.len_chars().max() for column in frame if column.dtype == pl.String]
        for count, most, what in (
            (rows, _SHEET_ROWS - 1, "rows"),
            (frame.width, _SHEET_COLUMNS, "columns"),
            (
                max((cast(int, length or 0) for length in longest), default=0),
                _CELL_LENGTH,
                "letters in a cell",
            ),
        ):
            if count > most:
                raise InputError(f"{path}: a worksheet holds at most {most:,} {what}. Write .csv or .parquet.")
        parts.append(frame)
    return pl.concat(parts)
