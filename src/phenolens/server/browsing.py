"""The names in a folder, for the page's picker. Images are read where they lie, so nothing is uploaded."""

import os
import string
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phenolens.errors import InputError
from phenolens.formats.images import is_image, natural_key
from phenolens.server.desk import Desk
from phenolens.study.catalogue import is_study

Kind = Literal["study", "folder", "table", "image", "other"]
_ORDER: tuple[Kind, ...] = ("study", "folder", "table", "image", "other")
_TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods", ".parquet")
_MOST_LISTED = 500  # Of each kind. A plate's folder may hold 30,000 images.


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    kind: Kind

    @classmethod
    def of(cls, path: Path, name: str | None = None) -> "Entry":
        return cls(name or path.name or str(path), str(path), _kind(path))


@dataclass(frozen=True)
class Listing:
    trail: list[Entry]
    """The folders that lead here, as far as they may be opened, and then this one."""
    entries: list[Entry]
    images: int
    unlisted: int
    """How many more entries match."""


def list_folder(desk: Desk, typed: str, containing: str = "") -> Listing:
    """The entries whose names hold some text, without the hidden ones. A file stands for its folder."""
    folder = desk.reach(typed)
    folder = desk.reach(folder.parent) if folder.is_file() else folder
    try:
        names = [each.name for each in folder.iterdir() if not each.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder} cannot be opened: {error.strerror}. Choose another folder.") from None
    wanted = (folder / name for name in sorted(names, key=natural_key) if containing.casefold() in name.casefold())
    entries = [Entry.of(path) for path in wanted if desk.reaches(path)]
    listed = [entry for kind in _ORDER for entry in [each for each in entries if each.kind == kind][:_MOST_LISTED]]
    trail = [Entry.of(each) for each in (*reversed(folder.parents), folder) if desk.reaches(each)]
    return Listing(trail, listed, sum(entry.kind == "image" for entry in entries), len(entries) - len(listed))


def places(desk: Desk) -> list[Entry]:
    """Where to start looking. The first is nearest to the folder that the server was started on."""
    nearest = next(filter(_has_other_files, (desk.started_on, *desk.started_on.parents)), Path.home())
    drives = [Path(f"{letter}:/") for letter in string.ascii_uppercase] if os.name == "nt" else [Path("/")]
    names = {Path.home(): "Home", Path("/"): "Computer"}
    folders = (folder for folder in dict.fromkeys([nearest, Path.home(), *drives]) if _kind(folder) == "folder")
    return [Entry.of(folder, names.get(folder)) for folder in folders if desk.reaches(folder)]


def _has_other_files(folder: Path) -> bool:
    with suppress(OSError):
        return _kind(folder) == "folder" and any(not each.name.startswith(".") for each in folder.iterdir())
    return False


def _kind(path: Path) -> Kind:
    with suppress(OSError):  # A folder that is closed to the user says so when it is opened.
        if is_image(path):
            return "image"
        if is_study(path):
            return "study"
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises where the user may not look)
        return "folder"
    return "table" if path.name.lower().endswith(_TABLES) else "other"
