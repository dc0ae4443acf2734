"""A list of channel names, such as MCMICRO's markers.csv."""

from dataclasses import replace

import polars as pl

from phenolens.columns import unique_names
from phenolens.errors import InputError, listing
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.reading import TableLike, as_text, one_table, open_typed, with_numbers
from phenolens.formats.tables.sheets import Sheet
from phenolens.formats.tables.table import Table

_NAMES = ("markername", "markernames", "marker", "markers", "channelname", "name", "target", "antibody")
_NUMBERS = ("channelnumber", "channelindex", "channel")


def read_markers(source: TableLike) -> tuple[str, ...]:
    """Channel names in image order: by `channel_number` if there is one, else as listed.

    A single column needs no header. Repeated names are numbered.

    >>> read_markers(pl.DataFrame({"channel_number": [3, 1, 2], "marker_name": ["DNA", "DNA", "CD3"]}))
    ('DNA_1', 'CD3', 'DNA_2')
    """
    first, *others = parts = open_typed(source)
    if isinstance(first, Sheet) and not others and (names := _bare_list(first)):
        return unique_names(names)
    table = one_table(parts, is_text=lambda _: True, is_known=_is_heading)
    found = named(table.frame.columns, _NAMES) or named(table.frame.columns, ["channel"])
    if not found:
        raise InputError(
            f"{table.where} has no column marker_name, only {listing(table.frame.columns)}. "
            "Name that column, or list one name per line."
        )
    markers = as_text(table.frame[found[0]])
    if markers.is_empty():
        raise InputError(f"{table.where} lists no markers. Add a row for each channel.")
    if markers.has_nulls():
        row = markers.is_null().arg_true()[0]
        raise InputError(f"{table.at(row)}: the marker has no name. Name every channel, even an empty one.")
    order = _order(replace(table, frame=table.frame.drop(found[0])))
    return unique_names((markers if order is None else markers.gather(order)).to_list())


def _is_heading(name: str) -> bool:
    return spelling(name) in (*_NAMES, *_NUMBERS)


def _bare_list(sheet: Sheet) -> list[str]:
    rows = [[cell for cell in row if cell] for row in sheet.rows() if any(row)]
    return [] if any(len(row) > 1 or _is_heading(row[0]) for row in rows) else [row[0] for row in rows]


def _order(table: Table) -> pl.Series | None:
    name = next(iter(named(table.frame.columns, _NUMBERS)), None)
    if name is None or table.frame[name].is_null().all():
        return None
    numbers = with_numbers(table, [name]).frame[name].cast(pl.Float64, strict=False)
    if spelling(name) == "channel" and (numbers.has_nulls() or numbers.is_duplicated().any()):
        return None  # It names a filter or a metal, or counts within each cycle.
    bad = ~numbers.is_finite().fill_null(False) | ~numbers.is_first_distinct()
    if bad.any():
        row = bad.arg_true()[0]
        raise InputError(
            f"{table.at(row)}: {name} '{table.frame[name][row] or ''}' is repeated or is not a number. "
            "Number the channels through the whole image, or remove the column to keep the order of the rows."
        )
    return numbers.arg_sort()
