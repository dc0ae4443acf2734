"""A study's cell table, put together from each image's measurements, imported columns and sample data."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, PREFIX, X, Y, find_name
from phenolens.errors import InputError
from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint
from phenolens.study.gathered import PlateFiles, forget_all_but
from phenolens.study.image_table import ImageTable, Layout, StoredFile
from phenolens.study.records import ImageRecord
from phenolens.study.steps import IMPORT, MEASURE, Finished, Step, existing_output_of
from phenolens.study.verdicts import Verdicts
from phenolens.tasks.runner import Runner

MANY_FILES = 5000
"""From this many images on, reading a column of all cells is long work."""
_MANY_COLUMNS = 2_000_000  # Over all files, which is long work too: a plate of fields with the full features.
_MOST_VALUES_AT_ONCE = 1 << 23
_ROWS_A_GROUP = 1 << 14  # To read a run of rows costs the whole of each group that it touches.
_LAYOUTS = {MEASURE: "measured layout", IMPORT: "imported layout"}


def write_cells(step: Step, cells: pl.DataFrame) -> None:
    """Through Python's files, as polars would report a full disk as a fault in its computation."""
    with atomic_path(step.output) as temporary, temporary.open("wb") as file:
        if cells.height * cells.width <= _MOST_VALUES_AT_ONCE:
            encoded = io.BytesIO()
            cells.write_parquet(encoded, compression="lz4", statistics=False)
            file.write(encoded.getbuffer())
        else:  # polars would hold the table three times, where Arrow encodes a column at a time.
            import pyarrow.parquet as pq

            pq.write_table(
                cells.to_arrow(), file, _ROWS_A_GROUP, compression="lz4", use_dictionary=False, write_statistics=False
            )


def save_cells(step: Step, cells: pl.DataFrame) -> Finished:
    write_cells(step, cells)
    border = int(cells[BORDER].sum()) if BORDER in cells.columns else None
    return step.finish({"cells": cells.height, "border": border})


def load_cells(done: Finished, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(done.step.existing_output(), columns=columns, glob=False)


def cell_count(current: Mapping[str, Finished]) -> int | None:
    """How many cells an image has, given its current steps; None if it has no table yet."""
    done = current.get(MEASURE) or current.get(IMPORT)
    return int(done.result["cells"]) if done else None


def in_microns(current: Mapping[str, Finished]) -> bool:
    """Whether an image's positions are in microns, as they stay while a table that has them so has no image."""
    return MEASURE not in current and IMPORT in current and bool(current[IMPORT].step.settings.get("microns"))


def samples(records: Sequence[ImageRecord]) -> pl.DataFrame:
    rows = ({IMAGE: record.name, **record.place, **record.samples} for record in records)
    places = list(ImageRecord("").place)
    names = [IMAGE, *places, *chain.from_iterable(dict.fromkeys(tuple(record.samples) for record in records))]
    table = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String))
    return table.drop(name for name in places if table[name].is_null().all())


def cell_files(images: Iterable[str], current: Mapping[str, Mapping[str, Finished]]) -> pl.DataFrame:
    """A row for each image: its counts of `cells` and of those on the `border`, and what its table is made from.

    That is the fingerprint and the layout of its measuring and of its import. All are null where there is none.
    """

    known: dict[tuple[str, int, str], str] = {}

    def layout(step: Step) -> str:
        """Steps with the same settings write the same columns, so one file's schema stands for them all."""
        key = step.kind, id(step.settings), step.version  # A plate's steps share one object.
        return known.get(key) or known.setdefault(key, fingerprint(step.kind, step.settings, step.version))

    def row(name: str) -> tuple[object, ...]:
        own = [current.get(name, {}).get(kind) for kind in _LAYOUTS]
        counts = next((done.result for done in own if done), {})
        names, layouts = [done and done.step.fingerprint for done in own], [done and layout(done.step) for done in own]
        return name, counts.get("cells"), counts.get("border"), *names, *layouts

    schema = {IMAGE: pl.String, "cells": pl.Int64, "border": pl.Int64}
    parts = dict.fromkeys([*_LAYOUTS, *_LAYOUTS.values()], pl.String)
    return pl.DataFrame([*map(row, images)], schema | parts, orient="row")


