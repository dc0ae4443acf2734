"""Adding images, masks and tables to a study: everything is checked first, then saved in one transaction."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.formats.discovery import HARMLESS, Discovery, discover, match_masks
from phenolens.formats.images import Source
from phenolens.formats.tables import is_table, read_cell_table, read_samples
from phenolens.imaging.runs import Runs
from phenolens.pipeline import cell_import, intake
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.pipeline.channels import channel_names, given_names
from phenolens.pipeline.compiling import compile_once
from phenolens.pipeline.masks import Masks, trace_masks
from phenolens.pipeline.sample_data import attach_samples
from phenolens.pipeline.scheduling import map_images
from phenolens.pipeline.settings import Inputs
from phenolens.study import steps
from phenolens.study.cell_table import load_cells, save_cells
from phenolens.study.links import Link
from phenolens.study.masks import open_masks
from phenolens.study.opening import open_for_work
from phenolens.study.overview import Contents
from phenolens.study.records import CELLS, NUCLEI, ImageRecord
from phenolens.study.study import LEFT_OUT, PROBLEM, Change, Study
from phenolens.tasks.runner import Runner


@dataclass
class Addition:
    """What was understood of some inputs. The study is untouched until `save`."""

    known: dict[str, ImageRecord]
    """The study's images as they were."""
    records: dict[str, ImageRecord] = field(default_factory=dict)
    """The images that the inputs concern, as they will be."""
    imported: dict[str, ImportedCells] = field(default_factory=dict)
    namings: list[str] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    origin: str = ""

    @property
    def pictured(self) -> list[ImageRecord]:
        return [record for record in self.records.values() if record.pixels]

    def facts(self) -> dict[str, str]:
        facts = {"Read as": listing(self.namings)} if self.namings else {}
        facts |= Contents.of(list(self.records.values())).facts()
        if cells := sum(share.cells.height for share in self.imported.values()):
            facts["Imported cells"] = f"{cells:,}"
        return facts

    def update(self, records: Sequence[ImageRecord]) -> None:
        self.records |= {record.name: record for record in records}

    def save(self, study: Study) -> None:
        change = Change([record for name, record in self.records.items() if record != self.known.get(name)])
        for record in change.images:
            change.current |= {(record.name, kind): None for kind in _outdated(self.known.get(record.name), record)}
        for name, share in self.imported.items():
            change.current[name, steps.IMPORT] = save_cells(share.step(study.folder), share.cells)
        if self.origin:
            change.problems = {LEFT_OUT + self.origin: self.left_out, PROBLEM + self.origin: self.problems}
        study.apply(change)


def add(study: PathLike, inputs: Inputs | PathLike, *, runner: Runner | None = None) -> Addition:
    """Create or extend the study in a folder, and return what was understood of the inputs."""
    inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
    if inputs.is_empty:
        raise InputError("There is nothing to add. Give images, a plate folder or a table after the study.")
    with open_for_work(Path(study)) as opening:
        addition = prepare(opening.study, inputs, runner or Runner())
        addition.save(opening.create())
    return addition


def prepare(study: Study | None, inputs: Inputs, runner: Runner, *, nuclei: str | None = None) -> Addition:
    """Read and check the inputs. One bad image among good ones is a problem; all else that is wrong raises."""
    known = {record.name: record for record in study.images()} if study else {}
    current = study.current() if study else {}
    tables = [path for path in inputs.path_list if is_table(path)]
    paths = [path for path in inputs.path_list if path not in tables]
    cell_tables = [*tables, *([] if inputs.cells is None else [inputs.cells])]
    if not (paths or cell_tables or known):
        raise InputError("The study has no images yet. Give images, a plate folder or a cell table after it.")
    names = given_names(inputs.channels, inputs.markers)
    samples = None if inputs.samples is None else read_samples(inputs.samples)
    addition = Addition(known, origin=_origin(inputs))
    if paths:
        inside = [study.folder / name for name in steps.FOLDERS] if study else []
        found = discover(paths, pattern=inputs.pattern, channel_names=names, nuclei=nuclei, exclude=inside)
        _take_images(addition, found, paths, runner)
    elif not cell_tables or (not tables and any(record.pixels for record in known.values())):
        addition.update(list(known.values()))
    addition.update([_described(record, inputs, names) for record in addition.pictured])
    for role, masks in ((CELLS, inputs.mask), (NUCLEI, inputs.nuclei_mask)):
        if masks is not None:
            _attach_masks(addition, role, Path(masks))
    earlier = {name: done[steps.IMPORT] for name, done in current.items() if steps.IMPORT in done}
    for source in cell_tables:
        table, name = read_cell_table(source), _file_name(source, "cells")
        if addition.pictured:
            shares, problems = cell_import.share_out(table, name, addition.pictured)
            addition.problems += problems
        else:
            taken = dict.fromkeys(known, "") | {image: done.step.settings["table"] for image, done in earlier.items()}
            taken |= {image: share.name for image, share in addition.imported.items()}
            records, shares = cell_import.tables_alone(table, name, names, taken)
            addition.update([known.get(record.name, record) for record in records])
        if twice := shares.keys() & addition.imported.keys():
            raise InputError(f"Two tables hold the cells of {listing(sorted(twice))}. Give one of them.")
        addition.imported |= shares
    for record in addition.pictured:  # A table that came before its image or mask is checked now.
        if record.name in earlier and record.name not in addition.imported and _outdated(known[record.name], record):
            settings = earlier[record.name].step.settings
            cells = load_cells(earlier[record.name])
            addition.imported[record.name] = ImportedCells(cells, settings["table"], settings["microns"])
    _check_together(addition, inputs, runner)
    if samples is not None:
        where = _file_name(inputs.samples, "the sample table")
        described, problems = attach_samples(list(addition.records.values()), samples, where=where)
        addition.update(described)
        addition.problems += problems
    return addition


