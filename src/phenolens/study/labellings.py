"""Computed classes of cells: immutable tables, named by their content."""

import io
from pathlib import Path

import polars as pl

from phenolens.errors import InputError
from phenolens.files import atomic_path
from phenolens.study.fingerprint import digest

FOLDER = "labellings"


def save_classes(study: Path, table: pl.DataFrame) -> str:
    encoded = io.BytesIO()
    table.write_parquet(encoded, compression="lz4", statistics=False)
    name = digest(encoded.getvalue())
    with atomic_path(_path(study, name)) as temporary:
        temporary.write_bytes(encoded.getbuffer())
    return name


def load_classes(study: Path, name: str) -> pl.DataFrame:
    return pl.read_parquet(existing_classes(study, name).read_bytes())


def existing_classes(study: Path, name: str) -> Path:
    if not _path(study, name).is_file():
        raise InputError(f"{_path(study, name)} is missing from the study. Compute the labelling again.")
    return _path(study, name)


def _path(study: Path, name: str) -> Path:
    return study / FOLDER / f"{name}.parquet"
