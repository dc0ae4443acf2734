"""Adding what CellProfiler measured, with the images if they lie beside its tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import PLATE, SITE, TIME, WELL
from phenolens.errors import InputError, Problem, listing
from phenolens.formats.cellprofiler import (
    Export,
    ExportedImage,
    exports_among,
    exports_in,
    plate_name,
    read_export,
    with_training_sets,
)
from phenolens.formats.images.endings import is_image
from phenolens.formats.tables.spool import Spool
from phenolens.pipeline import intake
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.pipeline.settings import Inputs
from phenolens.study import steps
from phenolens.study.records import ImageRecord
from phenolens.tasks.runner import Runner


def split_exports(inputs: Inputs, *, measuring: bool) -> tuple[list[Export], list[Path]]:
    """CellProfiler's exports among the paths, and the paths that are still to be read as images or tables.

    A folder that also holds images gives only those when `measuring`, or when they are given masks or cells.
    """
    exports, rest = [], []
    only_images = measuring or inputs.crops or inputs.mask is not None or inputs.cells is not None
    for folder in filter(Path.is_dir, inputs.path_list):
        # The Cell Painting Gallery keeps pictures of the outlines with each site's tables.
        pictures = (path for path in folder.rglob("*") if is_image(path) and path.parent.name != "outlines")
        pictured = is_image(folder) or any(pictures)
        found = [] if pictured and only_images else exports_in(folder, deep=not pictured)
        exports += found
        rest += [folder] if pictured or not found else []
    files = [path for path in inputs.path_list if not path.is_dir()]
    exports = with_training_sets(exports + exports_among(files), files)
    read = _files_of(exports) if files else set()
    return exports, [
        path for path in inputs.path_list if path in rest or (path in files and path.resolve() not in read)
    ]


def take_exports(addition: Addition, exports: Sequence[Export], runner: Runner, *, name_channels: bool) -> None:
    """An exported image is one of the study's if it has that one's files, and else a table with no pixels."""
    spool, owners = Spool(), _owners(addition)
    unread: list[str] = []
    for number, export in enumerate(exports):
        runner.progress.update("Reading CellProfiler's tables", number, len(exports))
        addition.read_as(export.tool)
        for image in read_export(export, addition.problems, unread):
            known = owners.get(next((file for file in image.files.values() if file in owners), ""))
            record = known or _table_alone(addition, export, image)
            share = ImportedCells(spool.put(_without_nan(image.cells)), export.path.resolve())
            done = addition.earlier(record.name, steps.IMPORT)
            if record.name in addition.imported or (not known and done and not share.replaces(done.step)):
                raise InputError(
                    f"{export.path} and another table both hold the cells of {record.name}. Give one of them; if "
                    "they are of two plates, put each in a folder named after its plate."
                )
            addition.update(intake.merge_tables([record], addition.known) if not known else [known])
            if known and name_channels and known.name not in addition.known:
                addition.update([_named_as_exported(known, image)])
            addition.imported[record.name] = share
    if exports:
        runner.progress.update("Reading CellProfiler's tables", len(exports), len(exports))
        read = _files_of(exports)
        addition.left_out = [each for each in addition.left_out if Path(each.subject).resolve() not in read]
        if unread:
            addition.left_out.append(Problem(str(exports[0].path), f"left out {listing(dict.fromkeys(unread), 2)}"))


def _files_of(exports: Sequence[Export]) -> set[Path]:
    return {path.resolve() for export in exports for path in export.files}


def _owners(addition: Addition) -> dict[str, ImageRecord]:
    """The images that are being added, by the name of each file that only one of them has."""
    owners: dict[str, list[ImageRecord]] = {}
    for record in addition.pictured:
        for name in {path.name for path in record.source.paths}:
            owners.setdefault(name, []).append(record)
    return {name: records[0] for name, records in owners.items() if len(records) == 1}


def _named_as_exported(record: ImageRecord, image: ExportedImage) -> ImageRecord:
    """With the names that its channels have in CellProfiler's columns, if each is one of the files there."""
    by_file = {file: channel for channel, file in image.files.items()}
    names = [by_file[path.name] for path in record.source.paths if path.name in by_file]
    complete = len(set(names)) == len(record.source.paths) == len(record.channels)
    return replace(record, channels=tuple(names)) if complete else record


def _table_alone(addition: Addition, export: Export, image: ExportedImage) -> ImageRecord:
    plate, well, site, time = (image.place.get(key) for key in (PLATE, WELL, SITE, TIME))
    plate = plate or (plate_name(export) if well else None)
    name = f"{plate}_{well}" + (f"_s{site}" if site else "") + (f"_t{time}" if time else "")
    if not well or name in addition.imported:
        stem = name if well else export.title or export.path.resolve().parent.name
        name = f"{stem}_{image.number}"
    return ImageRecord(name, tuple(image.files), None, {}, plate, well, site, time, image.samples)


def _without_nan(cells: pl.DataFrame) -> pl.DataFrame:
    numbers = cells.select(pl.col(pl.Float64))
    doubtful = np.flatnonzero(~np.isfinite(numbers.to_numpy()).all(axis=0))
    return cells.with_columns(
        pl.when(pl.col(name).is_finite()).then(name) for name in np.take(numbers.columns, doubtful)
    )
