"""A table that gives cells their classes."""

from dataclasses import dataclass

import polars as pl

from phenolens.columns import IMAGE, LABEL, bare, find_name
from phenolens.errors import InputError, listing
from phenolens.formats.tables.cell_keys import is_cell_key
from phenolens.formats.tables.cells import identify_cells
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.numbers import is_missing
from phenolens.formats.tables.reading import TableLike, load_table, with_numbers
from phenolens.formats.tables.table import Table

CLASS, PROBABILITY = "class", "probability"

CLASS_NAMES = ("class", "phenotype", "celltype", "cluster", "state", "classification", "type", "label")
_PROBABILITIES = ("probability", "confidence", "prob")


@dataclass(frozen=True)
class ClassTable:
    where: str
    column: str
    cells: pl.DataFrame
    """The label, `CLASS` as text, and the image and `PROBABILITY` if the table has them."""


def read_classes(source: TableLike, column: str | None = None, *, hint: str = "") -> ClassTable:
    """The classes are in `column`; by default in the one named `hint`, one with a usual name, or the only one."""
    table = load_table(source, is_text=lambda _: True, is_known=is_cell_key)
    keys, used = identify_cells(table)
    others = [name for name in table.frame.columns if name not in used]
    column = find_name(column, others, where=table.where) if column else _class_column(table, others, hint)
    classes = table.frame[column]
    cells = keys.with_columns(classes.set(classes.is_in(["NA", "nan", "NaN"]).fill_null(False), None).alias(CLASS))
    for name in named(others, [spelling(column) + _PROBABILITIES[0], *_PROBABILITIES])[:1]:
        numbers = with_numbers(table, [name]).frame[name].cast(pl.Float64, strict=False)
        if (bad := ~numbers.is_between(0, 1).fill_null(False) & ~is_missing(table.frame[name])).any():
            row = bad.arg_true()[0]
            raise InputError(
                f"{table.at(row)}: '{table.frame[name][row]}' in '{name}' is not a probability from 0 to 1. "
                "Correct it, or remove the column."
            )
        cells = cells.with_columns(numbers.alias(PROBABILITY))
    return ClassTable(
        table.where, column, cells.select(name for name in (IMAGE, LABEL, CLASS, PROBABILITY) if name in cells)
    )


def _class_column(table: Table, others: list[str], hint: str) -> str:
    rest = [name for name in others if not spelling(name).endswith(_PROBABILITIES)]
    found = named(rest, [spelling(hint)]) or named(rest, CLASS_NAMES) or rest
    if len(found) != 1:
        raise InputError(
            f"{table.where} has {'several columns' if found else 'no column'} that could hold the classes"
            f"{': ' * bool(found)}{listing(map(bare, found), 20)}. Name it with --column."
        )
    return found[0]