class JoinedCells:
    """Measured and imported columns join on the label. Where both have a column, the measured one stands.

    `samples` and `files` are the tables of `samples` and `cell_files`.
    """

    def __init__(
        self, study: Path, samples: pl.DataFrame, files: pl.DataFrame, verdicts: Verdicts | None = None
    ) -> None:
        self._study, self._where, self._verdicts = study, str(study), verdicts or Verdicts()
        measured = files["cells"].is_not_null()
        self._samples, self._files = samples.filter(measured), files.filter(measured)
        if self._files.is_empty():
            raise InputError(f"{study} has no measured cells yet. Measure them with: phenolens run {study}")
        self._schemas: dict[str, pl.Schema] = {}
        for image in self._files.unique(list(_LAYOUTS.values()), maintain_order=True).iter_rows(named=True):
            for kind, layout in _LAYOUTS.items():
                if image[kind] and image[layout] not in self._schemas:
                    scan = pl.scan_parquet(existing_output_of(study, kind, image[kind]), glob=False)
                    self._schemas[image[layout]] = scan.collect_schema()
        self.schema = self._joint_schema()

    @property
    def features(self) -> list[str]:
        return [name for name, kind in self.schema.items() if kind.is_numeric() and not name.startswith(PREFIX)]

    def pieces(
        self, images: Sequence[str] | None, columns: Sequence[str] | None, *, cleaned: bool = False
    ) -> Iterator[pl.DataFrame]:
        """An image at a time. If `cleaned`, without the excluded cells, and Winsorised where a rule says so."""
        if cleaned:
            self.require_rules()
        names, measured = list(self.schema), list(self._rows) if images is None else []
        wanted = names if columns is None else [self._column(name) for name in columns]
        for name in images or ():
            known = name in self._rows
            measured.append(name if known else find_name(name, [*self._rows], kind="measured image", where=self._where))
        return (table.cleaned(wanted) if cleaned else table.read(wanted) for table in map(self.of_image, measured))

    def of_image(self, image: str) -> ImageTable:
        """The part of one measured image, unread."""
        row = self._rows[image]
        files = self._stored(self._files.row(row, named=True))
        return ImageTable(files, self._samples.row(row, named=True), self._verdicts.of_image(image), self.schema)

    def require_rules(self) -> None:
        """Refuse to pass cells off as cleaned while one of the user's rules has not been applied."""
        if self._verdicts.unapplied:
            raise InputError(f"{self._where} has a rule that is not in force. {self._verdicts.unapplied[0]}")

    def takes_long(self, names: Sequence[str]) -> bool:
        """Whether `whole` would have to open the files of a large study."""
        flags, described = self._verdicts.columns, self._samples.columns
        stored = [LABEL if name in flags else name for name in names if name not in described]
        if not (names and self._keeps_columns):
            return False
        return not self._plates or any(plate.lacking(stored) for plate in self._plates)

    def whole(self, names: Sequence[str], runner: Runner | None = None) -> pl.DataFrame:
        """Some columns of all cells. No file is read for an image's own data, and a plate's files in one scan."""

        def joined(read: Callable[[Any], pl.DataFrame], parts: Sequence[Any], title: str) -> pl.DataFrame:
            return pl.concat(runner.local.map(read, parts, title) if runner else map(read, parts))

        described, flags = [name for name in names if name in self._samples.columns], self._verdicts.columns
        if not self._plates or any(name in schema for name in described for schema in self._schemas.values()):
            return joined(lambda image: self.of_image(image).read(names), list(self._rows), "Images")
        columns = [self._flags(name, runner) for name in names if name in flags]
        if described:
            columns.extend(self._samples[described][np.repeat(np.arange(len(self._files)), self._files["cells"])])
        if stored := [name for name in names if name not in described and name not in flags]:
            if self._keeps_columns:
                forget_all_but(self._study, self._plates)
            columns.extend(joined(partial(self._of_plate, names=stored), self._plates, "Plates"))
        return pl.DataFrame(columns)[list(names)]

    def gather_leading(self, runner: Runner) -> None:
        """In a large study, gather the columns that plots start from, so that nobody waits for them later."""
        if self._keeps_columns:
            forget_all_but(self._study, self._plates)
            lacking = [plate for plate in self._plates if plate.lacking_leading()]
            list(runner.map(PlateFiles.keep_leading, lacking, "Gathering columns"))

    @property
    def _keeps_columns(self) -> bool:
        return len(self._files) >= MANY_FILES or len(self._files) * len(self.schema) >= _MANY_COLUMNS

    @cached_property
    def _plates(self) -> list[PlateFiles]:
        """None if some image has two files, which must be joined."""
        files = self._files
        if (files[MEASURE].is_not_null() & files[IMPORT].is_not_null()).any():
            return []
        files = files.select(
            "cells",
            kind=pl.when(pl.col(MEASURE).is_null()).then(pl.lit(IMPORT)).otherwise(pl.lit(MEASURE)),
            name=pl.coalesce(MEASURE, IMPORT),
            layout=pl.coalesce(_LAYOUTS.values()),
            plate=self._samples[PLATE] if PLATE in self._samples.columns else pl.lit(""),
        )
        runs = files.group_by(run=pl.struct("plate", "layout").rle_id(), maintain_order=True)
        plates = runs.agg(pl.first("kind"), "name", pl.first("layout"), pl.sum("cells")).drop("run")
        return [
            PlateFiles(self._study, kind, names, self._layouts[layout], cells)
            for kind, names, layout, cells in plates.iter_rows()
        ]

    def _of_plate(self, plate: PlateFiles, names: Sequence[str]) -> pl.DataFrame:
        read = plate.gathered if self._keeps_columns else plate.scan
        held = [name for name in names if name in plate.layout.places]
        found = {column.name: column for column in read(held)} if held else {}
        nothing = pl.Series().extend_constant(None, plate.cells)
        return pl.DataFrame({name: found.get(name, nothing).cast(self.schema[name]) for name in names})

    def _flags(self, column: str, runner: Runner | None) -> pl.Series:
        """A column of the verdicts. Only the images in which a rule found something are looked at."""
        counts, labels = self._files["cells"].to_numpy(), self.whole([LABEL], runner).to_series()
        ends, flags = counts.cumsum(), np.zeros(len(labels), np.bool_)
        for image in self._verdicts.images & self._rows.keys():
            end, count = int(ends[self._rows[image]]), int(counts[self._rows[image]])
            flags[end - count : end] = self._verdicts.of_image(image).flags(column, labels[end - count : end])
        return pl.Series(column, flags)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self._files[IMAGE].to_list())}

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        return {
            layout: Layout(
                {name: place for place, name in enumerate(own)},
                {name: self.schema[name] for name, kind in own.items() if kind != self.schema[name]},
            )
            for layout, own in self._schemas.items()
        }

    def _column(self, typed: str) -> str:
        return typed if typed in self.schema else find_name(typed, list(self.schema), where=self._where)

    def _stored(self, image: Mapping[str, Any]) -> list[StoredFile]:
        """The parts of an image's table, given its row of `cell_files`."""
        kinds = [kind for kind in _LAYOUTS if image[kind]]
        return [StoredFile(self._study, kind, image[kind], self._layouts[image[_LAYOUTS[kind]]]) for kind in kinds]

    def _joint_schema(self) -> dict[str, pl.DataType]:
        stored, *others = self._schemas.values()
        if others:
            empty = [pl.DataFrame(schema=schema) for schema in self._schemas.values()]
            stored = pl.concat(empty, how="diagonal_relaxed").schema
        described = dict.fromkeys(self._samples.columns, pl.String())
        flags = dict.fromkeys(self._verdicts.columns, pl.Boolean())
        kinds = dict(stored) | described | flags
        first = [name for name in (IMAGE, LABEL, X, Y) if name in kinds]
        order = [*first, *described, *(name for name in stored if name.startswith(PREFIX)), *flags, *stored]
        return {name: kinds[name] for name in order}
