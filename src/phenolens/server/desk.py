"""What a server has before it: the study, once there is one, and the part of the disk that its page may reach."""

import difflib
import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.formats.discovery.folders import telling_folder
from phenolens.formats.images.endings import READABLE_ENDINGS, ZARR_ENDINGS, has_ending, image_stem
from phenolens.phenotyping.workspace import Workspace
from phenolens.server.jobs import Jobs
from phenolens.study.catalogue import is_study
from phenolens.study.opening import is_vacant

_MOST_OFFERED = 6


class Desk:
    """Writes nothing. A `confined` page reaches only the folder that the server was started on, and the example."""

    def __init__(self, folder: PathLike, *, confined: bool) -> None:
        self.jobs = Jobs()
        self.started_on, self.confined = _in_full(folder), confined
        self._workspace = Workspace(folder, attend=self.jobs.attend) if is_study(self.started_on) else None

    @cached_property
    def example(self) -> Path:
        """Where simulated images go."""
        return _free(_outside(self.started_on) / "phenolens-example")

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
            self._workspace = Workspace(study, attend=self.jobs.attend)

    def reaches(self, path: Path) -> bool:
        """Links are followed first, so none leads out."""
        if not self.confined:
            return True
        return any(path.resolve().is_relative_to(root.resolve()) for root in (self.started_on, self.example))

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
        opened = self._workspace and _in_full(self._workspace.study)
        if opened and opened.is_relative_to(self.example) and images[0].is_relative_to(self.example):
            return opened  # The example was begun already.
        named = self.started_on != Path.home() and is_vacant(self.started_on)
        if named and not images[0].is_relative_to(self.example):
            return self.started_on
        return _free(_study_of(images[0].parent if len(images) > 1 and images[0].is_file() else images[0]))

    def studies_nearby(self) -> list[Path]:
        """Those that the user may have meant: in the folder, made from it before, or with a name much like its."""
        folder = self.started_on
        if folder.exists():
            usual = _study_of(folder)
            found = [each for each in _studies(usual.parent) if each.name.startswith(usual.name)] + _studies(folder)
        else:
            beside = {study.name: study for study in _studies(folder.parent)}
            found = [beside[name] for name in difflib.get_close_matches(folder.name, beside)]
        return list(filter(self.reaches, dict.fromkeys(found)))[:_MOST_OFFERED]


def _in_full(path: PathLike) -> Path:
    """Not resolved: the name that the user sees on a linked folder is the plate's."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _study_of(images: Path) -> Path:
    name = Path(image_stem(images)).stem if images.is_file() else telling_folder(images).name
    return _outside(images) / f"{name}-study"


def _outside(path: Path) -> Path:
    """The nearest folder above that has no images in it or, as they often lie on a read-only share, the home folder."""
    with suppress(OSError, StopIteration):
        above = next(folder for folder in path.parents if not _holds_images(folder))
        if os.access(above, os.W_OK) and above not in Path.home().parents:
            return above
    return Path.home()


def _holds_images(folder: Path) -> bool:
    return any(has_ending(each, (*READABLE_ENDINGS, *ZARR_ENDINGS)) for each in folder.iterdir())


def _free(folder: Path) -> Path:
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([folder], numbered) if not each.exists())


def _studies(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(each for each in folder.iterdir() if os.access(each, os.X_OK) and is_study(each))
    return []
