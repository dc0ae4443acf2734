"""Adding images, masks and tables to a study: everything is checked first, then saved in one transaction."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenolens.buckets import as_path, in_bucket, require_local
from phenolens.columns import as_predicted, is_predicted
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.formats.discovery import HARMLESS, Discovery, discover, match_masks, names_images
from phenolens.formats.images import Source
from phenolens.formats.mcmicro import find_projects
from phenolens.formats.tables import TableLike, read_samples
from phenolens.formats.tables.samples import NoKeysError, read_lookup, without_unknown_keys
from phenolens.pipeline import cellprofiler_intake, crop_intake, intake, mcmicro_intake, table_intake
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.channels import given_names, names_origin, renamed
from phenolens.pipeline.checking import check_together
from phenolens.pipeline.later_plates import differences
from phenolens.pipeline.masks import GivenMask, given_masks
from phenolens.pipeline.quality_control.judging import judge
from phenolens.pipeline.sample_data import attach_samples, looked_up, map_conflicts, spelled_as_before
from phenolens.pipeline.settings import Inputs
from phenolens.pipeline.stored_labels import attach_labels
from phenolens.study import steps
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import Link
from phenolens.study.opening import open_for_work
from phenolens.study.records import IMAGE, ImageRecord
from phenolens.study.study import PROBLEM, Study
from phenolens.tasks.runner import Runner


def add(study: PathLike, inputs: "Inputs | TableLike", *, runner: Runner | None = None) -> Addition:
    """Create or extend the study in a folder, and return what was understood of the inputs."""
    inputs, runner = Inputs.of(inputs), runner or Runner()
    if inputs.is_empty:
        raise InputError("There is nothing to add. Give images, a plate folder or a table after the study.")
    with open_for_work(Path(study)) as opening:
        addition = prepare(opening.study, inputs, runner, measuring=False)
        addition.save(opened := opening.create(), runner)
        judge(opened, runner)
    return addition


def prepare(
    study: Study | None, inputs: Inputs, runner: Runner, *, nuclei: str | None = None, measuring: bool = True
) -> Addition:
    """Read and check the inputs. One bad image among good ones is a problem; all else that is wrong raises."""
    known = {record.name: record for record in study.images()} if study else {}
    addition = Addition(known, study.current() if study else {}, origin=_origin(inputs))
    _refuse_in_buckets(inputs)
    on_disk = [path for path in inputs.path_list if not in_bucket(path)]  # Other tools' results are read only there.
    within = {path: [] if inputs.crops else find_projects(path, addition.problems) for path in on_disk}
    projects = [project for found in within.values() for project in found]
    others = replace(inputs, paths=[path for path in on_disk if not within[path]])
    exports, given = cellprofiler_intake.split_exports(others, measuring=measuring)
    tables = [path for path in given if not names_images(path) and table_intake.holds_cells(path)]
    paths = [path for path in given if path not in tables] + list(filter(in_bucket, inputs.path_list))
    names = given_names(inputs.channels, inputs.markers)
    samples = None if inputs.crops else _read_samples(inputs, {} if inputs.path_list else known)
    if (inputs.crops or not paths) and (inputs.plate, inputs.plate_size, inputs.zarr_labels) != (None, None, None):
        raise InputError(
            "--plate, --plate-size and --zarr-labels are about images that are being added. Give their folder too."
        )
    if inputs.crops:
        crop_intake.take_crops(addition, inputs, _own_folders(study, paths), runner)
        samples = _read_samples(inputs, addition.records)
    elif paths:
        own = _own_folders(study, paths)
        found = discover(
            paths,
            pattern=inputs.pattern,
            channel_names=names,
            nuclei=nuclei,
            plate=inputs.plate,
            plate_size=inputs.plate_size,
            exclude=own,
        )
        labels = _take_images(addition, found, paths, runner)
        if inputs.mask is None:
            attach_labels(addition, labels, inputs.zarr_labels)
    elif not (tables or exports or projects):
        _take_known(addition, inputs)
    of_projects = mcmicro_intake.take_images(addition, projects, inputs)
    addition.update([_described(record, inputs, names) for record in addition.pictured])
    if inputs.crops:
        crop_intake.name_means(addition)
    for role, mask in given_masks(inputs.mask, inputs.nuclei_mask, inputs.mask_planes).items():
        _attach_masks(addition, role, mask)
    mcmicro_intake.take_tables(addition, of_projects, inputs)
    table_intake.take_cells(addition, tables if inputs.cells is None else [*tables, inputs.cells], names, runner)
    cellprofiler_intake.take_exports(addition, exports, runner, name_channels=names is None)
    check_together(addition, runner, positions_from_mask=bool(inputs.positions_from_mask))
    if samples is not None:
        _take_samples(addition, samples, table_intake.table_path(inputs.samples, "the sample table").name)
    typed = [inputs.samples, inputs.markers, *(project.markers for project in projects)]
    addition.read += [as_path(path).resolve() for path in typed if isinstance(path, str | os.PathLike)]
    addition.left_out = _unused(addition, inputs.cells)
    addition.problems += differences(addition)
    return addition


def _unused(addition: Addition, cells: object) -> list[Problem]:
    """The search for images leaves out a marker list or a mask that lies among them, though an option gives it."""
    if not addition.left_out:
        return []
    masks = (link for record in addition.pictured for role, link in record.links.items() if role != IMAGE)
    given = [*(path for link in masks for path in link.source.paths), cells]
    used = {*addition.read, *(as_path(path).resolve() for path in given if isinstance(path, str | os.PathLike))}
    return [
        each for each in addition.left_out if each.reason not in HARMLESS or as_path(each.subject).resolve() not in used
    ]


def _refuse_in_buckets(inputs: Inputs) -> None:
    for path in inputs.path_list if inputs.crops else ():
        require_local(path, "single-cell crops are read only from a file system. Copy them there")
    if isinstance(inputs.cells, str | os.PathLike):
        require_local(inputs.cells, "cell tables are read only from a file system. Copy it there")


def _read_samples(inputs: Inputs, records: dict[str, ImageRecord]) -> pl.DataFrame | None:
    folders = [name for name, record in records.items() if record.sheet]
    if inputs.samples is None:
        return None
    try:
        return read_samples(inputs.samples, mark_conflicts=True, folders=folders)
    except NoKeysError:
        if (table := looked_up(read_lookup(inputs.samples), list(records.values()))) is None:
            raise
        return table


def _own_folders(study: Study | None, paths: list[Path]) -> list[Path]:
    """What of a study is not searched for images. A study may lie among its images, or hold them."""
    if study is None:
        return []
    holds_images = any(path.resolve().is_relative_to(study.folder.resolve()) for path in paths)
    return [study.folder / name for name in steps.FOLDERS] if holds_images else [study.folder]


def _take_known(addition: Addition, inputs: Inputs) -> None:
    """With no path, the options are about the study's own images."""
    pictured = any(record.pixels for record in addition.known.values())
    if inputs.cells is not None and not pictured:
        return
    if not addition.known:
        raise InputError("The study has no images yet. Give images, a plate folder or a cell table after it.")
    if inputs.pattern is not None:
        raise InputError("--pattern says how to read the files' names. Give their folder again, after the study.")
    reads_cells = (inputs.mask, inputs.nuclei_mask, inputs.cells, inputs.channels, inputs.markers)
    if any(record.sheet for record in addition.known.values()) and any(each is not None for each in reads_cells):
        raise InputError(
            "The study holds single-cell crops, which take no masks or cell tables. "
            "To name their channels, give their folder again with --crops."
        )
    if not pictured and (inputs.names_channels or inputs.pixel_size or inputs.rgb is not None):
        raise InputError(
            "The study has only cell tables, so there is no image for channel names, colours or a pixel size. "
            "Give the images, or the table again, after the study."
        )
    addition.update(list(addition.known.values()))


