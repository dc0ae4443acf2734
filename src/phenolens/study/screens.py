"""The results of a study's latest screen, for the plate browser: one file, so that it is replaced in one rename."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from phenolens.errors import InputError
from phenolens.files import atomic_path

FILE_NAME = "screen.zip"


def keep_screen(study: Path, files: Mapping[str, bytes]) -> None:
    with atomic_path(study / FILE_NAME) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def screen_stamp(study: Path) -> int | None:
    """A number that changes with each screen; None before the first."""
    path = study / FILE_NAME
    return path.stat().st_mtime_ns if path.exists() else None


def kept_screen(study: Path, ending: str | tuple[str, ...]) -> dict[str, bytes]:
    """The files whose names have such an ending."""
    try:
        with zipfile.ZipFile(study / FILE_NAME) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.endswith(ending)}
    except (FileNotFoundError, zipfile.BadZipFile):
        raise InputError(f"{study} keeps no readable screen. Run `phenolens screen`.") from None
