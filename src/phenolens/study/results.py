"""The latest results of a job on a study, for the workbench: one file, so that it is replaced in one rename."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from phenolens.errors import InputError
from phenolens.files import atomic_path

Command = Literal["screen", "profile"]


def keep_result(study: Path, command: Command, files: Mapping[str, bytes]) -> None:
    with atomic_path(_path(study, command)) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def result_stamp(study: Path, command: Command) -> int | None:
    """A number that changes with each result; None before the first."""
    path = _path(study, command)
    return path.stat().st_mtime_ns if path.exists() else None


def kept_result(study: Path, command: Command, ending: str | tuple[str, ...]) -> dict[str, bytes]:
    """The files whose names have such an ending."""
    try:
        with zipfile.ZipFile(_path(study, command)) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.endswith(ending)}
    except (FileNotFoundError, zipfile.BadZipFile):
        raise InputError(f"{study} keeps no readable {command}. Run `phenolens {command}`.") from None


def _path(study: Path, command: Command) -> Path:
    return study / f"{command}.zip"
