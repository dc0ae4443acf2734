"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import errno
import gc
import os
import sys
from typing import NoReturn

from phenolens.errors import InputError, StorageError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main() -> None:
    # The workers are the parallelism; a BLAS or OpenCV pool beside them only spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    gc.freeze()  # This resets the counts, by which a search of the older objects would be due amid the imports.
    gc.set_threshold(50_000)  # By default, a tenth of the time of imports goes to searching for garbage.
    atexit.register(gc.freeze)  # Searching torch's objects for garbage would delay the exit by a third of a second.
    from phenolens.cli.app import app

    try:
        app(prog_name="phenolens")
    except (InputError, StorageError) as error:
        _refuse(str(error))
    except OSError as error:
        way_out = (
            "The disk is full. Free some space and run the command again; finished work is kept."
            if error.errno in _FULL
            else "Check the path and its permissions."
        )
        _refuse(f"{error.filename}: {error.strerror}. {way_out}" if error.filename else f"{error}. {way_out}")


def _refuse(message: str) -> NoReturn:
    sys.stderr.write(f"Error: {message}\n")
    sys.exit(2)
