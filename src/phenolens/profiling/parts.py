"""One table of cells, and how it is read from where it lies: memory, a temporary file, or a Parquet file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.errors import InputError
from phenolens.formats.tables.spool import Spooled
from phenolens.profiling.roles import Roles
from phenolens.profiling.table import Floats, Frame, columns_of, metadata_of

Reader = Callable[[Sequence[str]], Frame]
"""Gives at least these columns, of all rows."""


def feature_rows(table: Frame, features: Sequence[str]) -> Floats:
    """(features, rows). For a wide table of floats that is one call, during which other threads can run."""
    if isinstance(table, pl.DataFrame) and {*map(type, (own := table[list(features)]).dtypes)} == {pl.Float64}:
        return own.to_numpy().T
    return np.asarray(columns_of(table, features), np.float64).reshape(len(features), len(table))


class Storage(ABC):
    """Where a table lies."""

    @property
    def folder(self) -> Path | None:
        """The folder that another machine must see to read it; None if only this process can."""
        return None

    @property
    @abstractmethod
    def most_rows(self) -> int | None:
        """None if that is not known without reading it."""

    @abstractmethod
    def open(self) -> Reader: ...

    def read(self, names: Sequence[str]) -> Frame:
        """At least these columns, where no others are to follow."""
        return self.open()(names)

    def whole(self, metadata: Sequence[str], features: Sequence[str]) -> tuple[Frame, Floats]:
        """A table that has the `metadata`, and the (features, rows), from one reading."""
        table = self.read(list(dict.fromkeys([*metadata, *features])))
        return table, feature_rows(table, features)

    def batches(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        """These columns, about this many rows at a time if the table may be too large to read whole."""
        yield self.read(names)


@dataclass(frozen=True)
class InMemory(Storage):
    table: Frame

    @property
    def most_rows(self) -> int:
        return len(self.table)

    def open(self) -> Reader:
        return lambda _: self.table


@dataclass(frozen=True)
class InSpool(Storage):
    table: Spooled

    @property
    def most_rows(self) -> int:
        return self.table.height

    def open(self) -> Reader:
        return lambda _: self.table.load()


@dataclass(frozen=True)
class InLazyFrame(Storage):
    table: pl.LazyFrame

    @property
    def most_rows(self) -> None:
        return None

    def open(self) -> Reader:
        return lambda names: self.table.select(pl.selectors.by_name(names)).collect()

    def batches(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        yield from self.table.collect_batches(chunk_size=rows)


@dataclass(frozen=True)
class InParquet(Storage):
    """Blocks are read through Arrow, which parses a wide file's long footer once. For one reading, polars is faster."""

    path: Path
    rows: int

    @classmethod
    def of(cls, path: Path) -> tuple["InParquet", pl.Schema]:
        with _readable(path):
            scan = _scan(path)
            return cls(path.absolute(), scan.select(pl.len()).collect().item()), scan.collect_schema()

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def most_rows(self) -> int:
        return self.rows

    def open(self) -> Reader:
        import pyarrow.parquet as pq

        file = pq.ParquetFile(self.path, pre_buffer=False)

        def read(names: Sequence[str]) -> Frame:
            with _readable(self.path):
                return pl.DataFrame(file.read(names))

        return read

    def read(self, names: Sequence[str]) -> Frame:
        with _readable(self.path):
            return InLazyFrame(_scan(self.path)).read(names)

    def batches(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        import pyarrow.parquet as pq

        with _readable(self.path), pq.ParquetFile(self.path, pre_buffer=False, buffer_size=1 << 14) as file:
            yield from map(pl.DataFrame, file.iter_batches(rows, columns=names, use_threads=False))


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    """Damage inside a file shows only when that part is read."""
    try:
        yield
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is not a readable Parquet file. Copy or save it again.") from error


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


@dataclass(frozen=True, slots=True)
class Part:
    """One table of cells. If its storage has a `folder`, it is small and a task can carry it to another machine."""

    roles: Roles
    storage: Storage
    well: tuple[str, ...] | None = None
    """The plate, well and time of all its cells, where these are known without reading it."""
    completions: tuple[Callable[[pl.DataFrame], pl.DataFrame], ...] = ()

    @property
    def described_by(self) -> list[str]:
        """The columns of its metadata or, if it has none, one by which to count its rows."""
        return list(self.roles.metadata) or self.roles.features[:1]

    def completed(self, completion: Callable[[pl.DataFrame], pl.DataFrame]) -> "Part":
        """With a function that adds to its metadata whenever they are read. The function must pickle."""
        return replace(self, completions=(*self.completions, completion))

    def metadata(self, table: "Frame | None" = None) -> pl.DataFrame:
        """Of all its rows, or of a `table` that was read from it."""
        if table is None:
            table = self.storage.read(self.described_by)
        metadata = metadata_of(table, self.roles.metadata)
        for complete in self.completions:
            metadata = complete(metadata)
        return metadata
