"""Writing a file so that a crash or a full disk never leaves half of it under its name."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from phenolens.buckets import require_local
from phenolens.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-"


def require_writable(path: PathLike) -> None:
    require_local(path, "outputs are written to a file system. Choose a place there")


def make_folder(folder: Path) -> None:
    """For outputs. `Path.mkdir` would take a bucket's URL for a local folder named `s3:`."""
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending; it becomes `path` only if the block succeeds."""
    require_writable(path)
    make_folder(path.parent)
    temporary = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for the length of the block, as for a model that must be whole before it is copied into place."""
    with tempfile.TemporaryDirectory(prefix="phenolens-") as folder:
        yield Path(folder)


def copy_together(files: Sequence[Path], folder: Path) -> None:
    """Copy files that belong together, such as a model's, over those in `folder`.

    The last one, which readers must need, is empty while the others change, so a crash leaves no usable mixture.
    """
    with ExitStack() as renames:  # They happen in reverse, and only if every copy was made.
        for path in reversed(files):
            shutil.copyfile(path, renames.enter_context(atomic_path(folder / path.name)))
        with atomic_path(folder / files[-1].name) as emptied:
            emptied.touch()


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if one of the outputs would replace one of the user's input files."""
    # On macOS, `cells.csv` is `Cells.csv`.
    existing = {str(path.resolve()).casefold(): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if (output := existing.get(str(path.resolve()).casefold())) and path.exists() and output.samefile(path):
            raise InputError(f"The output would overwrite {path}, which is an input. Choose another place with -o.")