def _take_images(
    addition: Addition, found: Discovery, paths: list[Path], runner: Runner
) -> dict[str, dict[str, Source]]:
    """Returns the label images that are stored with each."""
    files = sum(len(image.source.paths) for image in found.images)
    with runner.with_processes(worthwhile=files >= intake.MANY_FILES) as pooled:
        inspected = list(pooled.map_in_batches(intake.inspect, found.images, len(found.images), "Opening images"))
    records = [each for each in inspected if isinstance(each, ImageRecord)]
    unreadable = [each for each in inspected if isinstance(each, Problem)]
    if not records:
        raise InputError(unreadable[0].reason)
    faults = [problem for problem in found.left_out if problem.reason not in HARMLESS]
    if not any(record.well for record in records):  # A file that was named on its own is not one of many.
        named = {path.resolve() for path in paths}
        for problem in faults:
            if as_path(problem.subject).resolve() in named:
                raise InputError(str(problem))
    addition.namings = found.namings
    addition.left_out = [problem for problem in found.left_out if problem.reason in HARMLESS]
    addition.problems += faults + unreadable
    addition.update(merged := intake.merge(records, addition.known))
    labels = {image.name: image.labels for image in found.images}
    return {kept.name: labels[record.name] for kept, record in zip(merged, records, strict=True)}


