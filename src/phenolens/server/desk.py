"""What a server has before it: the study, once there is one, and the part of the disk that its page may reach."""

import difflib
import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from phenolens.buckets import require_local
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.formats.discovery.folders import telling_folder
from phenolens.phenotyping.workspace import Workspace
from phenolens.study.catalogue import is_study
from phenolens.study.opening import is_vacant

_MOST_OFFERED = 6


class Desk:
    """Writes nothing. A `confined` page reaches only the folder that the server was started on, and the example."""

    def __init__(self, folder: PathLike, *, confined: bool) -> None:
        require_local(folder, "a study lies on a file system. Name a folder there")
        self.started_on, self.confined = _in_full(folder), confined
        self._workspace = Workspace(folder) if is_study(self.started_on) else None
        self.example = _free(_outside(self.started_on) / "phenolens-example")

    @property
    def has_study(self) -> bool:
        return self._workspace is not None

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise InputError(f"There is no study at {self.started_on} yet. Add images first.")
        return self._workspace

    @property
    def may_switch(self) -> bool:
        """Other browsers may be editing a study of real images, so it stays the server's study."""
        return self._workspace is None or self._workspace.now().cells.index.contents.simulated

    def require_switchable(self) -> None:
        if not self.may_switch:
            raise InputError(f"This workbench shows {self.workspace.study.folder}. Start another for another study.")

    def open(self, study: Path) -> None:
        if not (self._workspace and _in_full(self._workspace.study) == study):
            self.require_switchable()
            self._workspace = Workspace(study)

    def reaches(self, path: Path) -> bool:
        """Links are followed first, so none leads out."""
        roots = (self.started_on, self.example)
        return not self.confined or any(path.resolve().is_relative_to(root.resolve()) for root in roots)

    def reach(self, typed: PathLike) -> Path:
        """A path from the page, in full. Windows puts quotes around one that is copied."""
        text = os.fspath(typed).strip('"')
        if "\0" in text:
            raise InputError("A path cannot hold a null character.")
        if not self.reaches(path := _in_full(text)):
            raise InputError(f"This server is open to the network, so it reaches only what is in {self.started_on}.")
        return path

    def place_for_study(self, images: Sequence[Path]) -> Path:
        """The folder that was named, if it is new or empty; otherwise a new one beside the images, never among them."""
        if is_vacant(self.started_on) and not images[0].is_relative_to(self.example):
            return self.started_on
        folder = images[0] if images[0].is_dir() else images[0].parent
        return _free(_outside(folder) / _study_name(folder))

    def studies_nearby(self) -> list[Path]:
        """Those that the user may have meant: in the folder, made from it before, or with a name much like its."""
        name, inside, beside = self.started_on.name, _studies(self.started_on), _studies(self.started_on.parent)
        made = [study for study in beside if study.name.startswith(_study_name(self.started_on))]
        alike = [study for study in beside if difflib.SequenceMatcher(None, name, study.name).ratio() > 0.7]
        found = dict.fromkeys([*made, *inside, *(() if self.started_on.exists() else alike)])
        return list(filter(self.reaches, found))[:_MOST_OFFERED]


def _in_full(path: PathLike) -> Path:
    """Not resolved: the name that the user sees on a linked folder is the plate's."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _study_name(images: Path) -> str:
    return f"{telling_folder(images).name}-study"


def _outside(folder: Path) -> Path:
    """Where something that belongs with `folder` goes. Images often lie on a share that is read-only."""
    return folder.parent if os.access(folder.parent, os.W_OK) else Path.home()


def _free(folder: Path) -> Path:
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([folder], numbered) if not each.exists())


def _studies(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(each for each in folder.iterdir() if os.access(each, os.X_OK) and is_study(each))
    return []
