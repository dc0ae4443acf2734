"""Cells' embeddings kept in a study, so that an encoder sees each cell once. They can be made again."""

import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phenolens.files import atomic_path

FOLDER = "embeddings"

Embeddings = dict[int, NDArray[np.floating]]
"""By the cells' labels, or by the numbers of a field's tiles."""


def save_embeddings(study: Path, fingerprint: str, embeddings: Embeddings) -> None:
    """In a study that cannot be written to, nothing is kept."""
    with suppress(OSError), atomic_path(_path(study, fingerprint)) as temporary:
        np.savez(temporary, allow_pickle=False, labels=list(embeddings), values=np.stack(list(embeddings.values())))


def load_embeddings(study: Path, fingerprint: str) -> Embeddings:
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), _path(study, fingerprint).open("rb") as file:
        kept = np.load(file)
        return dict(zip(kept["labels"].tolist(), kept["values"], strict=True))
    return {}


def _path(study: Path, fingerprint: str) -> Path:
    return study / FOLDER / fingerprint[0] / f"{fingerprint}.npz"
