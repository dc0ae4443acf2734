"""Columns of all a plate's cells, gathered from its fields' files.

A wide file takes as long to open for one column as for twenty, and a hundred plates take minutes. So a large study
keeps what was gathered, plate by plate, and gathers the columns that plots start from along with the first. With any
column it also gathers those that are likely to be asked for next: the same of other channels, compartments or scales.
"""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path

import polars as pl

from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint
from phenolens.study.image_table import Layout
from phenolens.study.steps import existing_output_of

FOLDER = "columns"
MOST_KEPT = 96
"""Of each plate."""
_LEADING = re.compile(r"Metadata_.*|(Cells|Nuclei)_(AreaShape_Area|Intensity_MeanIntensity_.*)")
_MOST_LEADING, _MOST_RELATED, _MOST_ASKED = 24, 32, 32
_MOST_ADDED_SHARE = 0.25
_MOST_VALUES = 1 << 26
_LONG_AGO = 1_000_000_000  # In 2001. ZIP files and some file systems have no dates before 1980.


@dataclass(frozen=True)
class PlateFiles:
    """The tables of neighbouring images that share a plate and a layout. A task can carry it."""

    study: Path
    kind: str
    fingerprints: Sequence[str]
    layout: Layout
    cells: int

    @cached_property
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
            if len(lacking) > _MOST_ASKED:  # All the features of a model would only push out those of the tree.
                columns = self.scan(lacking)
            else:
                wanted = list(dict.fromkeys(lacking + self.lacking_leading()))
                spare = [name for name in self._lacking_related(lacking) if name not in wanted]
                _keep(columns := self.scan(wanted + spare), folder, spare)
            found |= {column.name: column for column in columns}
        return [found[name] for name in names]

    def lacking_leading(self) -> list[str]:
        """The identifiers, areas and mean intensities that are not kept yet. None of a narrow table."""
        return self._worth_adding(list(filter(_LEADING.fullmatch, self.layout.places))[:_MOST_LEADING])

    def lacking(self, names: Sequence[str]) -> list[str]:
        """Those that the plate has, and that are not kept yet."""
        return [name for name in names if name in self.layout.places and not _path(self.folder, name).exists()]

    def _lacking_related(self, names: Sequence[str]) -> list[str]:
        """The columns whose names differ in one word from that of the last of these."""
        words = [re.escape(word) for word in names[-1].split("_")]
        related = re.compile("|".join("_".join([*words[:at], "[^_]+", *words[at + 1 :]]) for at in range(len(words))))
        return self._worth_adding(list(filter(related.fullmatch, self.layout.places))[:_MOST_RELATED])

    def _worth_adding(self, names: Sequence[str]) -> list[str]:
        few = len(names) <= _MOST_ADDED_SHARE * len(self.layout.places) and len(names) * self.cells <= _MOST_VALUES
        return self.lacking(names) if few and os.access(self.study, os.W_OK) else []

    def keep_leading(self) -> None:
        _keep(self.scan(self.lacking_leading()), self.folder)


def forget_all_but(study: Path, plates: Collection[PlateFiles]) -> None:
    """Delete the columns of tables that no longer stand."""
    for path in set((study / FOLDER).glob("*")) - {plate.folder for plate in plates}:
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _path(folder: Path, name: str) -> Path:
    return folder / f"{fingerprint(name)}.parquet"


def _keep(columns: Sequence[pl.Series], folder: Path, spare: Collection[str] = ()) -> None:
    """Those that were used longest ago make room, and the `spare` ones count as never used."""
    with suppress(OSError):  # The study may be read-only, or another process may be removing them.
        for column in columns:
            column.to_frame().write_parquet(encoded := BytesIO(), compression="lz4", statistics=False)
            with atomic_path(_path(folder, column.name)) as temporary:
                temporary.write_bytes(encoded.getbuffer())
                if column.name in spare:
                    os.utime(temporary, (_LONG_AGO, _LONG_AGO))
        for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-MOST_KEPT]:
            path.unlink()
