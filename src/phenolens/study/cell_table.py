"""A study's cell table, put together from each image's measurements, imported columns and sample data."""

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from phenolens.columns import BORDER, IMAGE, LABEL, PREFIX, X, Y, find_name
from phenolens.errors import InputError
from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint
from phenolens.study.records import ImageRecord
from phenolens.study.steps import IMPORT, MEASURE, Finished, Step
from phenolens.study.verdicts import Verdicts

_MOST_VALUES_AT_ONCE = 1 << 23


def write_cells(step: Step, cells: pl.DataFrame) -> None:
    """Through Python's files, as polars would report a full disk as a fault in its computation."""
    with atomic_path(step.output) as temporary, temporary.open("wb") as file:
        if cells.height * cells.width <= _MOST_VALUES_AT_ONCE:
            encoded = io.BytesIO()
            cells.write_parquet(encoded, compression="lz4", statistics=False)
            file.write(encoded.getbuffer())
        else:  # polars would hold the table three times, where Arrow encodes a column at a time.
            import pyarrow.parquet as pq

            pq.write_table(cells.to_arrow(), file, compression="lz4", use_dictionary=False, write_statistics=False)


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
    rows = [{IMAGE: record.name, **record.place, **record.samples} for record in records]
    schema = {name: pl.String for row in rows for name in row}
    table = pl.DataFrame(rows, schema=schema or {IMAGE: pl.String})
    unused = [name for name in ImageRecord("").place if name in schema and table[name].is_null().all()]
    return table.drop(unused)


class JoinedCells:
    """Measured and imported columns join on the label. Where both have a column, the measured one stands."""

    def __init__(
        self,
        records: Sequence[ImageRecord],
        current: Mapping[str, Mapping[str, Finished]],
        verdicts: Verdicts | None = None,
        *,
        where: str,
    ) -> None:
        self._where, self._verdicts = where, verdicts or Verdicts()
        self._samples = {row[IMAGE]: row for row in samples(records).iter_rows(named=True)}
        self._parts = {
            name: parts
            for name in self._samples
            if (parts := [current[name][kind] for kind in (MEASURE, IMPORT) if kind in current.get(name, {})])
        }
        if not self._parts:
            raise InputError(f"{where} has no measured cells yet. Measure them with: phenolens run {where}")
        alike = {_layout(done): done for parts in self._parts.values() for done in parts}
        self._schemas = {layout: _stored_schema(done) for layout, done in alike.items()}
        self.schema = self._joint_schema()

    @property
    def features(self) -> list[str]:
        return [name for name, kind in self.schema.items() if kind.is_numeric() and not name.startswith(PREFIX)]

    def pieces(
        self, images: Sequence[str] | None, columns: Sequence[str] | None, *, cleaned: bool = False
    ) -> Iterator[pl.DataFrame]:
        """An image at a time. If `cleaned`, without the excluded cells, and Winsorised where a rule says so."""
        if cleaned and self._verdicts.unapplied:
            raise InputError(f"{self._where} has a rule that is not in force. {self._verdicts.unapplied[0]}")
        names, measured = list(self.schema), list(self._parts)
        wanted = names if columns is None else [find_name(name, names, where=self._where) for name in columns]
        if images is not None:
            find = partial(find_name, names=measured, kind="measured image", where=self._where)
            measured = [name if name in self._parts else find(name) for name in images]
        return (self._piece(image, wanted, cleaned) for image in measured)

    def block(self, image: str, columns: Sequence[str], rows: slice) -> pl.DataFrame:
        """Features of a run of an image's rows, without holding its other rows."""
        first, *others = (pl.scan_parquet(done.step.existing_output(), glob=False) for done in self._parts[image])
        cells = first[rows]
        for other in others:
            cells = cells.join(other, on=LABEL, how="left", maintain_order="left", suffix="\0")
        held = {name for done in self._parts[image] for name in self._schemas[_layout(done)]}
        return cells.select(LABEL, *(name if name in held else pl.lit(None).alias(name) for name in columns)).collect()

    def _piece(self, image: str, wanted: Sequence[str], cleaned: bool) -> pl.DataFrame:
        cells = None
        missing = set(wanted) - set(self._verdicts.columns)
        for done in self._parts[image]:
            held = [name for name in self._schemas[_layout(done)] if name in missing and name != LABEL]
            part = load_cells(done, [LABEL, *held])
            cells = part if cells is None else cells.join(part, on=LABEL, how="left", maintain_order="left")
            missing -= {LABEL, *held}
        assert cells is not None
        constants = dict.fromkeys(missing) | {
            name: value
            for name, value in self._samples[image].items()
            if name in missing or (value is not None and name in wanted)
        }
        cells = cells.with_columns(pl.lit(value, self.schema[name]).alias(name) for name, value in constants.items())
        if flagged := set(wanted) & set(self._verdicts.columns):
            cells = cells.with_columns(
                **{name: flag for name, flag in self._verdicts.flags(image).items() if name in flagged}
            )
        recast = {name: self.schema[name] for name, kind in cells.schema.items() if kind != self.schema[name]}
        cells = cells.cast(recast) if recast else cells  # type: ignore[arg-type]
        return (self._verdicts.cleaned(image, cells) if cleaned else cells)[list(wanted)]

    def _joint_schema(self) -> dict[str, pl.DataType]:
        stored, *others = self._schemas.values()
        if others:
            empty = [pl.DataFrame(schema=schema) for schema in self._schemas.values()]
            stored = pl.concat(empty, how="diagonal_relaxed").schema
        described = dict.fromkeys(next(iter(self._samples.values())), pl.String())
        flags = dict.fromkeys(self._verdicts.columns, pl.Boolean())
        kinds = dict(stored) | described | flags
        first = [name for name in (IMAGE, LABEL, X, Y) if name in kinds]
        order = [*first, *described, *(name for name in stored if name.startswith(PREFIX)), *flags, *stored]
        return {name: kinds[name] for name in order}


def _stored_schema(done: Finished) -> pl.Schema:
    return pl.scan_parquet(done.step.existing_output(), glob=False).collect_schema()


def _layout(done: Finished) -> str:
    """Steps with the same settings write the same columns, so one file's schema stands for them all."""
    return fingerprint(done.step.kind, done.step.settings, done.step.version)
