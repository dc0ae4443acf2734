"""Finding a study's images and masks again after they have moved."""

import os
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile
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
        candidates = _files_named({path.name for path in lost}, folder.resolve())
        places = {
            path: place
            for record in records
            for link in record.links.values()
            for path, known in zip(link.source.paths, link.stamps, strict=True)
            if path in lost and (place := _best_match(path, known, candidates[path.name]))
        }
        if not places:
            names = listing(sorted(path.name for path in lost), most=3)
            cause = "files of those names differ in content" if any(candidates.values()) else "none has that name"
            raise InputError(
                f"{folder} holds none of the {counted(len(lost), 'missing file')} ({names}): {cause}. "
                "Name the folder that holds the original files."
            )
        opened.apply(Change(images=[_relocated(record, places) for record in records]))
    return len(places)


def _files_named(names: set[str], folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    found[folder.name] += [folder] if folder.name in names else []
    for parent, folders, files in os.walk(folder):
        for name in names.intersection(folders + files):
            found[name].append(Path(parent, name))
    return found


def _best_match(path: Path, known: Stamp, candidates: list[Path]) -> Path | None:
    """Every plate has the same file names, so those whose folders are named as before are tried first."""

    def shared_ending(candidate: Path) -> int:
        return sum(takewhile(bool, map(str.__eq__, path.parts[::-1], candidate.parts[::-1])))

    ranked = sorted(sorted(candidates), key=shared_ending, reverse=True)
    return next((candidate for candidate in ranked if stamp(candidate).same_content(known)), None)


def _relocated(record: ImageRecord, places: dict[Path, Path]) -> ImageRecord:
    links = {
        role: link.relocated(places) if any(path in places for path in link.source.paths) else link
        for role, link in record.links.items()
    }
    return replace(record, links=links)
