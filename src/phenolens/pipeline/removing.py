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
from phenolens.study.opening import open_for_work
from phenolens.study.records import IMAGE, ImageRecord
from phenolens.study.study import Change, Study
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
        opened.apply(Change(removed=names))
        judge(opened, runner or Runner())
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
    return any(path.is_relative_to(place) for path in paths for place in places)