def _described(record: ImageRecord, inputs: Inputs, names: Sequence[str] | None) -> ImageRecord:
    assert record.pixels
    where, origin = str(record.source.paths[0]), names_origin(inputs.markers)
    channels = renamed(record.own_channels, names, where=where, origin=origin)
    if all(map(is_predicted, record.own_channels)):
        channels = tuple(map(as_predicted, channels))
    if inputs.rgb and len(channels) != 3:
        raise InputError(f"--rgb is for red, green and blue, but {where} has {counted(len(channels), 'channel')}.")
    rgb = record.pixels.rgb if inputs.rgb is None else inputs.rgb
    pixels = replace(record.pixels, size=inputs.pixel_size or record.pixel_size, rgb=rgb)
    return replace(record, channels=channels, pixels=pixels)


def _attach_masks(addition: Addition, role: str, mask: GivenMask) -> None:
    records, path = addition.pictured, mask.path
    if not records:
        raise InputError(f"{path} is a mask with no image. Give the image too.")
    matches = match_masks(records, path, nuclei=mask.named_for_nuclei)
    if not matches:
        raise InputError(
            f"No file in {path} is named after an image ({listing((record.name for record in records), 3)}). "
            f"Name each mask <image>_{role}.tif."
        )
    for record in records:
        if record.name in matches:
            links = record.links | {role: Link.to(replace(Source.of(matches[record.name]), plane=mask.plane))}
            addition.update([replace(record, links=links)])
    if lacking := [record.name for record in records if role not in addition.records[record.name].links]:
        complaint = f"no mask of {role} for {counted(len(lacking), 'image')}: {listing(lacking, 24)}"
        addition.problems.append(Problem(str(path), complaint))


def _take_samples(addition: Addition, table: pl.DataFrame, where: str) -> None:
    records = list(addition.records.values())
    table = without_unknown_keys(table, {key for record in records for key, value in record.place.items() if value})
    table = spelled_as_before(table, [*records, *addition.known.values()])
    described, problems = attach_samples(records, table, where=where)
    addition.update(described)
    addition.problems += problems
    plates = {record.plate for record in described if record.plate}
    about = fingerprint(sorted(plates or addition.records))
    addition.sample_problems = {f"{PROBLEM}samples of {about}": problems}
    for plate, conflicts in map_conflicts(described).items():  # By plate, so that a map of one plate can mend its own.
        addition.problems += conflicts
        addition.sample_problems[f"{PROBLEM}map of {plate}"] = conflicts


def _origin(inputs: Inputs) -> str:
    """Adding the same things again replaces the problems that they had before."""
    given: Sequence[object] = inputs.path_list or [inputs.mask, inputs.nuclei_mask, inputs.cells]
    return ", ".join(sorted(str(as_path(path).resolve()) for path in given if isinstance(path, str | os.PathLike)))
