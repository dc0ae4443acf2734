"""Finding the tables of ExportToSpreadsheet, ExportToDatabase and cytominer-database, and reading them in batches."""

import csv
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from phenolens.errors import InputError
from phenolens.formats.tables.reading import as_text, load_table
from phenolens.formats.tables.table import Table

IMAGE_NUMBER, TABLE_NUMBER, OBJECT_NUMBER = "ImageNumber", "TableNumber", "ObjectNumber"
DATABASES = (".sqlite", ".sqlite3", ".db")
COMBINED = "Object"
"""The table in which CellProfiler has put all compartments side by side."""

_IMAGE_CSV = "Image.csv"
_VALUES_AT_ONCE = 1_000_000
_ABOUT_AN_IMAGE = re.compile(r"(Image_)?(Metadata|FileName|Width|Height)_.*|ImageNumber|TableNumber")


@dataclass(frozen=True)
class Objects:
    """A compartment's table. In its batches every column but `TABLE_NUMBER` is a number."""

    name: str
    path: Path
    batches: Callable[[], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Export:
    path: Path
    """Its database or its table of images."""
    origin: Path
    """The folder or the database that the user gave."""
    images: Callable[[], Table]
    """As text, without the measurements and without the prefix `Image_`."""
    objects: list[Objects]


def find_exports(paths: Sequence[Path], *, deep: bool = False) -> tuple[list[Export], list[Path]]:
    """The exports among these folders and files, and the paths that are no part of one.

    Only if `deep` are subfolders searched. A compartment's file given alone is just a table. A folder's CSV files
    stand for any database beside them.
    """
    exports: list[Export] = []
    rest = list(paths)
    for path in paths:
        if path.is_dir():
            for folder in [path, *sorted(each for each in path.rglob("*") if each.is_dir())] if deep else [path]:
                files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
                found = _spreadsheets(files, path) or [each for file in files if (each := _database(file, file))]
                exports += found
                rest = [each for each in rest if not found or each != path]
        elif path.suffix.lower() in DATABASES and path.is_file():
            if not (export := _database(path, path)):
                raise InputError(f"{path} has no table of images and objects. Give CellProfiler's database.")
            exports.append(export)
            rest.remove(path)
    for folder in dict.fromkeys(path.parent for path in rest if path.is_file()):
        given = [path for path in rest if path.parent == folder and path.is_file()]
        tables = [path for path in given if _is_compartment(path)]
        beside = sorted(folder.glob(f"*{_IMAGE_CSV}"))
        if len(tables) > 1 or set(given) & set(beside):
            files = tables or [file for file in sorted(folder.iterdir()) if file.is_file()]
            found = _spreadsheets(list(dict.fromkeys([*beside, *files])), folder)
            exports += found
            rest = [path for path in rest if not found or path not in (*tables, *beside)]
    return exports, rest


def _header(path: Path) -> tuple[list[str], str]:
    """A CSV file's columns and its separator, which CellProfiler lets its user choose."""
    if path.suffix.lower() != ".csv":
        return [], ","
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        line = file.readline(2**22).rstrip("\r\n")
    separator = max(",;\t", key=line.count)
    return next(csv.reader([line.split("\r")[0]], delimiter=separator), []), separator


def _is_compartment(path: Path) -> bool:
    return {IMAGE_NUMBER, OBJECT_NUMBER} <= set(_header(path)[0])


def _spreadsheets(files: Sequence[Path], origin: Path) -> list[Export]:
    """One for each prefix of `Image.csv`, such as `MyExpt_`."""
    tables = [file for file in files if file.name.endswith(_IMAGE_CSV) and IMAGE_NUMBER in _header(file)[0]]
    images = {file.name.removesuffix(_IMAGE_CSV): file for file in tables if not _is_compartment(file)}
    objects: dict[str, list[Objects]] = {}
    for file in filter(_is_compartment, files if images else ()):
        if prefixes := [prefix for prefix in images if file.name.startswith(prefix)]:
            prefix = max(prefixes, key=len)
            objects.setdefault(prefix, []).append(
                Objects(file.stem.removeprefix(prefix), file, partial(_csv_batches, file))
            )
    return [Export(images[name], origin, partial(_csv_images, images[name]), own) for name, own in objects.items()]


def _csv_images(path: Path) -> Table:
    table = load_table(path, is_text=lambda name: bool(_ABOUT_AN_IMAGE.fullmatch(name)))
    return Table(_described(table.frame), table.where, table.lines)


def _csv_batches(path: Path) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    names, separator = _header(path)
    kinds = {name: pa.string() if _is_text(name) else pa.float64() for name in names}
    try:
        with arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(block_size=16 * _VALUES_AT_ONCE),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=kinds),
        ) as batches:
            yield from (_numbers(pl.DataFrame(batch)) for batch in batches)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} cannot be read: {str(error)[:200]}. Export it from CellProfiler again.") from None


