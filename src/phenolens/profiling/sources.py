"""Cells that need not fit in memory: tables in parts, which are read a few columns or a few rows at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import PLATE
from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables.reading import read_table
from phenolens.formats.tables.spool import Spool, Spooled
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.parts import InLazyFrame, InMemory, InParquet, InSpool, Part
from phenolens.profiling.roles import Roles, column_roles, is_identifier
from phenolens.profiling.table import (
    Floats,
    Frame,
    Profiles,
    ProfilesLike,
    columns_of,
    matrix_of,
    numeric_columns,
)
from phenolens.study.image_table import MANY_VALUES
from phenolens.tasks.runner import Runner

Piece: TypeAlias = "ProfilesLike | pl.LazyFrame | PathLike"
CellsLike: TypeAlias = "CellSource | Piece | Iterable[Piece]"

BLOCK_VALUES = 1 << 23
"""How many values are read at once: 64 MB, of which a few copies are alive."""
_MOST_OPEN = 16


@dataclass(frozen=True)
class CellSource(Described):
    """Rows may lie in any order, and a well's cells in several parts."""

    parts: Sequence[Part]
    absent: float = np.nan
    """What a feature is in a part that lacks it."""

    @classmethod
    def of(cls, cells: CellsLike, *, ledger: Ledger | None = None, **roles: Any) -> "CellSource":
        """From data frames, lazy frames and files, or one of them. `features` and `metadata` are as in `Profiles.of`.

        Parquet files are read in place. Other files, and the tables of an iterator, wait in a temporary file.
        """
        if isinstance(cells, CellSource):
            return cells
        single = isinstance(cells, str | os.PathLike | Profiles | pl.LazyFrame) or hasattr(cells, "columns")
        pieces: Any = [cells] if single else cells
        spool, sort = cache(Spool), cache(lambda numeric: column_roles(dict(numeric), **roles))
        parts = [_part(piece, sort, spool, hold=isinstance(pieces, Sequence)) for piece in pieces]
        if not any(part.roles.features for part in parts):
            raise InputError("There is no table with features. Give tables of measured cells.")
        source = cls(parts)
        for name, reason in {k: v for own in source._roles() for k, v in own.left_out.items()}.items():
            (ledger or Ledger()).features("read", [name], reason)
        return source

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for roles in self._roles() for name in roles.features))

    def facts(self) -> dict[str, str]:
        return {
            "Cells": f"in {counted(len(self.parts), 'table')}, which are read when a step needs them",
            "Features": f"{len(self.features):,}: {listing(self.features, 4)}",
        }

    def runner_for(self, runner: Runner | None) -> AbstractContextManager[Runner]:
        """Where tasks on these parts can run: on this process's threads, unless every part lies in a file."""
        runner = runner or Runner()
        folders = {part.storage.folder for part in self.parts}
        if None in folders:
            return nullcontext(runner.local)
        for folder in filter(None, folders):
            runner.require_shared(folder)
        values = sum((part.storage.most_rows or 0) * len(part.roles.features) for part in self.parts)
        return runner.with_processes(worthwhile=values >= MANY_VALUES)

    def batches(self) -> Iterator[Profiles]:
        """All cells with all features, some rows at a time."""
        features = self.features
        for part in self.parts:
            own = part.roles.features
            rows = max(1, BLOCK_VALUES // 2 // max(1, len(own)))
            for table in part.storage.batches([*part.roles.metadata, *own], rows):
                if len(table):
                    yield Profiles(part.metadata(table), matrix_of(table, own), tuple(own)).with_features(features)

    def sample(self, seed: int, *, least_per_plate: int = 5000, runner: Runner | None = None) -> tuple[Profiles, int]:
        """Cells drawn evenly from each plate, or all if they fit in a few blocks; and how many there are in all."""
        features, count = self.features, len(self.parts)
        with self.runner_for(runner) as spread:
            counts = pl.concat(spread.map_in_batches(_plate_counts, self.parts, count, "Counting cells"))
            counts = counts.group_by(PLATE).sum()
            each = max(least_per_plate, 4 * BLOCK_VALUES // len(features) // counts.height)
            draw = partial(_drawn, features, {plate: each / cells for plate, cells in counts.iter_rows()}, seed)
            drawn = [own for own in spread.map_in_batches(draw, self.parts, count, "Sampling cells") if own is not None]
        return Profiles.concatenate(drawn), int(counts["count"].sum())

    def _roles(self) -> list[Roles]:
        """Thousands of parts mostly share one."""
        return list({id(part.roles): part.roles for part in self.parts}.values())


class JoinedParts:
    """Some features of some parts, end to end. Files that fit in memory together are opened only once."""

    def __init__(self, parts: Sequence[Part], features: Sequence[str], absent: float = np.nan) -> None:
        self._parts, self._features, self._absent = parts, features, absent
        self._matrix = None
        if _are_small_files(parts, len(features)):
            metadata, matrices = zip(*map(self._whole, parts), strict=True)
            self._matrix = np.concatenate(matrices, axis=1)
        else:
            metadata = tuple(part.metadata() for part in parts)
        self._heights = [own.height for own in metadata]
        self.metadata = pl.concat(metadata, how="diagonal_relaxed")

    def columns(self, step: int = 1) -> Iterator[NDArray[Any]]:
        """Each feature, or every so many. They are read in blocks that fit in memory."""
        if self._matrix is not None:
            yield from self._matrix[::step]
            return
        features, width = self._features[::step], max(1, BLOCK_VALUES // self.metadata.height)
        blocks = [features[start : start + width] for start in range(0, len(features), width)]
        spool = Spool() if len(blocks) > 1 and len(self._parts) > _MOST_OPEN else None
        sized = zip(self._parts, self._heights, strict=True)
        for pieces in zip(*(_columns(part, blocks, rows, spool, self._absent) for part, rows in sized), strict=True):
            yield pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _whole(self, part: Part) -> tuple[pl.DataFrame, Floats]:
        """A part's metadata and its (features, rows)."""
        held = set(part.roles.features)
        own = [name for name in self._features if name in held]
        table, found = part.storage.whole(part.described_by, own)
        if len(own) == len(self._features):
            return part.metadata(table), found
        matrix = np.full((len(self._features), len(table)), self._absent, np.float64)
        matrix[[name in held for name in self._features]] = found
        return part.metadata(table), matrix


def _are_small_files(parts: Sequence[Part], width: int) -> bool:
    if any(isinstance(part.storage, InMemory) or part.storage.most_rows is None for part in parts):
        return False
    return width * sum(part.storage.most_rows or 0 for part in parts) <= 2 * BLOCK_VALUES


def _columns(
    part: Part, blocks: Sequence[Sequence[str]], height: int, spool: Spool | None, absent: float
) -> Iterator[NDArray[Any]]:
    held = set(part.roles.features)
    wanted = [[name for name in names if name in held] for names in blocks]
    if spool is None or isinstance(part.storage, InMemory) or height * len(held) > BLOCK_VALUES:
        tables = map(part.storage.open(), filter(None, wanted))
    else:
        tables = map(Spooled.load, _set_aside(part, wanted, spool))
    for names, own in zip(blocks, wanted, strict=True):
        columns = iter(columns_of(next(tables), own) if own else ())
        yield from (next(columns) if name in held else np.full(height, absent) for name in names)
        del columns


def _set_aside(part: Part, blocks: Sequence[Sequence[str]], spool: Spool) -> list[Spooled]:
    """Opening hundreds of small files for every block would take far longer than copying them once."""
    table = part.storage.read([name for own in blocks for name in own] or part.roles.features[:1])
    return [spool.put(pl.DataFrame(dict(zip(own, columns_of(table, own), strict=True)))) for own in blocks if own]


def _part(piece: Piece, sort: Callable[[Any], Roles], spool: Callable[[], Spool], *, hold: bool) -> Part:
    if isinstance(piece, str | os.PathLike):
        if Path(piece).suffix.lower() in (".parquet", ".pq") and Path(piece).is_file():
            storage, schema = InParquet.of(Path(piece))
            return Part(sort(_numeric(schema)), storage)
        piece, hold = read_table(piece, text_columns=is_identifier), False
    if isinstance(piece, pl.LazyFrame):
        return Part(sort(_numeric(piece.collect_schema())), InLazyFrame(piece))
    if isinstance(piece, Profiles):
        table: Frame = piece.to_frame()
        roles = Roles(list(piece.features), {name: name for name in piece.metadata.columns}, {})
    else:
        table, roles = piece, sort(tuple(numeric_columns(piece).items()))
    if hold:
        return Part(roles, InMemory(table))
    waiting = spool().put(table if isinstance(table, pl.DataFrame) else read_table(table, text_columns=()))
    return Part(roles, InSpool(waiting))


def _numeric(schema: pl.Schema) -> tuple[tuple[str, bool], ...]:
    return tuple((name, kind.is_numeric() or kind == pl.Null) for name, kind in schema.items())


def _plate_counts(part: Part) -> pl.DataFrame:
    return _plates(part.metadata()).value_counts()


def _drawn(features: Sequence[str], shares: Mapping[str, float], seed: int, part: Part) -> Profiles | None:
    """About its plate's share of a part's cells."""
    cells = JoinedParts([part], features)
    if not cells.metadata.height:
        return None
    # The lot is cast from a cell's own values, so it does not depend on the order of rows or files.
    lots = pl.DataFrame(list(cells.columns(1 + len(features) // 8)), orient="col").hash_rows(seed)
    rows = np.flatnonzero(lots / 2.0**64 <= _plates(cells.metadata).replace_strict(shares, return_dtype=pl.Float64))
    values = np.array([column[rows] for column in cells.columns()], np.float64)
    return Profiles(cells.metadata[rows], np.where(np.isinf(values), np.nan, values).T, tuple(features))


def _plates(metadata: pl.DataFrame) -> pl.Series:
    return metadata.get_column(PLATE, default=pl.repeat("", metadata.height, eager=True)).fill_null("").alias(PLATE)
