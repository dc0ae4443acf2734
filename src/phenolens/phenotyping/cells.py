"""A study's cells as columns in memory. A row is a cell, in the order of images and then of labels."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from phenolens import columns
from phenolens.columns import IMAGE, LABEL, PREFIX, find_name
from phenolens.errors import InputError
from phenolens.learning.leaks import leak_in_name
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.projected import Projected
from phenolens.study import steps
from phenolens.study.cell_table import cell_count, in_microns
from phenolens.study.fingerprint import fingerprint
from phenolens.study.records import COMPARTMENTS
from phenolens.study.study import Study
from phenolens.study.verdicts import EXCLUDED, WINSORISE

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_MEAN_PREFIXES = ("", "Cells_Intensity_MeanIntensity_", "Nuclei_Intensity_MeanIntensity_")
_MOST_MARKERS = 80
_SHAPE = re.compile(
    r"area|size|perimeter|diameter|axis_?length|eccentricity|solidity|extent|orientation|circularity", re.IGNORECASE
)
_VALUES_PER_PASS = 4_000_000  # Reading takes about three times the memory of what is kept.
_WORTH_KEEPING = 0.25  # A column of which this share must be read is read whole, and kept.


class CellAddress(BaseModel):
    """Which cell, and where it lies in its image's pixels, if that is known."""

    image: str
    label: int
    x: float | None
    y: float | None


