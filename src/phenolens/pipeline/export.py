"""Writing what a study holds as files for other tools."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike, refuse_overwriting
from phenolens.formats.images import write_mask_tiff
from phenolens.formats.tables import check_table_path, write_table
from phenolens.pipeline.quality_control.judging import judge
from phenolens.study.cell_table import cell_count
from phenolens.study.masks import open_masks
from phenolens.study.opening import open_for_work
from phenolens.study.overview import info
from phenolens.study.records import COMPARTMENTS, ImageRecord
from phenolens.study.steps import SEGMENT, Finished
from phenolens.study.study import Study
from phenolens.study.verdicts import FLAG
from phenolens.tasks.runner import Runner


def export(
    study: PathLike, what: str, output: PathLike, *, everything: bool = False, runner: Runner | None = None
) -> list[Path]:
    """Write `cells` or `samples` as a table, or `masks` into a folder, and return the files written.

    The cells are those that are not excluded, and Winsorised where a rule says so, unless `everything` is asked for.
    """
    if what not in EXPORTS:
        raise InputError(f"A study has no '{what}' to export. Choose from: {listing(EXPORTS)}.")
    write = partial(_cells, cleaned=False) if everything and what == "cells" else EXPORTS[what]
    return write(Study(study), Path(output), runner or Runner())


def _cells(study: Study, path: Path, runner: Runner, *, cleaned: bool = True) -> list[Path]:
    check_table_path(path)
    if cleaned:
        _apply_rules(study, runner)
    write_table(study.cell_tables(cleaned=cleaned), path)
    if cleaned:
        _tell_cleaning(study, runner)
    current = study.current()
    unmeasured = [record.name for record in study.images() if cell_count(current.get(record.name, {})) is None]
    _tell_left_out(unmeasured, "not measured", runner)
    return [path]


def _samples(study: Study, path: Path, runner: Runner) -> list[Path]:
    check_table_path(path)
    _apply_rules(study, runner)
    write_table(study.fields(), path)
    return [path]


def _masks(study: Study, folder: Path, runner: Runner) -> list[Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file, and masks are written into a folder. Name a folder with -o.")
    records, current = study.images(), study.current()
    jobs = [(record, current.get(record.name, {}).get(SEGMENT)) for record in records]
    maskless = [record.name for record, segmented in jobs if not (segmented or record.given_masks)]
    jobs = [(record, segmented) for record, segmented in jobs if segmented or record.given_masks]
    if not jobs:
        raise InputError(f"{study.folder} has no masks yet. Make them with `phenolens run`.")
    files = [_mask_path(folder, record, role) for record, _ in jobs for role in record.given_masks or COMPARTMENTS]
    refuse_overwriting(files, (path for record in records for path in record.paths))
    for _ in runner.map(partial(_write_masks, folder), jobs, "Writing masks"):
        pass
    _tell_left_out(maskless, "with no mask", runner)
    return files


def _apply_rules(study: Study, runner: Runner) -> None:
    """A command that was stopped may have left the user's rules without their verdicts."""
    if study.verdicts().unapplied:
        with open_for_work(study.folder):
            judge(study, runner)


def _tell_cleaning(study: Study, runner: Runner) -> None:
    checks = info(study).checks
    changes = [f"{each.rule.name}: {each}." for each in checks.verdicts.standing if each.rule.action != FLAG]
    if checks.excluded_cells:
        changes.insert(0, f"Left out {counted(checks.excluded_cells, 'excluded cell')}.")
    if changes:
        runner.progress.note("\n".join([*changes, "With --all, every cell is written as it was measured."]))


def _tell_left_out(names: list[str], why: str, runner: Runner) -> None:
    if names:
        runner.progress.note(f"Left out {counted(len(names), 'image')} {why}: {listing(names)}. See `phenolens info`.")


def _write_masks(folder: Path, job: tuple[ImageRecord, Finished | None]) -> None:
    record, segmented = job
    with open_masks(record, segmented) as masks:
        for role, mask in masks.items():
            path, bounds = _mask_path(folder, record, role), record.bounds
            write_mask_tiff(path, lambda box, mask=mask: mask.read(box)[0], bounds.width, bounds.height)  # type: ignore[misc]


def _mask_path(folder: Path, record: ImageRecord, role: str) -> Path:
    return folder / f"{record.name}_{role}.tif"


EXPORTS: dict[str, Callable[[Study, Path, Runner], list[Path]]] = {
    "cells": _cells,
    "masks": _masks,
    "samples": _samples,
}
