"""A study's cells as columns in memory. A row is a cell, in the order of images and then of labels."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from phenolens import columns
from phenolens.columns import IMAGE, LABEL, PREFIX, bare, find_name
from phenolens.errors import InputError, listing
from phenolens.learning.leaks import leak_in_name
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.plots.projection_axes import Projected
from phenolens.study.cell_table import MANY_FILES, JoinedCells
from phenolens.study.image_table import ImageTable
from phenolens.study.index import Records
from phenolens.study.steps import MEASURE
from phenolens.study.study import Study
from phenolens.study.verdicts import EXCLUDE, EXCLUDED, WINSORISE
from phenolens.tasks.runner import Runner

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Attend = Callable[[str, Callable[[Runner], None]], None]

_MEAN_PREFIXES = ("", "Cells_Intensity_MeanIntensity_", "Nuclei_Intensity_MeanIntensity_")
_MOST_MARKERS = 80
_SHAPE = re.compile(
    r"area|size|perimeter|diameter|axis_?length|eccentricity|solidity|extent|orientation|circularity", re.IGNORECASE
)
_VALUES_PER_PASS = 4_000_000  # Reading takes about three times the memory of what is kept.
_MOST_CELLS_HELD, _VALUES_HELD = 8_000_000, 120_000_000
_BYTES_A_CACHE = 256 << 20
_WORTH_KEEPING = 0.25  # A column of which this share must be read is read whole, and kept.


class CellAddress(BaseModel):
    """Which cell, and where it lies in its image's pixels, if that is known."""

    image: str
    label: int
    x: float | None
    y: float | None


def at_once(_title: str, reading: Callable[[Runner], None]) -> None:
    reading(Runner())


