"""Turning whatever a decoder raises or logs about a bad file into one message."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from phenolens.buckets import require_local
from phenolens.errors import InputError, StorageError

_quiet = ContextVar("quiet", default=False)

# Only records made while we read are dropped: the program around us may use these libraries too.
for _library in ("tifffile", "imagecodecs", "liffile", "pydicom"):
    logging.getLogger(_library).addFilter(lambda _record: not _quiet.get())


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged or incomplete: {cause}. Copy or export it again.")


def cut_short(path: Path) -> InputError:
    return damaged(path, "it ends before its pixels do")


def require_file(path: Path) -> None:
    """For the formats whose libraries open the file themselves."""
    require_local(path, "its format is read only from a file system. Copy it there, or convert it to OME-TIFF")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Keep libraries quiet, and raise their failures as an `InputError` that names `path`."""
    token = _quiet.set(True)
    try:
        yield
    except (InputError, StorageError, MemoryError, ImportError):
        raise
    # Parsers meet a damaged file with anything from struct.error to IndexError.
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"{error.filename} cannot be read: {error.strerror}. Check its path and permissions."
            ) from error
        raise damaged(path, str(error).rstrip(".") or type(error).__name__) from error
    finally:
        _quiet.reset(token)
