"""scimap's tables of gates and of phenotype rules, and Gater's table of gates."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from phenolens.errors import InputError, listing
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.numbers import is_missing
from phenolens.formats.tables.reading import TableLike, as_text, load_typed, with_numbers
from phenolens.formats.tables.table import Table
from phenolens.learning.rules import ALL, UNKNOWN, WORDS, Rule

_MARKERS = ("markers", "marker", "markername", "channel", "channels")
_FOR_ALL = ("gates", "gate", "gatestart", "threshold")
_END, _ACTIVE = "gateend", "gateactive"
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "description")
_INDEX = "column_1"  # The index of a pandas table has no name, and may hold the markers.
_NOT_ACTIVE = ("false", "0", "no")


@dataclass(frozen=True)
class GateTable:
    """Gates by marker, in the table's own units."""

    where: str
    for_all: dict[str, float]
    by_image: dict[str, dict[str, float]]
    """By the heading of the image's column."""
    ends: dict[str, float]
    """The upper ends of Gater's ranges."""


def read_gates(source: TableLike) -> GateTable:
    """A column `markers`, and `gates` or a column for each image; or Gater's `channel` and `gate_start`.

    A blank is no gate. Gater's gates that are switched off, and its lassos, are no gates either.

    >>> read_gates(pl.DataFrame({"markers": ["CD3", "CD8"], "gates": [6.5, None]})).for_all
    {'CD3': 6.5}
    """
    table = load_typed(source, lambda name: spelling(name) in (*_MARKERS, *_FOR_ALL))
    frame, names = table.frame, table.frame.columns
    key = next(iter(named(names, _MARKERS)), _INDEX if _INDEX in names else None)
    if key is None or frame.width < 2 or frame.is_empty():
        raise InputError(
            f"{table.where} has no gates; its columns are {listing(names)}. "
            "Give it a column 'markers', a column 'gates' or one for each image, and a row for each marker."
        )
    used = frame[key].str.to_lowercase().ne_missing("lasso")
    for name in named(names, [_ACTIVE]):
        used &= ~frame[name].str.to_lowercase().is_in(_NOT_ACTIVE).fill_null(False)
    table = Table(
        frame.filter(used),
        table.where,
        table.lines if table.lines is None else table.lines.filter(used),
        table.decimal_comma,
    )
    general, ends = named(names, _FOR_ALL)[:1], named(names, [_END])
    others = [name for name in names if name not in (key, _INDEX) and spelling(name) not in (*_FOR_ALL, *_REMARKS)]
    columns = _gates(table, key, general + (ends or others))
    for_all = columns.pop(general[0]) if general else {}
    return (
        GateTable(table.where, for_all, {}, columns[ends[0]]) if ends else GateTable(table.where, for_all, columns, {})
    )


def _gates(table: Table, key: str, names: list[str]) -> dict[str, dict[str, float]]:
    numbers, gates = with_numbers(table, names).frame, dict[str, dict[str, float]]()
    for name in names:
        values = numbers[name].cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        own = gates[name] = {}
        for row in (~is_missing(table.frame[name])).arg_true():
            marker, value = table.frame[key][row], values[row]
            if value is None or not abs(value) < float("inf"):
                raise InputError(
                    f"{table.at(row)}: the gate '{table.frame[name][row]}' in '{name}' is not a number. "
                    "Correct it, or leave it blank."
                )
            if marker is None or own.setdefault(marker, value) != value:
                fault = "has no marker" if marker is None else f"is a second one for {marker}"
                raise InputError(f"{table.at(row)}: the gate {fault}. Give each marker one row.")
    return gates


def read_rules(source: TableLike, markers: Collection[str] = ()) -> list[Rule]:
    """A row for each phenotype: its parent (`all` at the top), its name, and a word under each marker that counts.

    `markers` are names that the header may hold, which tell it from a title.
    """
    known = {spelling(marker) for marker in markers}
    table = load_typed(source, lambda name: spelling(name) in known)
    frame = table.frame.with_columns(as_text(column) for column in table.frame)
    first = next((at for at, column in enumerate(frame) if (column.str.to_lowercase() == ALL).any()), frame.width)
    if first + 2 >= frame.width:
        raise InputError(
            f"{table.where} has no rule whose parent is '{ALL}'. Give each phenotype a row: its parent, which is "
            f"'{ALL}' at the top, its name, and one of {listing(WORDS)} in the column of each marker that counts."
        )
    parents, names = frame.columns[first : first + 2]
    columns = [name for name in frame.columns[first + 2 :] if spelling(name) not in _REMARKS]
    spelled = {name.casefold(): name for name in frame[names].drop_nulls()} | {ALL: ALL}
    rules = []
    for row, cells in enumerate(frame.iter_rows(named=True)):
        parent, name = cells[parents] or "", cells[names]
        words = {marker: cells[marker].casefold() for marker in columns if not _is_blank(cells[marker])}
        if fault := _fault(parent, name, words, spelled):
            raise InputError(f"{table.at(row)}: {fault}.")
        parent = parent if parent in spelled.values() else spelled[parent.casefold()]
        rules.append(Rule(parent=parent, phenotype=name, markers=words))
    _refuse_loops(table, rules)
    return rules


def _is_blank(word: str | None) -> bool:
    """R and pandas may write NA for a blank. A dash could as well mean negative, and is refused."""
    return word is None or word.casefold() in ("na", "nan", "n/a")


def _fault(parent: str, name: str | None, words: dict[str, str], spelled: dict[str, str]) -> str | None:
    if name is None or name.casefold() == ALL or name == UNKNOWN or len(name) > 180:
        return f"'{name or ''}' cannot name a phenotype. Give a short name other than '{ALL}' and '{UNKNOWN}'"
    if parent.casefold() not in spelled:
        return f"the parent '{parent}' of {name} is not a phenotype here. Choose from: {listing(spelled.values(), 30)}"
    for marker, word in words.items():
        if word not in WORDS:
            return f"'{word}' under {marker} is not a rule. Write one of {listing(WORDS)}, or leave it blank"
    return None if words else f"{name} has no rule. Write one of {listing(WORDS)} under a marker"


def _refuse_loops(table: Table, rules: list[Rule]) -> None:
    reached = {ALL}
    while fresh := {rule.phenotype for rule in rules if rule.parent in reached} - reached:
        reached |= fresh
    for row, rule in enumerate(rules):
        if rule.parent not in reached or rule.parent == rule.phenotype:
            raise InputError(
                f"{table.at(row)}: {rule.phenotype} is among its own parents. Make them lead up to '{ALL}'."
            )
