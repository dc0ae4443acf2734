"""The SQLite files of ExportToDatabase and cytominer-database. They are only read, and their names only quoted."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import polars as pl

from phenolens.errors import InputError, listing
from phenolens.formats.cellprofiler.exports import (
    IMAGE_NUMBER,
    NUMBER,
    OBJECT_NUMBER,
    VALUES_AT_ONCE,
    Export,
    Objects,
    is_about_an_image,
    is_text,
    measured,
    table_of_images,
)
from phenolens.formats.tables.table import Table

DATABASES = (".sqlite", ".sqlite3", ".db")


def is_database(path: Path) -> bool:
    """Windows leaves a `Thumbs.db` among pictures, which is not one."""
    if path.suffix.lower() not in DATABASES:
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def database_export(path: Path, image_table: str | None = None) -> Export | None:
    """None if it has no table of images with tables of objects. `image_table` chooses among several experiments."""
    columns = tables_in(path)
    images = [name for name in columns if name.lower() == "image" or name.lower().endswith("per_image")]
    images = [name for name in images if image_table is None or name.lower() == image_table.lower()]
    if len(images) > 1:
        raise InputError(
            f"{path} holds several experiments ({listing(images)}). Give the .properties file of one, "
            "or export each to its own database."
        )
    prefix = images[0][: -len("image")].lower() if images else ""
    objects = [
        Objects(name[len(prefix) :], (path,), partial(_batches, path, name, measured(own)))
        for name, own in columns.items()
        if name.lower().startswith(prefix)
        and IMAGE_NUMBER in own
        and (OBJECT_NUMBER in own or name[len(prefix) :] + NUMBER in own)
    ]
    if not images or not objects:
        return None
    return Export(path, path, partial(_images, path, images[0], columns[images[0]]), objects)


def tables_in(path: Path) -> dict[str, list[str]]:
    """The columns of each table. A view only repeats them."""
    with _connected(path) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        query = "SELECT name FROM pragma_table_info(?)"
        return {name: [column for (column,) in database.execute(query, [name])] for name in names}


def read_text(path: Path, table: str, names: Sequence[str]) -> pl.DataFrame:
    """Some columns, as they were typed. A column declared as FLOAT has made 1.0 of a site 1."""

    def typed(value: object) -> str | None:
        return None if value is None else str(value).removesuffix(".0" * isinstance(value, float))

    with _connected(path) as database:
        rows = [list(map(typed, row)) for row in database.execute(_selection(table, names))]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _images(path: Path, table: str, names: Sequence[str]) -> Table:
    if IMAGE_NUMBER not in names:
        raise InputError(f"{path}: the table {table} has no column {IMAGE_NUMBER}. Give CellProfiler's database.")
    return table_of_images(read_text(path, table, list(filter(is_about_an_image, names))), f"{path}, {table}", names)


def _batches(path: Path, table: str, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    kinds = {name: pl.String if is_text(name) else pl.Float64 for name in names}
    with _connected(path) as database:
        cursor = database.execute(_selection(table, names))
        while rows := cursor.fetchmany(VALUES_AT_ONCE // len(names)):
            # A missing number may be the text `nan`.
            columns = zip(names, zip(*rows, strict=True), strict=True)
            yield pl.DataFrame([pl.Series(name, own, kinds[name], strict=False) for name, own in columns])


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    # `as_uri` would put a Windows share's server in the address, which SQLite refuses.
    place = path.resolve().as_posix()
    address = f"file://{'/' * (not place.startswith('/'))}{quote(place, safe='/:')}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be read: {error}. Export it from CellProfiler again.") from None


def _selection(table: str, names: Sequence[str]) -> str:
    return f"SELECT {', '.join(map(_quoted, names))} FROM {_quoted(table)}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
