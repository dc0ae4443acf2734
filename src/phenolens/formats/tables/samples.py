"""Sample tables and plate maps, long or plate-shaped, as one row per image or well."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from phenolens import columns
from phenolens.errors import InputError, listing
from phenolens.formats.tables.grids import Grid, grids_in
from phenolens.formats.tables.keys import (
    ROW,
    SAMPLE_SPELLINGS,
    SPELLINGS,
    find_keys,
    key_columns,
    metadata_name,
    named,
    spelling,
)
from phenolens.formats.tables.numbers import with_points
from phenolens.formats.tables.reading import TableLike, as_text, open_typed
from phenolens.formats.tables.sheets import Sheet
from phenolens.formats.tables.table import Table, table_in
from phenolens.wells import parse_well

_KEYS = (columns.PLATE, columns.WELL, columns.SITE, columns.TIME, columns.IMAGE)
_KNOWN = {*SAMPLE_SPELLINGS, *(name for names in SPELLINGS.values() for name in names)}
_PLATE_NAME = re.compile(r"plate\W*_?[0-9]\w*|[a-z]{0,4}[0-9]{4,}\w*", re.IGNORECASE)
_UNNAMED = "Value"


class NoKeysError(InputError):
    """A table names no wells or images."""


def read_samples(source: TableLike, *, mark_conflicts: bool = False, folders: Collection[str] = ()) -> pl.DataFrame:
    """A sample table or plate map: its key columns (see `sample_keys`), then `Metadata_<name>` for the rest.

    Every column is String, as typed, and each key occurs once. Sheets that describe the same things
    about wells are plates, named after the sheet; other sheets and blocks add columns. A key that is listed twice with
    different values is refused. With `mark_conflicts`, such a well instead loses all its values, and
    `Metadata_MapConflict` says why. With no column for the sample, the one that names most `folders` of crops serves.

    >>> read_samples(pl.DataFrame({"Row": ["b"], "Column": [3], "dose": ["0,5"]})).to_dicts()
    [{'Metadata_Well': 'B03', 'Metadata_dose': '0.5'}]
    """
    parts = open_typed(source)
    by_sheet = {
        part.name if isinstance(part, Sheet) else "": _tables(part, folders, alone=len(parts) == 1) for part in parts
    }
    if not any(by_sheet.values()):
        raise _no_keys(parts[0].where, "")
    described = Counter(
        name for tables in by_sheet.values() for name in {name for table in tables for name in _values(table)}
    )
    if max(described.values(), default=0) > 1:
        by_sheet = {name: [_on_plate(table, name) for table in tables] for name, tables in by_sheet.items()}
    return _merged([table for tables in by_sheet.values() for table in tables], mark_conflicts)


def read_lookup(source: TableLike) -> Table:
    """A table about the values in its first column, such as compounds, with each column as `Metadata_<name>`."""
    part = open_typed(source)[0]
    table = table_in(part, is_text=lambda _: True, is_known=lambda _: False) if isinstance(part, Sheet) else part
    return _standard(replace(table, frame=pl.DataFrame([as_text(column) for column in table.frame])), {})


def sample_keys(frame: pl.DataFrame) -> list[str]:
    """The columns of a sample table that say which images a row describes."""
    return [key for key in _KEYS if key in frame.columns]


def without_unknown_keys(frame: pl.DataFrame, known: Collection[str]) -> pl.DataFrame:
    """A site or time that the data lack only describes its row, as `site` or `time`, if other keys tell rows apart.

    >>> plate_map = read_samples(pl.DataFrame({"well": ["A1", "A2"], "time": [24, 48]}))
    >>> without_unknown_keys(plate_map, known=[]).columns
    ['Metadata_Well', 'Metadata_time']
    """
    for key in (columns.SITE, columns.TIME):
        others, name = [each for each in sample_keys(frame) if each != key], metadata_name(columns.bare(key).lower())
        if key not in known and name not in frame.columns and others and frame.n_unique(others) == frame.height:
            frame = frame.rename({key: name}, strict=False)
    return frame


def listed_twice(conflict: str) -> InputError:
    """The refusal of a table for one of its conflicts."""
    return InputError(f"{conflict}. Keep one, or add a plate, site or time column.")


def _tables(part: Sheet | Table, folders: Collection[str], *, alone: bool) -> list[Table]:
    """What a sheet says, in standard columns; nothing for a sheet of notes."""
    if isinstance(part, Table):
        table = replace(part, frame=pl.DataFrame([as_text(column) for column in part.frame]))
        rows = [table.frame.columns, *([cell or "" for cell in row] for row in table.frame.iter_rows())]
    else:
        rows = part.rows()
    if grids := grids_in(rows, part.where):
        sheet_name = part.name if isinstance(part, Sheet) and not alone else ""
        return [_from_grid(grid, grids, part, sheet_name) for grid in grids]
    if isinstance(part, Sheet):
        table = table_in(part, is_text=lambda _: True, is_known=lambda name: spelling(name) in _KNOWN)
    if columns.IMAGE not in _find_sample_keys(table.frame) and (naming := _naming(table, folders)):
        keyed = _standard(table, {columns.IMAGE: naming})
        return [replace(keyed, frame=keyed.frame.insert_column(1, table.frame[naming].alias(metadata_name(naming))))]
    if keys := _find_sample_keys(table.frame):
        return [_standard(table, keys)]
    if alone or any(map(_holds_wells, table.frame)):
        raise _no_keys(table.where, f" Its columns are: {listing(table.frame.columns)}.")
    return []


def _naming(table: Table, folders: Collection[str]) -> str | None:
    """The column that names the most folders. Two that name as many, in other rows, are refused."""
    names = {name.casefold() for name in folders}
    counts = {each.name: len(names.intersection(each.cast(pl.String).str.to_lowercase())) for each in table.frame}
    best = [name for name, count in counts.items() if 0 < count == max(counts.values())]
    if any(not table.frame[name].equals(table.frame[best[0]], check_names=False) for name in best):
        raise InputError(f"{table.where}: each of {listing(best)} could name the crops' folders. Call one 'sample'.")
    return best[0] if best else None


def _holds_wells(column: pl.Series) -> bool:
    return column.count() > 1 and all(map(parse_well, column.drop_nulls()))


def _find_sample_keys(frame: pl.DataFrame) -> dict[str, str]:
    keys = find_keys([column.name for column in frame if frame.is_empty() or not column.is_null().all()])
    samples = named(frame.columns, SAMPLE_SPELLINGS)
    if samples and not keys.keys() & {columns.WELL, ROW, columns.IMAGE}:
        keys[columns.IMAGE] = samples[0]
    for key in (columns.SITE, columns.TIME):
        if key in keys and _only_describes(frame, keys[key], list(keys.values())):
            del keys[key]
    return keys


def _only_describes(frame: pl.DataFrame, name: str, keys: list[str]) -> bool:
    """A site such as "liver", or a time such as "24 h", is no key unless it is all that tells rows apart."""
    others = [key for key in keys if key != name]
    counts = frame[name].str.contains("^[0-9]+$").fill_null(False).all()
    return not others or (not counts and frame.n_unique(others) == frame.n_unique(keys))


def _standard(table: Table, keys: dict[str, str]) -> Table:
    names = [name for name in table.frame.columns if name not in keys.values()]
    values = _with_points(table, names)
    renamed = columns.unique_names([metadata_name(name) for name in names])
    frame = pl.DataFrame(
        [
            *key_columns(table, keys),
            *(values[old].alias(new) for old, new in zip(names, renamed, strict=True)),
        ]
    )
    counts = [key for key in (columns.SITE, columns.TIME) if key in keys]
    return replace(table, frame=frame.with_columns(pl.col(counts).str.replace("^0+([0-9]+)$", "$1")))


def _with_points(table: Table, names: list[str]) -> pl.DataFrame:
    """Columns without a comma stay exactly as typed."""
    return with_points(table, [name for name in names if table.frame[name].str.contains(",").any()])


def _from_grid(grid: Grid, grids: list[Grid], part: Sheet | Table, sheet_name: str) -> Table:
    """A block is named by its corner, its title or its sheet, whichever first is not a plate's name."""
    corner = "" if spelling(grid.corner) in ("row", "rows", "well", "column1", "unnamed0") else grid.corner
    labels = [label for label in (corner, grid.title, sheet_name) if label]
    plates = [label for label in labels if _PLATE_NAME.fullmatch(label)]
    if corner and grid.title and sum(other.corner == corner for other in grids) > 1:
        plates = [grid.title]
    name = next((label for label in labels if label not in plates), _UNNAMED)
    cells = [(str(well), value, line) for well, value, line in grid.cells]
    schema = {columns.WELL: pl.String, metadata_name(name): pl.String, "line": pl.UInt32}
    frame = pl.DataFrame(cells, schema=schema, orient="row")
    table = Table(frame.drop("line"), part.where, frame["line"], part.decimal_comma)
    table = replace(table, frame=_with_points(table, _values(table)))
    several = len(grids) > 1 or sheet_name
    return _on_plate(table, plates[0]) if plates and several else table


