"""Listing the image files under a folder, and telling which folders' names mean something."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from phenolens.buckets import in_bucket
from phenolens.errors import Problem, StorageError
from phenolens.formats.discovery.found import NOT_AN_IMAGE, THUMBNAIL
from phenolens.formats.images import is_image, is_vendor_image

_LITTER = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx|@eadir|\$recycle\.bin|icon\r", re.I)
_THUMBNAIL = re.compile(r"(^|[ _.-])thumb(nail)?s?([^a-z]|[0-9a-f]{8}-|$)", re.I)
_GENERIC = re.compile(
    r"(raw[ _-]?)?(images?|imgs?|tiff?s?|pngs?|data)|raw|orig(inals?)?|channels|projections?|mips?"
    r"|(timepoint|zstep)[ _-]?\d+",
    re.I,
)


def image_files(root: Path, exclude: Sequence[Path] = ()) -> tuple[list[Path], list[Problem]]:
    """Every image under `root`, unopened, and the other files. Hidden files are passed over in silence."""
    images, others = [], []
    waiting, seen = [root], {folder.resolve() for folder in exclude}
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in seen:  # Links can form a loop.
            continue
        seen.add(real)
        try:
            entries = sorted(_entries(folder), key=lambda entry: entry.name)
        except StorageError:
            raise
        except OSError as error:
            others.append(Problem(str(folder), f"the folder cannot be read ({error.strerror})"))
            continue
        for entry in entries:
            if _LITTER.fullmatch(entry.name):
                continue
            path = folder / entry.name
            if "thumb" in entry.name.lower() and _THUMBNAIL.search(entry.name):
                others.append(Problem(os.fspath(entry), THUMBNAIL))
            elif is_image(path):
                images.append(path)
            elif entry.is_dir():
                waiting.append(path)
            elif is_vendor_image(path):
                others.append(Problem(os.fspath(entry), "a maker's own format; convert it to OME-TIFF first"))
            else:
                others.append(Problem(os.fspath(entry), NOT_AN_IMAGE))
    return images, others


def _entries(folder: Path) -> Iterable[Path | os.DirEntry[str]]:
    return folder.iterdir() if in_bucket(folder) else os.scandir(folder)


def telling_folder(folder: Path) -> Path:
    """The nearest folder, from `folder` upwards, whose name is not one that any plate or slide could have.

    >>> telling_folder(Path("/screens/P1/Images/TimePoint_1")).name
    'P1'
    """
    return next(
        (each for each in (folder, *folder.parents) if each.name and not _GENERIC.fullmatch(each.name)),
        folder,
    )
