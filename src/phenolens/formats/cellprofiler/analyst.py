"""CellProfiler Analyst's properties file, table of classes and training sets."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import polars as pl

from phenolens.columns import PLATE, PREFIX, WELL
from phenolens.errors import InputError
from phenolens.formats.cellprofiler.databases import database_export, read_text, tables_in
from phenolens.formats.cellprofiler.exports import IMAGE_NUMBER, NUMBER, OBJECT_NUMBER, TABLE_NUMBER, Classes, Export
from phenolens.formats.cellprofiler.spreadsheets import Spreadsheet
from phenolens.formats.tables.reading import load_table
from phenolens.formats.tables.sheets import read_text_file
from phenolens.formats.tables.table import Table

PROPERTIES = ".properties"
SCORED, TRAINING = f"{PREFIX}CPA_Class", f"{PREFIX}Training_Class"
_KEYS = (TABLE_NUMBER, IMAGE_NUMBER, OBJECT_NUMBER)


def read_properties(path: Path) -> dict[str, str]:
    lines = (line.partition("#")[0].partition("=") for line in read_text_file(path).splitlines())
    return {name.strip(): value.strip() for name, _, value in lines if value.strip()}


def analyst_export(path: Path) -> Export:
    """The experiment that a properties file describes. Its files may have moved to its own folder."""
    said = read_properties(path)
    if said.get("db_type", "").lower() != "sqlite":
        raise InputError(f"{path} names no SQLite database. Export from CellProfiler to SQLite or to CSV files.")
    database = _found(path, said.get("db_sqlite_file", ""))
    export = database and database_export(database, said.get("image_table"))
    if not database or not export:
        raise InputError(
            f"{path} names the table {said.get('image_table')} in {said.get('db_sqlite_file')}, which was not found. "
            "Put the database beside it."
        )
    compartment = said.get("cell_x_loc", "").partition("_Location_")[0]
    export = replace(
        export, tool="CellProfiler Analyst", settings=(path,), images=partial(_images, export.images, said)
    )
    for table, names in tables_in(database).items():
        if table.lower() == said.get("class_table", "").lower() and "class" in names:
            frame = read_text(database, table, names[: names.index("class") + 1])
            export = replace(export, classes=(_classes(database, compartment, frame, SCORED),))
    training = _found(path, said.get("training_set", ""))
    return with_training_set(export, training) if training else export


def is_training_set(path: Path) -> bool:
    if path.suffix.lower() == ".txt":
        with path.open("rb") as file:
            return file.read(32).startswith((b"# Training set", b"label "))
    return Spreadsheet.of(path).is_training_set


def with_training_set(export: Export, path: Path) -> Export:
    """A second training set gets its file's name."""
    if any(each.path.resolve() == path.resolve() for each in export.classes):
        return export
    if path.suffix.lower() == ".txt":
        # Its comments hold a pickle, which is not read.
        rows = [line.split() for line in read_text_file(path).splitlines() if not line.startswith(("#", "label "))]
        keys = _KEYS if TABLE_NUMBER in export.images().frame.columns else _KEYS[1:]
        values = [[*(row + [None] * len(keys))[1 : len(keys) + 1], row[0]] for row in rows if row]
        frame = pl.DataFrame(values, dict.fromkeys([*keys, "Class"], pl.String), orient="row")
    else:
        frame = load_table(path, is_text=lambda _: True).frame
        frame = frame[:, : frame.columns.index("Class") + 1]
    places = (read_properties(file).get("cell_x_loc", "") for file in export.settings)
    name = f"{TRAINING}_{path.stem}" if any(TRAINING in each.table for each in export.classes) else TRAINING
    classes = _classes(path, next(places, "").partition("_Location_")[0], frame, name)
    return replace(export, classes=(*export.classes, classes))


def _classes(path: Path, compartment: str, frame: pl.DataFrame, name: str) -> Classes:
    """From the keys of objects, followed by their class."""
    if not 3 <= frame.width <= 4:
        raise InputError(f"{path} does not name objects by {IMAGE_NUMBER} and {OBJECT_NUMBER}. Save it again.")
    own = frame.columns[-2].removesuffix(NUMBER) if frame.columns[-2].endswith(NUMBER) else compartment
    frame.columns = [*_KEYS[1 - frame.width :], name]
    table = frame.with_columns(pl.col(_KEYS[1:]).cast(pl.Float64, strict=False)).unique(maintain_order=True)
    faulty = table.drop(name).is_duplicated() | table[IMAGE_NUMBER].is_null() | table[OBJECT_NUMBER].is_null()
    if faulty.any():
        image, number = (f"{value or 0:.0f}" for value in table.filter(faulty).row(0)[-3:-1])
        raise InputError(f"{path}: object {number} of image {image} has two classes, or no number. Correct it.")
    return Classes(path, own, table)


def _images(read: Callable[[], Table], said: Mapping[str, str]) -> Table:
    table = read()
    places = {PLATE: said.get("plate_id", ""), WELL: said.get("well_id", "")}
    chosen = {key: own for key, name in places.items() if (own := name.removeprefix("Image_")) in table.frame.columns}
    frame = table.frame.with_columns(pl.col(own).alias(key) for key, own in chosen.items())
    return replace(table, frame=frame.drop(own for own in chosen.values() if own not in chosen))


def _found(properties: Path, typed: str) -> Path | None:
    places = properties.parent / PureWindowsPath(typed).name, properties.parent / typed
    return next((path for path in places if path.is_file()), None)
