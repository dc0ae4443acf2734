"""Checking each added image against its masks and its cell table."""

from functools import partial
from typing import NamedTuple

from phenolens.errors import InputError, Problem
from phenolens.imaging.runs import Runs
from phenolens.pipeline import cell_import
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.pipeline.compiling import compile_once
from phenolens.pipeline.masks import Masks, trace_masks
from phenolens.pipeline.scheduling import map_images
from phenolens.study.masks import open_masks
from phenolens.study.records import ImageRecord
from phenolens.study.steps import Finished
from phenolens.tasks.runner import Runner


class _Check(NamedTuple):
    record: ImageRecord
    share: ImportedCells | None
    segmented: Finished | None


def check_together(addition: Addition, runner: Runner, *, positions_from_mask: bool) -> None:
    """A bad field among good ones is taken out of the addition, as a problem. Any other fault raises."""
    doubtful = [
        _Check(record, addition.imported.get(record.name), addition.segmentation(record.name))
        for record in addition.pictured
        if not record.sheet
        and (record.name in addition.imported or (record.given_masks and addition.outdated(record.name)))
    ]
    if not doubtful:
        return
    compile_once(runner.progress)
    task = partial(_check_one, positions_from_mask)
    faults: list[Problem] = []
    for (record, _, _), result in map_images(runner, task, doubtful, "Checking", record_of=lambda check: check.record):
        if isinstance(result, InputError):
            if not record.well or len(faults) + 1 == len(doubtful):
                raise result
            faults.append(Problem(record.name, str(result)))
            del addition.records[record.name]
            addition.imported.pop(record.name, None)
        elif result:
            addition.imported[record.name] = result
    addition.problems += faults


def _check_one(from_mask: bool, check: _Check, runner: Runner) -> ImportedCells | None:
    record, share, segmented = check
    mask: Runs | None = None
    if record.given_masks or segmented:  # Imported and measured columns join on the label, so it must mean one cell.
        with record.open() as image, open_masks(record, segmented) as masks:
            cells, nuclei = trace_masks(image, Masks.of(masks), runner)
        mask = nuclei if cells is None else cells
    try:
        return share and cell_import.checked(share, record, mask, from_mask=from_mask)
    except InputError as error:
        if segmented and not record.given_masks:
            raise InputError(f"{error} That mask is the study's own; give another tool's with --mask.") from None
        raise
