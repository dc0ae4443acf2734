"""Taking a study for a command that changes its images or results, and making one if there is none."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from phenolens.buckets import require_local
from phenolens.errors import InputError
from phenolens.files import PARTIAL_PREFIX
from phenolens.study.catalogue import FILE_NAME, Catalogue
from phenolens.study.steps import FOLDERS, WORK_FOLDER
from phenolens.study.study import Study

_LOCK = ".lock"


def is_vacant(folder: Path) -> bool:
    """Whether a study can be made there: it is new, or holds only hidden files."""
    return not folder.exists() or (folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir()))


class Opening:
    """`study` is None until `create`, so that bad input leaves no folder behind."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        require_local(folder, "a study lies on a file system. Name a folder there first, and the images after it")
        self._folder, self._stack = folder, stack
        self.study: Study | None = None
        if (folder / FILE_NAME).exists():
            self.study = Study(folder)
            stack.enter_context(_locked(folder))
        elif not is_vacant(folder):
            raise InputError(
                f"{folder} is not a study, and not an empty folder either. The study comes first and the "
                "images after it: name a new or empty folder for the study."
            )

    def create(self) -> Study:
        """The study, made now if there was none."""
        if self.study is None:
            with ExitStack() as trial:
                trial.enter_context(_locked(self._folder))
                if (self._folder / FILE_NAME).exists():
                    raise InputError(f"Another command has just made {self._folder}. Run this one again.")
                self._stack.enter_context(_removed_if_fruitless(self._folder))
                self._stack.enter_context(trial.pop_all())
            Catalogue.create(self._folder)
            self.study = Study(self._folder)
        return self.study


@contextmanager
def open_for_work(folder: Path) -> Iterator[Opening]:
    """A second such command is refused meanwhile. Reading and people's edits go on."""
    with ExitStack() as stack:
        yield Opening(folder, stack)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another command is working on {folder}. Wait for it, or stop it.") from None
    try:
        for name in FOLDERS:  # What a killed command left half written.
            for path in (folder / name).rglob(f"{PARTIAL_PREFIX}*"):
                path.unlink()
        yield
        with suppress(OSError):
            (folder / WORK_FOLDER).rmdir()
    finally:
        lock.release()


@contextmanager
def _removed_if_fruitless(folder: Path) -> Iterator[None]:
    """A new study in which every image turned out to be bad is not kept."""
    try:
        yield
    except InputError:
        edited = (folder / FILE_NAME).exists() and Study(folder).edits.entries()
        if not any(folder.glob("cells/*/*")) and not edited:
            for name in FOLDERS:
                shutil.rmtree(folder / name, ignore_errors=True)
            for name in (FILE_NAME, _LOCK):
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        raise
