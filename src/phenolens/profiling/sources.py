"""Cells that need not fit in memory: tables in parts, which are read a few columns or a few rows at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import PLATE
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.formats.tables.reading import read_table
from phenolens.formats.tables.spool import Spool, Spooled
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.roles import Roles, column_roles, is_identifier
from phenolens.profiling.table import (
    Frame,
    Profiles,
    ProfilesLike,
    columns_of,
    matrix_of,
    metadata_of,
    numeric_columns,
)

Reader = Callable[[Sequence[str]], Frame]
Piece: TypeAlias = "ProfilesLike | pl.LazyFrame | PathLike"
CellsLike: TypeAlias = "CellSource | Piece | Iterable[Piece]"

BLOCK_VALUES = 1 << 23
"""How many values are read at once: 64 MB, of which a few copies are alive."""
_MOST_OPEN = 16


@dataclass(frozen=True)
class Part:
    """One table of cells."""

    roles: Roles
    open: Callable[[], Reader]
    """Gives a function that reads some columns of all rows."""
    row_batches: Callable[[], Iterator[Frame]] | None = None
    """For a table that may be too large to read whole."""
    in_memory: bool = False

    def metadata(self, table: "Frame | None" = None) -> pl.DataFrame:
        wanted = list(self.roles.metadata) or self.roles.features[:1]
        return metadata_of(self.open()(wanted) if table is None else table, self.roles.metadata)


@dataclass(frozen=True)
class CellSource:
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

    def batches(self) -> Iterator[Profiles]:
        """All cells with all features, some rows at a time."""
        features = self.features
        for part in self.parts:
            own = part.roles.features
            for table in part.row_batches() if part.row_batches else [part.open()([*part.roles.metadata, *own])]:
                if len(table):
                    yield Profiles(part.metadata(table), matrix_of(table, own), tuple(own)).with_features(features)

    def sample(self, seed: int, *, least_per_plate: int = 5000) -> tuple[Profiles, int]:
        """Cells drawn evenly from each plate, or all if they fit in a few blocks; and how many there are in all."""
        counts = pl.concat(_plates(part.metadata()).value_counts() for part in self.parts).group_by(PLATE).sum()
        each = max(least_per_plate, 4 * BLOCK_VALUES // len(self.features) // counts.height)
        shares = {plate: each / count for plate, count in counts.iter_rows()}
        features, drawn = self.features, []
        for part in self.parts:
            if not (metadata := part.metadata()).height:
                continue
            columns = partial(joined_columns, [part], heights=[metadata.height])
            # The lot is cast from a cell's own values, so it does not depend on the order of rows or files.
            lots = pl.DataFrame(list(columns(features[:: 1 + len(features) // 8])), orient="col").hash_rows(seed)
            limits = _plates(metadata).replace_strict(shares, return_dtype=pl.Float64)
            rows = np.flatnonzero(lots / 2.0**64 <= limits)
            values = np.array([column[rows] for column in columns(features)], np.float64)
            drawn.append(Profiles(metadata[rows], np.where(np.isinf(values), np.nan, values).T, tuple(features)))
        return Profiles.concatenate(drawn), int(counts["count"].sum())

    def _roles(self) -> list[Roles]:
        """Thousands of parts mostly share one."""
        return list({id(part.roles): part.roles for part in self.parts}.values())


def joined_columns(
    parts: Sequence[Part], features: Sequence[str], heights: Sequence[int], absent: float = np.nan
) -> Iterator[NDArray[Any]]:
    """Each feature of these parts, joined end to end. They are read in blocks that fit in memory."""
    width = max(1, BLOCK_VALUES // sum(heights))
    blocks = [features[start : start + width] for start in range(0, len(features), width)]
    spool = Spool() if len(blocks) > 1 and len(parts) > _MOST_OPEN else None
    every = (_columns(part, blocks, height, spool, absent) for part, height in zip(parts, heights, strict=True))
    for pieces in zip(*every, strict=True):
        yield pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _columns(
    part: Part, blocks: Sequence[Sequence[str]], height: int, spool: Spool | None, absent: float
) -> Iterator[NDArray[Any]]:
    held = set(part.roles.features)
    wanted = [[name for name in names if name in held] for names in blocks]
    if spool is None or part.in_memory or height * len(held) > BLOCK_VALUES:
        tables = map(part.open(), filter(None, wanted))
    else:
        tables = map(Spooled.load, _set_aside(part, wanted, spool))
    for names, own in zip(blocks, wanted, strict=True):
        columns = iter(columns_of(next(tables), own) if own else ())
        yield from (next(columns) if name in held else np.full(height, absent) for name in names)
        del columns


def _set_aside(part: Part, blocks: Sequence[Sequence[str]], spool: Spool) -> list[Spooled]:
    """Opening hundreds of small files for every block would take far longer than copying them once."""
    table = part.open()(part.roles.features)
    return [spool.put(pl.DataFrame(dict(zip(own, columns_of(table, own), strict=True)))) for own in blocks if own]


def _part(piece: Piece, sort: Callable[[Any], Roles], spool: Callable[[], Spool], *, hold: bool) -> Part:
    if isinstance(piece, str | os.PathLike):
        if Path(piece).suffix.lower() in (".parquet", ".pq") and Path(piece).is_file():
            return _parquet_part(Path(piece), sort)
        piece, hold = read_table(piece, text_columns=is_identifier), False
    if isinstance(piece, pl.LazyFrame):
        return _lazy_part(piece, sort(_numeric(piece.collect_schema())))
    if isinstance(piece, Profiles):
        table: Frame = piece.to_frame()
        roles = Roles(list(piece.features), {name: name for name in piece.metadata.columns}, {})
    else:
        table, roles = piece, sort(tuple(numeric_columns(piece).items()))
    if hold:
        return Part(roles, lambda: lambda _: table, in_memory=True)
    waiting = spool().put(table if isinstance(table, pl.DataFrame) else read_table(table, text_columns=()))
    return Part(roles, lambda: lambda _: waiting.load())


def _lazy_part(lazy: pl.LazyFrame, roles: Roles) -> Part:
    def read(names: Sequence[str]) -> pl.DataFrame:
        return lazy.select(pl.selectors.by_name(names)).collect()

    return Part(roles, lambda: read, lambda: iter(lazy.collect_batches(chunk_size=_batch_rows(roles))))


def _parquet_part(path: Path, sort: Callable[[Any], Roles]) -> Part:
    """Through Arrow, which parses a wide file's long footer once for all blocks."""
    import pyarrow.parquet as pq

    def opened() -> Reader:
        file = pq.ParquetFile(path, pre_buffer=False)
        return lambda names: pl.DataFrame(file.read(names))

    def batches() -> Iterator[Frame]:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14) as file:
            yield from map(pl.DataFrame, file.iter_batches(_batch_rows(roles), use_threads=False))

    try:
        roles = sort(_numeric(pl.DataFrame(pq.read_schema(path).empty_table()).schema))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a readable Parquet file. Copy or save it again.") from error
    return Part(roles, opened, batches)


def _numeric(schema: pl.Schema) -> tuple[tuple[str, bool], ...]:
    return tuple((name, kind.is_numeric() or kind == pl.Null) for name, kind in schema.items())


def _batch_rows(roles: Roles) -> int:
    return max(1, BLOCK_VALUES // 2 // max(1, len(roles.features)))


def _plates(metadata: pl.DataFrame) -> pl.Series:
    return metadata.get_column(PLATE, default=pl.repeat("", metadata.height, eager=True)).fill_null("").alias(PLATE)