class Cells:
    """Columns are read when they are first asked for, as measured: corrections are a snapshot's."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.records = {record.name: record for record in study.images()}
        self._current = study.current()
        self.measured = {name for name, done in self._current.items() if cell_count(done) is not None}
        """The images that have a cell table."""
        self._table = study.table() if self.measured else None
        largest = max((cell_count(done) or 1 for done in self._current.values()), default=1)
        self._columns_per_pass = 1 + _VALUES_PER_PASS // largest
        self._loaded: dict[str, pl.Series] = {}
        self._lock = threading.RLock()
        self.open_slides = Memo(32)
        self.recent_columns = Memo(16)
        """Sortings and rescaled features, which take as much memory as a column."""
        made = {name: sorted(done.step.fingerprint for done in own.values()) for name, own in self._current.items()}
        self.derived = Projected(study.folder, fingerprint(list(self.records), made))
        """Features that are not columns of the table: the axes of projections."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return self._table.schema if self._table else {IMAGE: pl.String(), LABEL: pl.UInt32()}

    @cached_property
    def features(self) -> list[str]:
        return [name for name, kind in self.schema.items() if kind.is_numeric() and not name.startswith(PREFIX)]

    @cached_property
    def measurements(self) -> list[str]:
        """The features without those that are named as positions, ids or the results of an earlier analysis."""
        return [name for name in self.features if not leak_in_name(name)]

    @cached_property
    def categories(self) -> list[str]:
        """The columns of text or of flags."""
        return [name for name, kind in self.schema.items() if not kind.is_numeric()]

    @cached_property
    def flags(self) -> list[str]:
        """The metadata columns that are true or false, such as whether the field's border cuts a cell."""
        return [name for name, kind in self.schema.items() if kind == pl.Boolean and name.startswith(PREFIX)]

    @cached_property
    def passed(self) -> NDArray[np.bool_]:
        """For each row, whether the rules of quality control let it stand."""
        return ~self.column(EXCLUDED).to_numpy() if EXCLUDED in self.flags else np.ones(len(self), np.bool_)

    @cached_property
    def winsorised(self) -> list[str]:
        """The features that a rule of quality control Winsorises on export. Here they are as measured."""
        verdicts = self.study.verdicts().acting(WINSORISE)
        return list(dict.fromkeys(name for verdict in verdicts for name in verdict.finding.fences))

    @cached_property
    def channel_features(self) -> dict[str, str]:
        """For each channel that was measured, the column of its mean."""
        channels = dict.fromkeys(name for record in self.records.values() for name in record.channels)
        means = {
            name: [prefix + name for prefix in _MEAN_PREFIXES if prefix + name in self.schema] for name in channels
        }
        return {name: found[0] for name, found in means.items() if found}

    @cached_property
    def markers(self) -> list[str]:
        """The features that plots start from: the channels' means or, with no channels, the first likely ones."""
        unshaped = [name for name in self.measurements if not _SHAPE.search(name)]
        return list(self.channel_features.values()) or (unshaped or self.measurements or self.features)[:_MOST_MARKERS]

    @cached_property
    def has_crops(self) -> bool:
        """Whether some cells are single-cell crops, whose positions only say where they lie on their sheet."""
        return any(record.sheet for record in self.records.values())

    @cached_property
    def in_microns(self) -> list[str]:
        """The images whose positions are not in pixels."""
        return [name for name, done in self._current.items() if in_microns(done)]

    @cached_property
    def labels(self) -> NDArray[np.uint32]:
        return self.column(LABEL).to_numpy()

    @cached_property
    def images(self) -> dict[str, slice]:
        """The rows of each image of the study; none for one that has no cells."""
        runs = self.column(IMAGE).rle().struct.unnest()
        stops = runs["len"].cum_sum()
        filled = dict(zip(runs["value"], map(slice, stops - runs["len"], stops), strict=True))
        return {name: filled.get(name, slice(0, 0)) for name in self.records}

    def load(self, names: Sequence[str]) -> None:
        """Read several columns in one pass over the study's files, or in several if an image is a whole slide."""
        missing = [name for name in dict.fromkeys(names) if name not in self._loaded]
        for start in range(0, len(missing), self._columns_per_pass):
            self._load(missing[start : start + self._columns_per_pass])

    def _load(self, names: Sequence[str]) -> None:
        with self._lock:
            if missing := [name for name in names if name not in self._loaded]:
                pieces = self._table.pieces(None, missing) if self._table else [pl.DataFrame(schema=self.schema)]
                for column in pl.concat(pieces)[missing]:
                    whole = column.fill_null(np.nan) if column.dtype.is_float() else column
                    self._loaded[column.name] = whole.rechunk()

    def column(self, name: str) -> pl.Series:
        name = name if name in self.schema else find_name(name, list(self.schema), where="the cell table")
        if name not in self._loaded:
            self.load([name])
        return self._loaded[name]

    def values(self, name: str) -> Floats:
        """A numeric column, read-only, with NaN where it is missing."""
        if name in self.derived:
            return self.derived[name]
        column = self.column(name)
        if not column.dtype.is_numeric():
            raise InputError(f"{column.name} holds text, not numbers. Choose a feature.")
        return column.cast(pl.Float64).to_numpy()

    def read(self, image: str, *, cleaned: bool) -> pl.DataFrame:
        """All columns of one image that has cells, as `Study.cells` gives them. Nothing is kept."""
        assert self._table
        return next(self._table.pieces([image], None, cleaned=cleaned))

    def pieces(self, images: Sequence[str], names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Some columns of each of these `measured` images, as quality control leaves them. Nothing is kept."""
        return self._table.pieces(images, names, cleaned=True) if self._table else iter(())

    def block(self, image: str, names: Sequence[str], rows: slice) -> pl.DataFrame:
        """Some features of a run of an image's cells, counted from its first. Nothing is kept."""
        assert self._table
        return self._table.block(image, names, rows)

    def take(self, rows: Rows, names: Sequence[str]) -> dict[str, pl.Series]:
        """Some rows of some columns. Rows that lie in a few of many images cost only those images' files."""
        unread = [name for name in dict.fromkeys(names) if name not in self._loaded]
        if not len(rows):
            return {name: pl.Series(name, [], self.schema[name]) for name in names}
        taken = self._read_rows(rows, unread) if unread else {}
        return {name: taken[name] if name in taken else self._loaded[name].gather(rows) for name in names}

    def _read_rows(self, rows: Rows, names: Sequence[str]) -> dict[str, pl.Series]:
        spans = {image: self.images[image] for image in self.column(IMAGE).gather(rows).unique()}
        if sum(span.stop - span.start for span in spans.values()) >= len(self) * _WORTH_KEEPING:
            self.load(names)
            return {name: self._loaded[name].gather(rows) for name in names}
        assert self._table
        places = [np.flatnonzero((rows >= span.start) & (rows < span.stop)) for span in spans.values()]
        pieces = zip(self._table.pieces(list(spans), names), spans.values(), places, strict=True)
        by_image = pl.concat(piece[rows[own] - span.start] for piece, span, own in pieces)
        return {column.name: column for column in by_image[np.argsort(np.concatenate(places))]}

    def addresses(self, rows: Rows) -> list[CellAddress]:
        placed = [columns.X, columns.Y] if columns.X in self.schema else []
        self.load([IMAGE, LABEL, *placed])
        table = pl.DataFrame(self.take(rows, [IMAGE, LABEL, *placed])).fill_nan(None)
        return [
            CellAddress(image=row[IMAGE], label=row[LABEL], x=row.get(columns.X), y=row.get(columns.Y))
            for row in table.iter_rows(named=True)
        ]

    def positions(self) -> tuple[Floats, Floats] | None:
        return (self.values(columns.X), self.values(columns.Y)) if columns.X in self.schema else None

    def rows_of(self, image: str) -> slice:
        return self.images[image if image in self.images else find_name(image, list(self.images), kind="image")]

    def find(self, image: str, labels: ArrayLike) -> Rows:
        """The rows of an image's cells, and -1 for a label that it does not have."""
        rows, wanted = self.rows_of(image), np.asarray(labels, np.int64)
        own = self.labels[rows]
        if not len(own):
            return np.full(wanted.shape, -1)
        places = np.searchsorted(own, wanted.astype(np.uint32)).clip(max=len(own) - 1)
        return np.where(own[places] == wanted, places + rows.start, -1)

    def outlines(self, image: str) -> str:
        """A name for the masks that an image's labels refer to. It changes with a new segmentation."""
        contents, done = self.records[image].contents, self._current.get(image, {})
        given = [contents[role] for role in reversed(COMPARTMENTS) if role in contents]
        return given[0] if given else done[steps.SEGMENT].step.fingerprint if steps.SEGMENT in done else ""

    def has_outlines(self, image: str, outlines: str | None) -> bool:
        """Whether labels that referred to `outlines` still mean the same cells.

        Those of a table alone hold when its mask arrives, and None stands for today's.
        """
        return image in self.records and outlines in (None, "", self.outlines(image))
