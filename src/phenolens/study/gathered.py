"""Columns that were gathered from thousands of images' tables, which takes minutes. Only the latest are kept."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import polars as pl

from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint

FOLDER = "columns"
MOST_KEPT = 64


def gathered(
    study: Path, files: str, names: Sequence[str], gather: Callable[[list[str]], pl.DataFrame]
) -> list[pl.Series]:
    """These columns of the tables that `files` fingerprints. Those that are not kept come from `gather`."""
    paths = {name: study / FOLDER / f"{fingerprint(files, name)}.parquet" for name in names}
    found: dict[str, pl.Series] = {}
    for name, path in paths.items():
        with suppress(OSError, pl.exceptions.PolarsError):
            found[name] = pl.read_parquet(path.read_bytes()).to_series()
            path.touch()
    if lacking := [name for name in names if name not in found]:
        found |= {column.name: column for column in gather(lacking)}
        if len(lacking) * 2 <= MOST_KEPT:  # All the features of a model would only push out those of the tree.
            with suppress(OSError):  # The study may be read-only, or another process may be removing them.
                _keep({paths[name]: found[name] for name in lacking}, study / FOLDER)
    return [found[name] for name in names]


def _keep(columns: dict[Path, pl.Series], folder: Path) -> None:
    for path, column in columns.items():
        column.to_frame().write_parquet(encoded := BytesIO(), compression="lz4", statistics=False)
        with atomic_path(path) as temporary:
            temporary.write_bytes(encoded.getbuffer())
    for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-MOST_KEPT]:
        path.unlink()