def _is_database(path: Path) -> bool:
    """Windows leaves a `Thumbs.db` among pictures, which is not one."""
    if path.suffix.lower() not in DATABASES:
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _database(path: Path, origin: Path) -> Export | None:
    if not _is_database(path):
        return None
    with _connected(path) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        query = "SELECT name FROM pragma_table_info(?)"
        columns = {name: [column for (column,) in database.execute(query, [name])] for name in names}
    images = [name for name in names if name.lower() == "image" or name.lower().endswith("per_image")]
    if len(images) > 1:
        raise InputError(f"{path} holds several experiments ({', '.join(images)}). Export each to its own database.")
    prefix = images[0][: -len("image")] if images else ""
    objects = [
        Objects(name.removeprefix(prefix), path, partial(_database_batches, path, name))
        for name, own in columns.items()
        if name.startswith(prefix)
        and IMAGE_NUMBER in own
        and (OBJECT_NUMBER in own or f"{name.removeprefix(prefix)}_Number_Object_Number" in own)
    ]
    return Export(path, origin, partial(_database_images, path, images[0]), objects) if images and objects else None


def _database_images(path: Path, table: str) -> Table:
    with _connected(path) as database:
        names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
        wanted = list(filter(_ABOUT_AN_IMAGE.fullmatch, names))
        texts = ", ".join(f"CAST({_quoted(name)} AS TEXT)" for name in wanted)
        rows = database.execute(f"SELECT {texts} FROM {_quoted(table)}").fetchall()
    return Table(_described(pl.DataFrame(rows, dict.fromkeys(wanted, pl.String), orient="row")), f"{path}, {table}")


def _database_batches(path: Path, table: str) -> Iterator[pl.DataFrame]:
    with _connected(path) as database:
        cursor = database.execute(f"SELECT * FROM {_quoted(table)}")
        names = [column[0] for column in cursor.description]
        while rows := cursor.fetchmany(_VALUES_AT_ONCE // len(names)):
            # A missing number may be the text `nan`.
            columns = zip(names, zip(*rows, strict=True), strict=True)
            kinds = {name: pl.String if _is_text(name) else pl.Float64 for name in names}
            yield _numbers(pl.DataFrame([pl.Series(name, own, kinds[name], strict=False) for name, own in columns]))


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be read: {error}. Export it from CellProfiler again.") from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _is_text(name: str) -> bool:
    """CellProfiler can copy an image's names and metadata into each of its objects' rows."""
    return name == TABLE_NUMBER or name.removeprefix("Image_").startswith(("Metadata_", "FileName_", "PathName_"))


def _numbers(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.drop(name for name in batch.columns if _is_text(name) and name != TABLE_NUMBER)


def _described(images: pl.DataFrame) -> pl.DataFrame:
    texts = (as_text(images[name]).replace(["", "nan"], None) for name in images.columns if _ABOUT_AN_IMAGE.match(name))
    return pl.DataFrame({text.name.removeprefix("Image_"): text for text in texts if text.count()})
