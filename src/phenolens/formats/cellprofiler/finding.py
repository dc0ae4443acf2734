"""Telling CellProfiler's output from the other files and folders that a user gives."""

from collections.abc import Sequence
from pathlib import Path

from phenolens.errors import InputError
from phenolens.formats.cellprofiler.analyst import (
    PROPERTIES,
    analyst_export,
    is_training_set,
    read_properties,
    with_training_set,
)
from phenolens.formats.cellprofiler.cytotable import cytotable_export
from phenolens.formats.cellprofiler.databases import DATABASES, database_export, is_database
from phenolens.formats.cellprofiler.exports import Export
from phenolens.formats.cellprofiler.spreadsheets import Spreadsheet, spreadsheet_exports


def exports_in(folder: Path, *, deep: bool) -> list[Export]:
    """Those in a folder and, if `deep`, below it. A folder's CSV files stand for any database beside them."""
    exports = []
    for place in [folder, *sorted(each for each in folder.rglob("*") if each.is_dir())] if deep else [folder]:
        files = _files(place)
        described = [file for file in files if file.suffix == PROPERTIES and "image_table" in read_properties(file)]
        found = (
            spreadsheet_exports(list(map(Spreadsheet.of, files)), folder, needs_images=not deep)
            or _one_for_each_database(list(map(analyst_export, described)))
            or [export for file in files if is_database(file) and (export := database_export(file))]
            or [export for file in files if deep and (export := cytotable_export(file))]
        )
        for file in filter(is_training_set, files if len(found) == 1 else ()):
            found = [with_training_set(found[0], file)]
        exports += found
    return exports


def exports_among(files: Sequence[Path]) -> list[Export]:
    """Those that these files are or belong to. A table of images brings the tables of objects beside it.

    One compartment's file given alone is just a cell table.
    """
    files = [file for file in files if file.is_file()]
    exports = [analyst_export(file) for file in files if file.suffix.lower() == PROPERTIES]
    exports += filter(None, map(cytotable_export, files))
    for file in files:
        if file.suffix.lower() in DATABASES and not any(export.path.samefile(file) for export in exports):
            if not (export := is_database(file) and database_export(file)):
                raise InputError(f"{file} has no table of images and objects. Give CellProfiler's database.")
            exports.append(export)
    for folder in dict.fromkeys(file.parent for file in files):
        given = [Spreadsheet.of(file) for file in files if file.parent == folder]
        objects, images = [each for each in given if each.has_objects], [each for each in given if each.has_images]
        if images or len(objects) > 1 or any(each.combined for each in objects):
            beside = list(map(Spreadsheet.of, _files(folder)))
            sheets = [
                *(objects or (each for each in beside if each.has_objects)),
                *(each for each in beside if each.has_images),
            ]
            found = spreadsheet_exports(sheets, folder, needs_images=False)
            exports += [export for export in found if set(export.files) & set(files)]
    return exports


def with_training_sets(exports: list[Export], files: Sequence[Path]) -> list[Export]:
    """With the classes in those of the files that are training sets. With no export, a CSV one is just a table."""
    for file in filter(is_training_set, filter(Path.is_file, files) if exports else ()):
        if len(exports) > 1:
            raise InputError(f"{file} could be the training set of several exports. Give it with its own alone.")
        exports = [with_training_set(exports[0], file)]
    return exports


def _one_for_each_database(exports: list[Export]) -> list[Export]:
    """CellProfiler writes a properties file for each compartment's table, and all describe the same cells."""
    with_most_classes_last = sorted(exports, key=lambda export: len(export.classes))
    chosen = {(each.path, read_properties(each.settings[0])["image_table"]): each for each in with_most_classes_last}
    return list(chosen.values())


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if not file.name.startswith(".") and file.is_file())