def _take_images(addition: Addition, found: Discovery, paths: list[Path], runner: Runner) -> None:
    inspected = list(runner.map(intake.inspect, found.images, "Opening images"))
    records = [each for each in inspected if isinstance(each, ImageRecord)]
    unreadable = [each for each in inspected if isinstance(each, Problem)]
    if not records:
        raise InputError(unreadable[0].reason)
    faults = [problem for problem in found.left_out if problem.reason not in HARMLESS]
    if not any(record.well for record in records):  # A file that was named on its own is not one of many.
        named = {path.resolve() for path in paths}
        for problem in faults:
            if Path(problem.subject).resolve() in named:
                raise InputError(str(problem))
    addition.namings = found.namings
    addition.left_out = [problem for problem in found.left_out if problem.reason in HARMLESS]
    addition.problems += faults + unreadable
    addition.update(intake.merge(records, addition.known))


def _described(record: ImageRecord, inputs: Inputs, names: Sequence[str] | None) -> ImageRecord:
    assert record.pixels
    channels = channel_names(record.channels, channels=names, where=str(record.source.paths[0]))
    return replace(
        record, channels=channels, pixels=replace(record.pixels, size=inputs.pixel_size or record.pixel_size)
    )


def _attach_masks(addition: Addition, role: str, path: Path) -> None:
    records = addition.pictured
    if not records:
        raise InputError(f"{path} is a mask with no image. Give the image too.")
    matches = match_masks(records, path, nuclei=role == NUCLEI)
    if not matches:
        raise InputError(
            f"No file in {path} is named after an image ({listing((record.name for record in records), 3)}). "
            f"Name each mask <image>_{role}.tif."
        )
    for record in records:
        if record.name in matches:
            links = record.links | {role: Link.to(Source.of(matches[record.name]))}
            addition.update([replace(record, links=links)])
    if lacking := [record.name for record in records if role not in addition.records[record.name].links]:
        complaint = f"no mask of {role} for {counted(len(lacking), 'image')}: {listing(lacking, 24)}"
        addition.problems.append(Problem(str(path), complaint))


def _check_together(addition: Addition, inputs: Inputs, runner: Runner) -> None:
    doubtful = [
        (record, addition.imported.get(record.name))
        for record in addition.pictured
        if record.name in addition.imported
        or (record.given_masks and _outdated(addition.known.get(record.name), record))
    ]
    if not doubtful:
        return
    compile_once(runner.progress)
    task = partial(_check_one, bool(inputs.positions_from_mask))
    faults: list[Problem] = []
    for (record, _), result in map_images(runner, task, doubtful, "Checking", record_of=lambda job: job[0]):
        if isinstance(result, InputError):
            if not record.well or len(faults) + 1 == len(doubtful):
                raise result
            faults.append(Problem(record.name, str(result)))
            del addition.records[record.name]
            addition.imported.pop(record.name, None)
        elif result:
            addition.imported[record.name] = result
    addition.problems += faults


def _check_one(from_mask: bool, job: tuple[ImageRecord, ImportedCells | None], runner: Runner) -> ImportedCells | None:
    record, share = job
    mask: Runs | None = None
    if record.given_masks:
        with record.open() as image, open_masks(record) as masks:
            cells, nuclei = trace_masks(image, Masks.of(masks), runner)
        mask = nuclei if cells is None else cells
    return share and cell_import.checked(share, record, mask, from_mask=from_mask)


def _outdated(before: ImageRecord | None, after: ImageRecord) -> list[str]:
    """The kinds of step whose outputs no longer describe the image."""
    if before is None or before.contents != after.contents:
        return [steps.SEGMENT, steps.MEASURE]
    return [steps.MEASURE] if before.channels != after.channels else []


def _origin(inputs: Inputs) -> str:
    """Adding the same things again replaces the problems that they had before."""
    given: Sequence[object] = inputs.path_list or [inputs.samples, inputs.mask, inputs.nuclei_mask, inputs.cells]
    return ", ".join(sorted(str(Path(path).resolve()) for path in given if isinstance(path, str | os.PathLike)))


def _file_name(source: object, otherwise: str) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else otherwise
