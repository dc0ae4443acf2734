"""Reading any table from a file or a data frame."""

import os
from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from phenolens import columns, limits
from phenolens.buckets import as_path, in_bucket, require_local
from phenolens.errors import InputError, listing
from phenolens.formats.tables.numbers import as_numbers, with_points
from phenolens.formats.tables.sheets import WORKBOOKS, Sheet, read_sheets
from phenolens.formats.tables.table import NameTest, Table, check_names, stripped, table_in

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "str | os.PathLike[str] | pl.DataFrame | pd.DataFrame"
Parts: TypeAlias = list[Sheet] | list[Table]

READERS = {
    ".parquet": "tables.reading.read_parquet",
    ".pq": "tables.reading.read_parquet",
    ".h5ad": "tables.h5ad.read_h5ad",
    ".fcs": "tables.fcs.read_fcs",
    ".npz": "tables.deepprofiler.read_deepprofiler",
    ".geojson": "qupath.read_detections",
}
"""By ending, the function in `formats` that reads a file with typed columns. It is imported when it is needed."""


def is_table(path: Path) -> bool:
    """Whether a file's ending is that of a table."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt", *WORKBOOKS, *READERS))


def is_metadata(name: str) -> bool:
    """Whether a column is a `Metadata_` one, other than a cell's label and position."""
    return columns.bare(name) != name and name not in (columns.LABEL, columns.X, columns.Y)


def read_table(source: TableLike, *, text_columns: Collection[str] | NameTest = is_metadata) -> pl.DataFrame:
    """A CSV, TSV or text file (also gzipped), a workbook, a Parquet file or a data frame.

    `text_columns` are String, as typed: give their names (the prefix and letter case do not matter) or a
    test of a name. Other columns are Int64 or Float64 if they hold only numbers and words for "missing".
    Parquet files and data frames keep their own types.
    """
    if callable(text_columns):
        return load_table(source, is_text=text_columns).frame
    wanted = {columns.bare(name).casefold() for name in text_columns}
    return load_table(source, is_text=lambda name: columns.bare(name).casefold() in wanted).frame


def load_table(source: TableLike, *, is_text: NameTest, is_known: NameTest = lambda _: False) -> Table:
    """`read_table`, with what messages need. Of several sheets, the one with a known column is read."""
    return one_table(open_parts(source), is_text=is_text, is_known=is_known)


def load_typed(source: TableLike, is_known: NameTest) -> Table:
    """A table that a person typed, all as text."""
    return one_table(open_typed(source), is_text=lambda _: True, is_known=is_known)


def one_table(parts: Parts, *, is_text: NameTest, is_known: NameTest) -> Table:
    tables = [part if isinstance(part, Table) else table_in(part, is_text=is_text, is_known=is_known) for part in parts]
    tables = (
        [table for table in tables if any(map(is_known, table.frame.columns))]
        or [table for table in tables if table.frame.width > 1]
        or tables
    )
    if len(tables) > 1:
        raise InputError(
            f"There is more than one table: {listing(table.where for table in tables)}. "
            "Save the sheet that you mean as a file of its own."
        )
    table = tables[0]
    if isinstance(parts[0], Sheet):
        return with_numbers(table, [name for name in table.frame.columns if not is_text(name)])
    texts = [as_text(column) for column in table.frame if is_text(column.name)]
    return replace(table, frame=table.frame.with_columns(texts))


def with_numbers(table: Table, names: list[str]) -> Table:
    """The table with those of `names` that hold numbers as numbers."""
    frame = with_points(table, names)
    parsed = [as_numbers(frame[name]) for name in names if frame[name].dtype == pl.String]
    return replace(table, frame=frame.with_columns(column for column in parsed if column is not None))


def open_typed(source: TableLike) -> Parts:
    """`open_parts` for what people type, which is read a row at a time."""
    parts = open_parts(source)
    for part in parts:
        limits.TYPED_ROWS.check(part.frame.height if isinstance(part, Table) else part.height, part.where)
    return parts


def open_parts(source: "TableLike | Table") -> Parts:
    """The sheets of a file, or the one table of a source whose columns already have names and types."""
    if isinstance(source, Table):
        limits.COLUMNS.check(source.frame.width, source.where)
        check_names(source.frame.columns, source.where)
        return [source]
    if not isinstance(source, str | os.PathLike):
        return open_parts(Table(source if isinstance(source, pl.DataFrame) else from_pandas(source), "The table"))
    path = as_path(source)
    if path.suffix.lower() in {*WORKBOOKS, *READERS} - {".parquet", ".pq"}:
        require_local(path, "only CSV and Parquet tables are read from there. Copy it to this machine")
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a CSV, TSV, xlsx or Parquet file.")
    if path.suffix.lower() not in READERS:
        return read_sheets(path)
    module, _, reader = READERS[path.suffix.lower()].rpartition(".")
    return open_parts(getattr(import_module(f"phenolens.formats.{module}"), reader)(path))


def read_parquet(path: Path) -> Table:
    try:
        stored = pl.scan_parquet(path.read_bytes() if in_bucket(path) else path, glob=False, low_memory=True)
        limits.COLUMNS.check(len(stored.collect_schema()), path)
        return Table(stored.collect(), str(path))
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file. Copy or save it again.") from error


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as it would have been typed.

    >>> as_text(pl.Series([123.0, 0.5, float("nan")])).to_list()
    ['123', '0.5', None]
    """
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, [None if value is None else str(value) for value in column.to_list()])
    return stripped(column.cast(pl.String).to_frame()).to_series()


def from_pandas(frame: "pd.DataFrame") -> pl.DataFrame:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    mixed = {name: "string" for name, dtype in frame.dtypes.items() if dtype.name == "object"}
    names = columns.unique_names([str(name) for name in frame.columns])
    return pl.DataFrame(frame.astype(mixed).set_axis(names, axis="columns"))
