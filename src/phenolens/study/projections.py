"""Projections kept in a study. They can be made again, so only the latest are kept."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.files import atomic_path

FOLDER = "projections"
MOST_KEPT = 30
"""Of each method."""

Arrays = dict[str, NDArray[Any]]


def save_projection(study: Path, method: str, fingerprint: str, arrays: Arrays) -> None:
    with atomic_path(_path(study, method, fingerprint)) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)
    with suppress(OSError):  # Another process may be reading or removing them.
        kept = sorted((study / FOLDER).glob(f"{method}-*.npz"), key=lambda path: path.stat().st_mtime)
        for path in kept[:-MOST_KEPT]:
            path.unlink()


def load_projection(study: Path, method: str, fingerprint: str) -> Arrays | None:
    try:
        with np.load(_path(study, method, fingerprint)) as kept:
            return dict(kept)
    except FileNotFoundError:
        return None


def _path(study: Path, method: str, fingerprint: str) -> Path:
    return study / FOLDER / f"{method}-{fingerprint}.npz"
