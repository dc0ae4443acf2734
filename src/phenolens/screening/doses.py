"""Doses as plate maps write them: a number, with its unit after it or in a column of its own."""

import re

import polars as pl

from phenolens.columns import bare
from phenolens.errors import InputError
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.numbers import is_missing
from phenolens.screening.layout import Layout

_DOSE = r"^\s*((?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)\s*([\pL%].*?)?\s*$"
_THOUSANDS = r"^[1-9][0-9]{0,2},[0-9]{3}$"
_DOSE_NAME = re.compile(r"dose|conc|molesperlit")
_UNIT_IN_NAME = re.compile(r"[\W_]([munpµμ]M|[munµμ]g/m[lL])\W*$")
_MOLAR = {"m": 1.0, "mm": 1e-3, "um": 1e-6, "μm": 1e-6, "nm": 1e-9, "pm": 1e-12}


def dose_columns(layout: Layout) -> list[str]:
    """The columns whose names say that they hold doses."""
    return [name for name in layout.described if _DOSE_NAME.search(spelling(name)) and "unit" not in spelling(name)]


def read_doses(layout: Layout, typed: pl.Series, treatments: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each well's dose and unit. A treatment with several molar units gets the smallest of them throughout."""
    parts = typed.str.extract_groups(_DOSE).struct
    numbers = parts.field("1").str.replace(",", ".").cast(pl.Float64)
    if (wrong := numbers.is_null() & ~is_missing(typed)).any():
        raise InputError(
            f"'{typed.filter(wrong)[0]}' in column {bare(typed.name)} is not a dose. "
            "Write a number of 0 or more, as 0.5 or 0.5 uM, or leave it blank."
        )
    either = parts.field("1").str.contains(_THOUSANDS).fill_null(False)
    if either.any() and not parts.field("1").filter(~either).str.contains(",").any():
        raise InputError(
            f"'{typed.filter(either)[0]}' in column {bare(typed.name)} could have decimals or thousands. "
            "Write the doses with a decimal point and no thousands separator."
        )
    own = spelling(typed.name)
    columns = named(layout.described, (f"{own}unit", f"{own}units", "doseunit", "doseunits", "unit", "units"))
    in_name = _UNIT_IN_NAME.search(typed.name)
    stated = layout.wells[columns[0]] if columns else pl.lit(in_name[1] if in_name else None, pl.String)
    table = pl.DataFrame({"dose": numbers, "unit": parts.field("2"), "treatment": treatments})
    table = table.with_columns(pl.col("unit").fill_null(stated))
    sizes = {unit: _MOLAR.get(unit.casefold()) for unit in table["unit"].drop_nulls().unique()}
    size = pl.col("unit").replace_strict(sizes, default=None, return_dtype=pl.Float64)
    smallest = pl.col("unit").sort_by(size, "unit", nulls_last=True).first().over("treatment")
    scaled = (pl.col("dose") * size / size.min().over("treatment")).round_sig_figs(12)
    molar = pl.when(size.is_not_null())
    table = table.select(dose=molar.then(scaled).otherwise("dose"), unit=molar.then(smallest).otherwise("unit"))
    return table["dose"], table["unit"]
