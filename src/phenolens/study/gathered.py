"""Columns of all a plate's cells, gathered from its fields' files.

A wide file takes as long to open for one column as for twenty, and a hundred plates take minutes. So a large study
keeps what was gathered, plate by plate, and gathers the columns that plots start from along with the first.
"""

import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import polars as pl

from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint
from phenolens.study.image_table import Layout
from phenolens.study.steps import existing_output_of

FOLDER = "columns"
MOST_KEPT = 64
"""Of each plate."""
_LEADING = re.compile(r"Metadata_.*|(Cells|Nuclei)_(AreaShape_Area|Intensity_MeanIntensity_.*)")
_MOST_LEADING, _MOST_LEADING_SHARE = 24, 0.25
_MOST_VALUES = 1 << 26


@dataclass(frozen=True)
class PlateFiles:
    """The tables of neighbouring images that share a plate and a layout. A task can carry it."""

    study: Path
    kind: str
    fingerprints: Sequence[str]
    layout: Layout
    cells: int

    @property
    def folder(self) -> Path:
        return self.study / FOLDER / fingerprint(self.fingerprints)

    def scan(self, names: Sequence[str]) -> list[pl.Series]:
        paths = [existing_output_of(self.study, self.kind, name) for name in self.fingerprints]
        places = [self.layout.places[name] for name in names]  # A name may look like a pattern.
        return (
            pl.scan_parquet(paths, glob=False, hive_partitioning=False).select(pl.nth(places)).collect().get_columns()
        )

    def gathered(self, names: Sequence[str]) -> list[pl.Series]:
        """As `scan`, but from what the study keeps where it can."""
        folder, found = self.folder, {}
        for name in names:
            with suppress(OSError, pl.exceptions.PolarsError):
                found[name] = pl.read_parquet(_path(folder, name).read_bytes()).to_series()
                _path(folder, name).touch()
        if lacking := [name for name in names if name not in found]:
            if len(lacking) * 2 > MOST_KEPT:  # All the features of a model would only push out those of the tree.
                columns = self.scan(lacking)
            else:
                _keep(columns := self.scan(list(dict.fromkeys(lacking + self.lacking_leading()))), folder)
            found |= {column.name: column for column in columns}
        return [found[name] for name in names]

    def lacking_leading(self) -> list[str]:
        """The identifiers, areas and mean intensities that are not kept yet. None of a narrow table."""
        leading, folder = list(filter(_LEADING.fullmatch, self.layout.places))[:_MOST_LEADING], self.folder
        if len(leading) > _MOST_LEADING_SHARE * len(self.layout.places) or len(leading) * self.cells > _MOST_VALUES:
            return []
        return [name for name in leading if not _path(folder, name).exists()]

    def keep_leading(self) -> None:
        _keep(self.scan(self.lacking_leading()), self.folder)


def forget_all_but(study: Path, plates: Collection[PlateFiles]) -> None:
    """Delete the columns of tables that no longer stand."""
    for path in set((study / FOLDER).glob("*")) - {plate.folder for plate in plates}:
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _path(folder: Path, name: str) -> Path:
    return folder / f"{fingerprint(name)}.parquet"


def _keep(columns: Sequence[pl.Series], folder: Path) -> None:
    with suppress(OSError):  # The study may be read-only, or another process may be removing them.
        for column in columns:
            column.to_frame().write_parquet(encoded := BytesIO(), compression="lz4", statistics=False)
            with atomic_path(_path(folder, column.name)) as temporary:
                temporary.write_bytes(encoded.getbuffer())
        for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-MOST_KEPT]:
            path.unlink()
