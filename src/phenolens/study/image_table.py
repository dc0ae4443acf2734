"""One image's part of the cell table. It holds paths and no catalogue, so a task can carry it to another machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phenolens.columns import LABEL
from phenolens.study.steps import existing_output_of
from phenolens.study.verdicts import ImageVerdicts

ALL_ROWS = slice(None)
MANY_VALUES = 5 * 10**8
"""To read and summarise so many takes some ten seconds, which repays starting processes."""
_MOST_PICKED = 0.75  # To pick more than this share of a file's columns is slower than to read them all.
_SMALL_FILE = 32 << 20


@dataclass(frozen=True)
class Layout:
    """The columns of the files that one kind of step wrote with the same settings."""

    places: dict[str, int]
    recast: dict[str, pl.DataType]
    """The columns that have another type in the study's table, because other files differ."""


@dataclass(frozen=True, slots=True)
class StoredFile:
    study: Path
    kind: str
    fingerprint: str
    layout: Layout

    @property
    def path(self) -> Path:
        return existing_output_of(self.study, self.kind, self.fingerprint)

    def read(self, names: Sequence[str], rows: slice) -> pl.DataFrame:
        path, places = self.path, self.layout.places
        picked = len(names) <= _MOST_PICKED * len(places)
        at_once = not picked and rows == ALL_ROWS and path.stat().st_size <= _SMALL_FILE  # Quicker than page by page.
        scan = pl.scan_parquet(path.read_bytes() if at_once else path, glob=False, hive_partitioning=False)
        if picked:
            scan = scan.select(pl.nth([places[name] for name in names]))  # A name may look like a pattern.
        cells = (scan if rows == ALL_ROWS else scan[rows]).collect()[:, names]
        recast = self.layout.recast
        return (
            cells.with_columns(cells[name].cast(recast[name]) for name in names if name in recast) if recast else cells
        )


@dataclass(frozen=True, slots=True)
class ImageTable:
    """Its files join on the label, and where both have a column, the first one's stands."""

    files: Sequence[StoredFile]
    samples: Mapping[str, str | None]
    """The image's name, its place on the plate and its row of the sample table."""
    verdicts: ImageVerdicts
    schema: Mapping[str, pl.DataType]
    """Of the whole study. A column that this image lacks is missing throughout."""

    def read(self, names: Sequence[str], rows: slice = ALL_ROWS) -> pl.DataFrame:
        """These columns as they were measured, for all the image's cells or a run of them."""
        flags = self.verdicts.columns
        described = {name: value for name, value in self.samples.items() if value is not None}
        elsewhere = {LABEL, *flags, *described}
        wanted = [name for name in names if name not in elsewhere]
        cells = None
        for file in self.files:
            held = [name for name in wanted if name in file.layout.places]
            if cells is None:
                cells = file.read([LABEL, *held], rows)
            elif held:
                cells = cells.join(file.read([LABEL, *held], ALL_ROWS), LABEL, "left", maintain_order="left")
            wanted = [name for name in wanted if name not in file.layout.places]
        assert cells is not None
        constants = dict.fromkeys(wanted) | {name: described[name] for name in described.keys() & names}
        added = {name: pl.lit(value, self.schema[name]) for name, value in constants.items()}
        added |= {name: pl.lit(self.verdicts.flags(name, cells[LABEL])) for name in {*flags} & {*names}}
        return (cells.with_columns(**added) if added else cells)[:, names]  # `[names]` is first tried as rows.

    def cleaned(self, names: Sequence[str]) -> pl.DataFrame:
        """These columns without the cells that a rule excludes, and Winsorised where a rule says so."""
        cells = self.read(list(dict.fromkeys([LABEL, *names])))
        if self.verdicts.excluding:
            cells = cells.filter(~self.verdicts.excluded(cells[LABEL]))
        return self.verdicts.winsorised(cells)[:, names]
