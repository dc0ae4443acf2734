"""Finding a study's images and masks again after they have moved."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from phenolens.buckets import require_local
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.study.links import Stamp, stamp
from phenolens.study.opening import open_for_work
from phenolens.study.records import ImageRecord
from phenolens.study.study import Change, Study


def relink(study: PathLike, folder: PathLike) -> int:
    """Look under `folder` for the files that the study has lost, and return how many were found.

    A file is known by its name, its size and samples of its content. Results are kept.
    """
    opened, folder = Study(study), Path(folder)
    require_local(folder, "only folders on disk are searched. Give it to `phenolens add`, which keeps the results")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that now holds the images.")
    with open_for_work(opened.folder):
        lost = set(opened.index().missing_files())
        if not lost:
            return 0
        records = opened.images()
        stamps = {
            path: known
            for record in records
            for link in record.links.values()
            for path, known in zip(link.source.paths, link.stamps, strict=True)
            if path in lost
        }
        candidates = _files_named({path.name for path in lost}, folder.resolve())
        places = _new_places(stamps, candidates)
        if not places:
            names = listing(sorted(path.name for path in lost), most=3)
            cause = "files of those names differ in content" if candidates else "none has that name"
            raise InputError(
                f"{folder} holds none of the {counted(len(lost), 'missing file')} ({names}): {cause}. "
                "Name the folder that holds the original files."
            )
        opened.apply(Change(images=[_relocated(record, places) for record in records]))
    return len(places)


def _files_named(names: set[str], folder: Path) -> list[Path]:
    found = [folder] if folder.name in names else []
    for parent, folders, files in os.walk(folder):
        found += map(Path(parent).joinpath, names.intersection(folders + files))
    return found


def _new_places(lost: dict[Path, Stamp], candidates: list[Path]) -> dict[Path, Path]:
    """Every plate has the same file names, so the files whose paths end most as before are tried first.

    No file is read twice, even where all the folders were renamed. Of equal copies, the first by path is taken.
    """
    places: dict[Path, Path] = {}
    stamped, candidates = cache(stamp), sorted(candidates, reverse=True)
    for depth in range(max((len(path.parts) for path in lost), default=0), 0, -1):
        endings = {path.parts[-depth:] for path in lost}
        found = {(end, stamped(each).content): each for each in candidates if (end := each.parts[-depth:]) in endings}
        keys = {path: (path.parts[-depth:], known.content) for path, known in lost.items()}
        places |= {path: found[key] for path, key in keys.items() if key in found}
        lost = {path: known for path, known in lost.items() if path not in places}
    return places


def _relocated(record: ImageRecord, places: dict[Path, Path]) -> ImageRecord:
    links = {
        role: link.relocated(places) if any(path in places for path in link.source.paths) else link
        for role, link in record.links.items()
    }
    return replace(record, links=links)
