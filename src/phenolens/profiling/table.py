"""The one container of profiling: what describes each row, and its features as a matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import PREFIX, WELL, bare, find_name
from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.formats.tables.reading import as_text, read_table
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.roles import ID_COLUMNS, column_roles
from phenolens.wells import parse_well

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"
ProfilesLike: TypeAlias = "Profiles | pl.DataFrame | pd.DataFrame"

CELL_COUNT = "Metadata_Object_Count"
"""How many cells a profile summarises, under pycytominer's name."""
_TILE = 256


@dataclass(frozen=True)
class Profiles(Described):
    """Cells, wells or treatments, one in each row.

    >>> wells = Profiles.of(pl.DataFrame({"plate": [7], "well": ["a1"], "Mito_y": [None], "Area": [3]}))
    >>> wells.metadata.row(0), wells.features, wells.values
    (('7', 'A01'), ('Mito_y', 'Area'), array([[nan,  3.]]))
    """

    metadata: pl.DataFrame
    """The `Metadata_` columns. Plate, well, site, time and image are text."""
    values: Floats
    """(rows, features), never changed in place. Missing is NaN. Steps are fastest on column-major order."""
    features: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: ProfilesLike,
        *,
        features: Sequence[str] | None = None,
        metadata: Collection[str] = (),
        ledger: Ledger | None = None,
    ) -> "Profiles":
        """From a polars or pandas table. Infinite values become missing.

        Text, ids and cell counts become metadata, as do the columns named in `metadata`. Positions and references to
        other objects are left out, and listed in `ledger`. All other numbers are features, unless `features` says.
        """
        if isinstance(table, Profiles):
            return table if features is None else table.with_features(features)
        roles = column_roles(numeric_columns(table), features, metadata)
        if not roles.features or not len(table):
            lacking = "column of numbers that is a feature" if len(table) else "rows"
            raise InputError(f"The table has no {lacking}. Give a table of measured cells or wells.")
        if ledger is not None:
            for name, reason in roles.left_out.items():
                ledger.features("read", [name], reason)
        return cls(metadata_of(table, roles.metadata), matrix_of(table, roles.features), tuple(roles.features))

    @classmethod
    def concatenate(cls, tables: Sequence["Profiles"]) -> "Profiles":
        """One below another, with the columns of all. What a table lacks is missing."""
        features = tuple(dict.fromkeys(name for own in dict.fromkeys(each.features for each in tables) for name in own))
        values = np.concatenate([each.with_features(features).values.T for each in tables], axis=1).T
        return cls(pl.concat([each.metadata for each in tables], how="diagonal_relaxed"), values, features)

    def to_frame(self) -> pl.DataFrame:
        """Metadata, then features. Missing values are null."""
        # Slices of one long column are the quickest to make. The result must not share a pandas table's memory.
        flat = pl.Series(np.require(self.values.T, np.float64, ["C", "W"]).ravel(), nan_to_null=True)
        columns = (flat.slice(place * len(self), len(self)).alias(name) for place, name in enumerate(self.features))
        return pl.DataFrame([*self.metadata, *columns])

    def facts(self) -> dict[str, str]:
        return {
            "Rows": f"{len(self):,}",
            "Features": f"{len(self.features):,}: {listing(self.features, 4)}",
            "Metadata": listing(map(bare, self.metadata.columns), 12) or "none",
            "Missing": counted(int(np.isnan(self.values).sum()), "value"),
        }

    def __len__(self) -> int:
        return len(self.values)

    def column(self, typed: str) -> pl.Series:
        """A column of the metadata. The prefix and letter case do not matter."""
        return self.metadata[find_name(typed, self.metadata.columns)]

    def take(self, rows: Mask | Indices) -> "Profiles":
        """These rows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Profiles(self.metadata[rows], self.values.T.take(rows, axis=1).T, self.features)

    def keep(self, features: Mask) -> "Profiles":
        """The features that this mask marks."""
        if features.all():
            return self
        return Profiles(self.metadata, self.values.T[features].T, tuple(compress(self.features, features)))

    def with_values(self, values: Floats, features: Sequence[str] | None = None) -> "Profiles":
        return Profiles(self.metadata, values, self.features if features is None else tuple(features))

    def with_metadata(self, *columns: pl.Series) -> "Profiles":
        return replace(self, metadata=self.metadata.with_columns(columns))

    def with_features(self, names: Sequence[str]) -> "Profiles":
        """These features in this order. One that the table lacks is missing throughout."""
        if tuple(names) == self.features:
            return self
        places = {name: place for place, name in enumerate(self.features)}
        found = np.array([places.get(name, -1) for name in names], np.intp)
        columns = self.values.T[found]
        columns[found < 0] = np.nan
        return self.with_values(columns.T, names)

    def groups(self, by: Sequence[str]) -> tuple[pl.DataFrame, Indices]:
        """The distinct values of these metadata columns, sorted, and the place of each row among them."""
        return group_codes(self.metadata, by)


def feature_names(table: pl.DataFrame) -> list[str]:
    """Of a table that Phenolens made, in which every other column has the prefix of metadata."""
    return [name for name in table.columns if not name.startswith(PREFIX)]


def as_profiles(table: pl.DataFrame) -> Profiles:
    """Of a table that Phenolens made. Unlike `Profiles.of`, it reads nothing into a feature's name."""
    features = feature_names(table)
    return Profiles(table.select(pl.selectors.starts_with(PREFIX)), matrix_of(table, features), tuple(features))


