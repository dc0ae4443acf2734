"""Adding cell tables, alone or to images, and the regions that come with them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from phenolens.columns import PREFIX, X
from phenolens.errors import InputError, Problem, listing
from phenolens.formats.images import is_image, is_vendor_image, natural_key
from phenolens.formats.tables import CellTable, TableLike, is_table, read_cell_table
from phenolens.formats.tables.spool import Spool
from phenolens.pipeline import cell_import, intake
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.pipeline.sample_data import find_images
from phenolens.study import steps
from phenolens.study.catalogue import FILE_NAME
from phenolens.study.records import ImageRecord
from phenolens.study.steps import Step
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.formats.qupath import Annotation


def holds_cells(path: Path) -> bool:
    """Whether this is a table, or a folder with cell tables and no images."""
    if not path.is_dir():
        return is_table(path)
    if is_image(path) or any(is_image(each) or is_vendor_image(each) for each in path.rglob("*")):
        return False
    return any(isinstance(_read_if_cells(file), CellTable) for file in _tables_in(path))


def table_path(source: object, otherwise: str) -> Path:
    if isinstance(source, str | os.PathLike):
        return Path(source).parent.resolve() / Path(source).name
    return Path(otherwise)


def take_cells(addition: Addition, sources: Sequence[TableLike], names: Sequence[str] | None, runner: Runner) -> None:
    pictured, taken, spool = addition.pictured, _imports(addition), Spool()
    drawn: list[tuple[Path, list[Annotation]]] = []
    for source in sources:
        path = table_path(source, "cells")
        if isinstance(source, str | os.PathLike) and path.is_dir():
            for file, table in _cells_in(addition, path, runner):
                take_table(addition, table, file, pictured, names, taken, spool)
        elif path.suffix.lower() == ".geojson":
            from phenolens.formats.qupath import read_objects

            objects = read_objects(path)
            addition.read.append(path)
            addition.left_out += [Problem(str(path), note) for note in objects.notes]
            drawn.append((path, objects.annotations))
            if objects.rows:
                take_table(addition, read_cell_table(objects.cells()), path, pictured, names, taken)
        else:
            take_table(addition, read_cell_table(source), path, pictured, names, taken, spool if sources[1:] else None)
    for record in pictured:  # A table that came before its image or mask is checked now.
        done = addition.earlier(record.name, steps.IMPORT)
        if done and not record.sheet and record.name not in addition.imported and addition.outdated(record.name):
            addition.imported[record.name] = ImportedCells.of(done)
    for path, annotations in drawn:
        _take_regions(addition, path, annotations)


def take_table(
    addition: Addition,
    table: CellTable,
    path: Path,
    pictured: Sequence[ImageRecord],
    names: Sequence[str] | None = None,
    taken: dict[str, Step | None] | None = None,
    spool: Spool | None = None,
) -> None:
    """Share a table out among these images or, with none, add it alone beside those that are `taken`.

    With a `spool`, its rows wait on disk, so that memory holds one table of many.
    """
    if pictured:
        segmented = {record.name for record in pictured if addition.segmentation(record.name)}
        shares, problems = cell_import.share_out(table, path, pictured, segmented)
    else:
        assert taken is not None
        records, shares, problems = cell_import.tables_alone(table, path, names, taken)
        addition.update(intake.merge_tables(records, addition.known))
        taken |= {name: share.step(Path()) for name, share in shares.items()}
    if twice := shares.keys() & addition.imported.keys():
        raise InputError(f"Two tables hold the cells of {listing(sorted(twice))}. Give one of them.")
    addition.imported |= {
        name: replace(own, rows=spool.put(own.cells)) if spool else own for name, own in shares.items()
    }
    addition.problems += problems
    for note in table.notes:  # What was assumed needs a look, and a column that says nothing of the cells does not.
        (addition.left_out if note.startswith("left out") else addition.problems).append(Problem(str(path), note))
    addition.read_as(table.tool)


def _tables_in(folder: Path) -> list[Path]:
    studies = {path.parent for path in folder.rglob(FILE_NAME)}
    files = (
        file for file in folder.rglob("[!.]*") if is_table(file) and file.is_file() and studies.isdisjoint(file.parents)
    )
    return sorted(files, key=lambda file: natural_key(str(file)))


def _read_if_cells(path: Path) -> CellTable | InputError | None:
    """None for a table of something else, such as a plate map, a list of markers or a summary."""
    try:
        table = read_cell_table(path)
    except InputError as error:
        return error
    measured = any(not name.startswith(PREFIX) for name in table.cells.columns)
    is_of_cells = not table.numbered or X in table.cells.columns or path.suffix.lower() in (".fcs", ".h5ad", ".npz")
    return table if measured and is_of_cells else None


def _cells_in(addition: Addition, folder: Path, runner: Runner) -> Iterator[tuple[Path, CellTable]]:
    files = _tables_in(folder)
    runner.progress.update("Reading tables", 0, len(files))
    for done, file in enumerate(files, 1):
        table = _read_if_cells(file)
        if isinstance(table, CellTable):
            yield file, table
        elif table:
            addition.problems.append(Problem(file.name, str(table)))
        else:
            addition.left_out.append(Problem(str(file), "not a table of measured cells"))
        runner.progress.update("Reading tables", done, len(files))


def _imports(addition: Addition) -> dict[str, Step | None]:
    """Every image of the study, with the step that gave it a cell table if one did."""
    return {name: done.step if (done := addition.earlier(name, steps.IMPORT)) else None for name in addition.known}


def _take_regions(addition: Addition, path: Path, annotations: Sequence["Annotation"]) -> None:
    """They are on the image that they or their file name, or that has the file's cells, or else the only one."""
    everything = addition.known | addition.records
    with_its_cells = [name for name, share in addition.imported.items() if share.path == path]
    meant = find_images({path.stem, *(each.image for each in annotations if each.image)}, list(everything.values()))
    for each in annotations:
        guesses = (
            meant.get(each.image or "", []),
            with_its_cells,
            meant.get(path.stem, []),
            addition.records,
            everything,
        )
        image = next((name for names in guesses if len(names) == 1 for name in names), None)
        if image is None:
            raise InputError(
                f"{path} has regions, but is named after no image of the study ({listing(everything, 3) or 'none'}). "
                "Name it <image>.geojson, or give it together with its image."
            )
        if addition.in_microns(image):
            raise InputError(
                f"The regions in {path} are in pixels, but the positions of {image}'s cells are in microns. "
                "Add the image too, for its pixel size."
            )
        addition.regions.append(replace(each, image=image))
    addition.update([everything[each.image] for each in addition.regions if each.image])
    addition.read_as("QuPath's GeoJSON" * bool(annotations))