def _on_plate(table: Table, plate: str) -> Table:
    if columns.PLATE in table.frame.columns or columns.WELL not in table.frame.columns:
        return table
    return replace(table, frame=table.frame.with_columns(pl.lit(plate).alias(columns.PLATE)))


def _values(table: Table) -> list[str]:
    return [name for name in table.frame.columns if name not in _KEYS]


def _merged(tables: list[Table], mark_conflicts: bool) -> pl.DataFrame:
    keys = sample_keys(tables[0].frame)
    merged: dict[tuple[str, ...], dict[str, str | None]] = {}
    conflicts: dict[tuple[str, ...], str] = {}
    for table in tables:
        if sample_keys(table.frame) != keys:
            raise InputError(
                f"{table.where}: rows are identified by {listing(sample_keys(table.frame))}, but earlier "
                f"ones by {listing(keys)}. Give every sheet and block the same key columns."
            )
        for index, row in enumerate(table.frame.iter_rows(named=True)):
            key = tuple(row[name] for name in keys)
            known = merged.setdefault(key, {})
            for name, value in row.items():
                if known.setdefault(name, value) != value:
                    conflict = (
                        f"{table.at(index)}: {' '.join(key)} is listed twice, with '{known[name] or ''}' and "
                        f"'{value or ''}' for {columns.bare(name)}"
                    )
                    if not mark_conflicts or columns.WELL not in keys:
                        raise listed_twice(conflict)
                    conflicts.setdefault(key, conflict)
    if not merged:
        raise InputError(f"{tables[0].where} has a header but no rows. Add a row for each well or image.")
    for key, conflict in conflicts.items():
        merged[key] = {**dict(zip(keys, key, strict=True)), columns.MAP_CONFLICT: conflict}
    names = [*keys, *(name for table in tables for name in _values(table)), *[columns.MAP_CONFLICT] * bool(conflicts)]
    return pl.DataFrame(list(merged.values()), schema=dict.fromkeys(names, pl.String))


def _no_keys(where: str, found: str) -> InputError:
    return NoKeysError(
        f"{where} does not say which images its rows describe.{found} Name a column well, plate, image or "
        "sample, or lay it out as a plate, with 1, 2, 3 along the top and A, B, C down the side. A table about "
        "compounds is added after the plate map, by itself, and starts with one of the map's columns."
    )