def group_codes(metadata: pl.DataFrame, by: Sequence[str]) -> tuple[pl.DataFrame, Indices]:
    """As `Profiles.groups`. A blank is a value like any other, and with no columns all rows are one group."""
    if not by:
        return pl.DataFrame(height=1), np.zeros(metadata.height, np.intp)
    own = metadata.select(list(dict.fromkeys(find_name(name, metadata.columns) for name in by)))
    keys = own.unique().sort(own.columns, nulls_last=True)
    codes = own.join(keys.with_row_index("\0"), own.columns, nulls_equal=True, maintain_order="left")["\0"]
    return keys, codes.to_numpy().astype(np.intp)


def group_rows(codes: Indices) -> list[Indices]:
    """The rows of each group, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def group_sums(values: NDArray[Any], codes: Indices, groups: int | None = None) -> Floats:
    """The (groups, columns) sums of (rows, columns)."""
    from scipy.sparse import csc_array

    shape = codes.max() + 1 if groups is None else groups, len(codes)
    return np.asarray(csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape) @ values)


def group_names(keys: pl.DataFrame) -> list[str]:
    """Groups as messages name them."""
    if not keys.width:
        return ["the table"]
    return [" ".join(f"{bare(name)} {value}" for name, value in row.items()) for row in keys.iter_rows(named=True)]


def numeric_columns(table: Frame) -> dict[str, bool]:
    """Whether each column holds numbers. One that holds nothing at all does."""
    if isinstance(table, pl.DataFrame):
        return {
            column.name: column.dtype.is_numeric() or 0 < len(column) == column.null_count()
            for column in table.iter_columns()
        }
    if not hasattr(table, "dtypes"):
        raise InputError(f"A step takes a polars or pandas table, not a {type(table).__name__}. See `read_table`.")
    if repeated := list(table.columns[table.columns.duplicated()]):
        raise InputError(f"The table has several columns named {listing(repeated)}. Rename them.")
    index = {str(name): False for name in table.index.names if name is not None}
    return index | {str(name): dtype.kind in "fiu" for name, dtype in table.dtypes.items()}


def metadata_of(table: Frame, renamed: dict[str, str]) -> pl.DataFrame:
    """These columns under their new names, with identifiers as text and wells as `A01`."""
    if not isinstance(table, pl.DataFrame):
        table = read_table(table.loc[:, table.columns.astype(str).isin(renamed)], text_columns=())
    if not renamed:
        return pl.DataFrame(height=len(table))
    metadata = table.select(table[old].alias(new) for old, new in renamed.items())
    metadata = metadata.with_columns(as_text(metadata[name]) for name in ID_COLUMNS if name in metadata.columns)
    if WELL not in metadata.columns:
        return metadata
    spelled = {text: str(parse_well(text) or text) for text in metadata[WELL].drop_nulls().unique()}
    return metadata.with_columns(pl.col(WELL).replace(spelled))


def matrix_of(table: Frame, names: Sequence[str]) -> Floats:
    """These columns as a column-major matrix. It is read-only where it shares the table's memory."""
    columns = columns_of(table, names)
    matrix = np.asarray(columns, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        suspect = not np.isfinite(matrix.sum())
    if suspect and (infinite := np.isinf(matrix)).any():
        matrix = np.where(infinite, np.nan, matrix)
    return matrix.T


def columns_of(table: Frame, names: Sequence[str]) -> "Sequence[NDArray[Any]] | Floats":
    """These columns of numbers, each contiguous, and without a copy where it can be helped."""
    if isinstance(table, pl.DataFrame):
        own = (table.get_column(name) for name in names)
        return [(column if column.dtype.is_float() else column.cast(pl.Float64)).to_numpy() for column in own]
    places = table.columns.astype(str).get_indexer(names)
    adjacent = len(places) and (np.diff(places) == 1).all()
    chosen = table.iloc[:, slice(places[0], places[-1] + 1) if adjacent else places]
    plain = all(isinstance(kind, np.dtype) for kind in set(chosen.dtypes))
    matrix: Floats = chosen.to_numpy(np.float64).T if plain else chosen.to_numpy(np.float64, na_value=np.nan).T
    if matrix.flags.c_contiguous:
        matrix.flags.writeable = False
        return matrix
    # A table that was made from a row-major array. Turned in tiles, each cache line is fetched once.
    columns = np.empty(matrix.shape)
    for start in range(0, len(table), _TILE):
        columns[:, start : start + _TILE] = matrix[:, start : start + _TILE]
    return columns