class Cells:
    """Columns are read when they are first asked for, as measured: corrections are a snapshot's."""

    def __init__(self, study: Study, attend: Attend = at_once) -> None:
        self.study, self.index, self._attend = study, study.index(), attend
        self.records = Records(self.index)
        self._verdicts = study.verdicts()
        counts = self.index.counts["cells"].fill_null(0).to_numpy()
        self._starts: Rows = np.r_[0, counts.cumsum()]  # The first row of each image, and then the number of rows.
        self._columns_per_pass = 1 + _VALUES_PER_PASS // int(counts.max(initial=1))
        self._loaded: dict[str, pl.Series] = {}
        self._is_large_cohort = len(self) > _MOST_CELLS_HELD and len(counts) < MANY_FILES
        self._lock, self._gathering = threading.Lock(), threading.Lock()
        self._of_image = Memo(24)
        self.open_slides, self.lights = Memo(32), Memo(8)
        self.display_ranges, self.usual_diameters = Memo(256), Memo(16)
        self.recent_columns = Memo(self.as_many_as_fit(16, bytes_a_cell=8))
        """Sortings and rescaled features, which take as much memory as a column."""
        self.derived = Projected(study.folder, self.index.fingerprint)
        """Features that are not columns of the table: the axes of projections."""

    def __len__(self) -> int:
        return int(self._starts[-1])

    def as_many_as_fit(self, most: int, *, bytes_a_cell: int) -> int:
        """How many arrays over all cells a cache should keep: `most`, or fewer where there are millions."""
        return max(2, min(most, _BYTES_A_CACHE // (bytes_a_cell * len(self) or 1)))

    @cached_property
    def measured(self) -> set[str]:
        """The images that have a cell table."""
        return set(self.index.counts.drop_nulls("cells")[IMAGE].to_list())

    @cached_property
    def _table(self) -> JoinedCells | None:
        if self.index.counts["cells"].is_null().all():
            return None
        return JoinedCells(self.study.folder, self.index.samples, self.index.files, self._verdicts)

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
        excluding = self._verdicts.acting(EXCLUDE)
        if EXCLUDED in self.flags and (not excluding or any(verdict.finding.cells for verdict in excluding)):
            return ~self.column(EXCLUDED).to_numpy()
        passed = np.ones(len(self), np.bool_)
        for image in filter(self.records.__contains__, self._verdicts.fields(EXCLUDE)):
            passed[self.rows_of(image)] = False
        return passed

    @cached_property
    def winsorised(self) -> list[str]:
        """The features that a rule of quality control Winsorises on export. Here they are as measured."""
        verdicts = self._verdicts.acting(WINSORISE)
        return list(dict.fromkeys(name for verdict in verdicts for name in verdict.finding.fences))

    @cached_property
    def channel_features(self) -> dict[str, str]:
        """For each channel that was measured, the column of its mean."""
        channels = self.index.contents.channels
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
        return self.index.traits["has_crops"].any()

    @cached_property
    def in_microns(self) -> list[str]:
        """The images whose positions are not in pixels."""
        return self.index.traits.filter("in_microns")["name"].to_list()

    @cached_property
    def labels(self) -> NDArray[np.uint32]:
        return self.column(LABEL).to_numpy()

    @cached_property
    def images(self) -> dict[str, slice]:
        """The rows of each image of the study; none for one that has no cells."""
        spans = zip(self.records, pairwise(self._starts.tolist()), strict=True)
        return {name: _span(*ends) for name, ends in spans}

    def load(self, names: Sequence[str]) -> None:
        """Read several columns in one pass over the study's files, or in several if an image is a whole slide."""
        if self._is_large_cohort:
            return  # They would not fit together, and each is quickly read when its turn comes.
        missing = [name for name in dict.fromkeys(names) if name not in self._loaded]
        for start in range(0, len(missing), self._columns_per_pass):
            self._load(missing[start : start + self._columns_per_pass])

    def _load(self, names: Sequence[str]) -> pl.Series:
        """Returns the last of them, which another thread may let go of at any time."""
        missing = [name for name in names if name not in self._loaded]
        if self._table and not self._is_large_cohort and self._table.takes_long(missing):
            self._attend(f"Reading {listing(map(bare, missing), 2)}", partial(self._gather, missing))
        with self._lock:
            self._read(names, None)
            return self._loaded[names[-1]]

    def _gather(self, names: Sequence[str], runner: Runner) -> None:
        """One at a time, as each may bring the next one's columns. Those that are quick to read do not wait for it."""
        while not self._gathering.acquire(timeout=0.2):
            runner.stop_if_cancelled()
        try:
            self._read(names, runner)
        finally:
            self._gathering.release()

    def _read(self, names: Sequence[str], runner: Runner | None) -> None:
        if missing := [name for name in names if name not in self._loaded]:
            self._make_room()
            table = self._table.whole(missing, runner) if self._table else pl.DataFrame(schema=self.schema)
            for column in table[missing]:
                self._loaded[column.name] = _filled(column)

    def _make_room(self) -> None:
        """In a large cohort, let go of the columns that were read longest ago."""
        if self._is_large_cohort:
            for name in list(self._loaded)[: -max(1, _VALUES_HELD // len(self) - 1)]:
                del self._loaded[name]

    def column(self, name: str) -> pl.Series:
        name = name if name in self.schema else find_name(name, list(self.schema), where="the cell table")
        column = self._loaded.get(name)
        return self._load([name]) if column is None else column

    def of_image(self, image: str, name: str) -> pl.Series:
        """One image's part of a column. If that is a small part, no other image's file is read."""
        rows, table = self.rows_of(image), self._table
        if not table or rows.start == rows.stop:
            return pl.Series(name, [], self.schema[name])
        if name in self._loaded or rows.stop - rows.start >= len(self) * _WORTH_KEEPING:
            return self.column(name)[rows]
        return self._of_image.get((image, name), lambda: _filled(next(table.pieces([image], [name]))[name]))

    def cell(self, row: int, name: str) -> Any:
        """One element of a column, as `of_image` reads it."""
        image = self.images_of(np.array([row])).item()
        return self.of_image(image, name)[row - self.rows_of(image).start]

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

    def table_of(self, image: str, *, cleaned: bool = False) -> ImageTable:
        """One of the `measured` images, unread. If it is to be `cleaned`, all the user's rules must be in force."""
        assert self._table
        if cleaned:
            self.require_rules()
        return self._table.of_image(image)

    def require_rules(self) -> None:
        """Refuse to go on while one of the user's rules of quality control has not been applied."""
        if self._table:
            self._table.require_rules()

    def take(self, rows: Rows, names: Sequence[str]) -> dict[str, pl.Series]:
        """Some rows of some columns. Rows that lie in a few of many images cost only those images' files."""
        unread = [name for name in dict.fromkeys(names) if name not in self._loaded]
        if not len(rows):
            return {name: pl.Series(name, [], self.schema[name]) for name in names}
        taken = self._read_rows(rows, unread) if unread else {}
        return {name: taken[name] if name in taken else self.column(name).gather(rows) for name in names}

    def _read_rows(self, rows: Rows, names: Sequence[str]) -> dict[str, pl.Series]:
        spans = {image: self.rows_of(image) for image in self.images_of(rows).unique()}
        if sum(span.stop - span.start for span in spans.values()) >= len(self) * _WORTH_KEEPING:
            self.load(names)
            return {name: self.column(name).gather(rows) for name in names}
        assert self._table
        order = np.argsort(rows, kind="stable")
        ends = np.searchsorted(rows[order], [(span.start, span.stop) for span in spans.values()])
        places = [order[start:stop] for start, stop in ends]
        pieces = zip(self._table.pieces(list(spans), names), spans.values(), places, strict=True)
        by_image = pl.concat(piece[rows[own] - span.start] for piece, span, own in pieces)
        return {column.name: column for column in by_image[np.argsort(np.concatenate(places))]}

    def addresses(self, rows: Rows) -> list[CellAddress]:
        placed = [columns.X, columns.Y] if columns.X in self.schema else []
        table = pl.DataFrame({IMAGE: self.images_of(rows), **self.take(rows, [LABEL, *placed])}).fill_nan(None)
        return [
            CellAddress(image=row[IMAGE], label=row[LABEL], x=row.get(columns.X), y=row.get(columns.Y))
            for row in table.iter_rows(named=True)
        ]

    def by_image(self, rows: Rows) -> dict[str, Rows]:
        """Ascending rows, for each image that has some of them."""
        ends = np.searchsorted(rows, [(span.start, span.stop) for span in self.images.values()]).tolist()
        return {image: rows[start:stop] for image, (start, stop) in zip(self.images, ends, strict=True) if stop > start}

    def images_of(self, rows: Rows) -> pl.Series:
        """The name of each row's image."""
        return self.index.counts[IMAGE].gather(np.searchsorted(self._starts, rows, side="right") - 1)

    def positions(self, image: str | None = None) -> tuple[Floats, Floats] | None:
        """Of all cells, or of one image's."""
        if columns.X not in self.schema:
            return None
        if image is None:
            return self.values(columns.X), self.values(columns.Y)
        x, y = (self.of_image(image, name).cast(pl.Float64).to_numpy() for name in (columns.X, columns.Y))
        return x, y

    def has_image(self, typed: str) -> bool:
        """Whether `rows_of` knows the name. Edits may name an image that has since been removed."""
        try:
            self.rows_of(typed)
        except InputError:
            return False
        return True

    def rows_of(self, image: str) -> slice:
        name = image if image in self.records else find_name(image, list(self.records), kind="image")
        place = self.index.positions[name]
        return _span(*self._starts[place : place + 2].tolist())

    def find(self, image: str, labels: ArrayLike) -> Rows:
        """The rows of an image's cells, and -1 for a label that it does not have."""
        rows, wanted = self.rows_of(image), np.asarray(labels, np.int64)
        own = self.of_image(image, LABEL).to_numpy()
        if not len(own):
            return np.full(wanted.shape, -1)
        places = np.searchsorted(own, wanted.astype(np.uint32)).clip(max=len(own) - 1)
        return np.where(own[places] == wanted, places + rows.start, -1)

    def outlines(self, image: str) -> str:
        """A name for the masks that an image's labels refer to. It changes with a new segmentation."""
        return str(self._outlines[self.index.positions[image]])

    @cached_property
    def _outlines(self) -> pl.Series:
        return self.index.traits["outlines"]

    def has_all_of(self, image: str, outlines: str | None) -> bool:
        """Whether the image's table was measured on these very masks, and so has a row for each of their cells."""
        same = bool(outlines) and image in self.records and outlines == self.outlines(image)
        return same and self.index.files[MEASURE][self.index.positions[image]] is not None

    def has_outlines(self, image: str, outlines: str | None) -> bool:
        """Whether labels that referred to `outlines` still mean the same cells.

        Those of a table alone hold when its mask arrives, and None stands for today's.
        """
        return image in self.records and outlines in (None, "", self.outlines(image))


def _span(start: int, stop: int) -> slice:
    return slice(start, stop) if stop > start else slice(0, 0)


def _filled(column: pl.Series) -> pl.Series:
    return (column.fill_null(np.nan) if column.dtype.is_float() else column).rechunk()
