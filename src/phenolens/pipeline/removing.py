"""Taking images out of a study. The user's files and people's edits stay as they are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phenolens.buckets import as_path
from phenolens.columns import find_name
from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.pipeline.quality_control.judging import judge
from phenolens.pipeline.run_report import write_run_report
from phenolens.report.page import PAGE
from phenolens.study.opening import open_for_work
from phenolens.study.overview import info
from phenolens.study.records import IMAGE, ImageRecord
from phenolens.study.study import ILLUMINATION, Change, Study
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Removal(Described):
    images: list[str]
    cells: int
    remaining: int
    """How many images the study still has."""

    def facts(self) -> dict[str, str]:
        removed = f"{counted(len(self.images), 'image')} ({listing(self.images)}), with {counted(self.cells, 'cell')}"
        return {"Removed": removed, "Left": counted(self.remaining, "image")}


def remove(study: PathLike, images: PathLike | Sequence[PathLike], *, runner: Runner | None = None) -> Removal:
    """Take images out of a study, each named as in `Metadata_Image` or by its file or a folder above that.

    No file is deleted. People's edits stay in the log, and stand again if an image is added and measured again.
    """
    opened, typed = Study(study), [images] if isinstance(images, str | os.PathLike) else images
    with open_for_work(opened.folder):
        records = {record.name: record for record in opened.images()}
        names = list(dict.fromkeys(name for each in typed for name in _meant(each, records, opened)))
        if not names:
            raise InputError("Name the images to remove, after the study.")
        if len(names) == len(records):
            raise InputError(
                f"That would remove every image of {opened.folder}. Add the right ones first, or make a new study."
            )
        counts = dict(opened.index().counts.drop("border").fill_null(0).iter_rows())
        plates = {records[name].plate for name in records.keys() - set(names)}
        light = [each for each in opened.setting(ILLUMINATION) or () if each["plate"] in plates]
        opened.apply(Change(removed=names, settings={ILLUMINATION: light}))
        judge(opened, runner or Runner())
        if (opened.folder / PAGE).exists():
            write_run_report(opened, info(opened))
    return Removal(names, sum(counts[name] for name in names), len(records) - len(names))


def _meant(typed: PathLike, records: dict[str, ImageRecord], study: Study) -> list[str]:
    if isinstance(typed, str) and typed in records:
        return [typed]
    if str(typed).strip():
        path = as_path(typed)
        places = {path.resolve(), path.parent.resolve() / path.name}  # A linked file keeps its own name.
        if found := [name for name, record in records.items() if _lies_in(record, places)]:
            return found
    return [find_name(str(typed), list(records), kind="image", where=str(study.folder))]


def _lies_in(record: ImageRecord, places: set[Path]) -> bool:
    paths = record.source.paths if IMAGE in record.links else ()
    meant = sum(any(map(path.is_relative_to, places)) for path in paths)
    if record.sheet and 0 < meant < len(paths):
        raise InputError(
            f"That is only {meant:,} of the {len(paths):,} crops of {record.name}. Give that name to remove them all, "
            "or exclude single cells in the workbench."
        )
    return meant > 0
