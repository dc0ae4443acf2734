"""The columns that say where a row belongs, under the names that people and programs give them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import polars as pl

from phenolens import columns
from phenolens.errors import InputError, listing
from phenolens.formats.tables.table import Table
from phenolens.wells import parse_well, well_at

ROW, COLUMN = "row", "column"
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?")

# Each in order of preference, as `spelling` writes them.
SPELLINGS = {
    columns.PLATE: (
        "plate",
        "assayplatebarcode",
        "platebarcode",
        "barcode",
        "plateid",
        "platename",
        "plates",
    ),
    columns.WELL: ("well", "wellposition", "wells", "wellid", "wellname", "welllabel", "wellpos"),
    columns.SITE: ("site", "field", "fov", "siteid", "fieldid", "fieldofview"),
    columns.TIME: ("time", "timepoint"),
    columns.IMAGE: ("image", "imagename", "imageid", "imagefile", "imagefilename", "filename", "file"),
    ROW: ("row", "wellrow", "platerow"),
    COLUMN: ("column", "col", "wellcolumn", "wellcol", "platecolumn"),
}
SAMPLE_SPELLINGS = ("sample", "sampleid", "samplename")


@lru_cache(maxsize=2**14)
def spelling(name: str) -> str:
    """A name without its prefix, letter case or punctuation.

    >>> spelling("Metadata_Well Position"), spelling("Centroid X (µm)")
    ('wellposition', 'centroidxum')
    """
    folded = columns.bare(name.removeprefix("Image_") if name.startswith("Image_Metadata_") else name).casefold()
    return re.sub(r"[\W_]", "", folded.replace("μ", "u"))


def named(names: Iterable[str], spellings: Sequence[str]) -> list[str]:
    """Those of `names` that have one of these spellings: `Metadata_` ones first, then by preference."""
    found = [name for name in names if spelling(name) in spellings]
    return sorted(found, key=lambda name: (name not in columns.IDENTIFIERS, spellings.index(spelling(name))))


def find_keys(names: Sequence[str]) -> dict[str, str]:
    """The column that plays each part in `SPELLINGS`. Row and column count only as a pair, without a well."""
    keys = {key: found[0] for key, spellings in SPELLINGS.items() if (found := named(names, spellings))}
    if columns.WELL in keys or not (ROW in keys and COLUMN in keys):
        return {key: name for key, name in keys.items() if key not in (ROW, COLUMN)}
    return keys


def metadata_name(name: str) -> str:
    """The name of a user's own column. It never takes the place of an identifier.

    >>> metadata_name("dose"), metadata_name("metadata_Dose"), metadata_name("Label")
    ('Metadata_dose', 'Metadata_Dose', 'Metadata_Given_Label')
    """
    bare = columns.bare(name)
    return columns.PREFIX + (f"Given_{bare}" if columns.PREFIX + bare in columns.IDENTIFIERS else bare)


def meaning(text: str, column: str) -> object:
    """Equal for `DMSO` and `dmso`, `0` and `0.0`, `A1` and `A01`. `007` is a name, and so is any plate's."""
    text = text.strip().casefold()
    if column == columns.WELL:
        return parse_well(text)
    if column == COLUMN:
        return text.lstrip("0")
    return float(text) if column != columns.PLATE and _NUMBER.fullmatch(text) else text


def rows_with(column: pl.Series, wanted: str, *, required: bool = True) -> pl.Series:
    """Which rows of a text column have the `meaning` of `VAL`, or of one of `VAL,VAL`, each of which is `required`.

    A compound's name may hold commas, so the whole is tried first.

    >>> drugs = pl.Series("drug", ["2", "2,4-D", "dmso", None])
    >>> rows_with(drugs, "2,4-D").to_list(), rows_with(drugs, "2.0, DMSO").to_list()
    ([False, True, False, False], [True, False, True, False])
    """
    column = column.fill_null("")
    spellings: dict[object, list[str]] = {}
    for text in column.unique():
        if (meant := meaning(text, column.name)) is not None:
            spellings.setdefault(meant, []).append(text)
    parts = [wanted] if meaning(wanted, column.name) in spellings else wanted.split(",")
    found = {part: spellings.get(meaning(part, column.name), []) for part in parts}
    if required and (lacking := [part for part, texts in found.items() if not texts]):
        counts = column.alias("text").value_counts().sort("count", "text", descending=[True, False])
        raise InputError(
            f"No well has {columns.bare(column.name)} '{lacking[0].strip()}', so there are no such controls. "
            f"Choose from: {listing(filter(None, counts['text']), 20)}."
        )
    return column.is_in([text for texts in found.values() for text in texts])


def key_columns(table: Table, keys: dict[str, str]) -> list[pl.Series]:
    """The text columns that `keys` names, under their standard names, with wells as `A01`."""
    for name in keys.values():
        if table.frame[name].has_nulls():
            row = table.frame[name].is_null().arg_true()[0]
            raise InputError(f"{table.at(row)}: '{name}' is blank. Fill it in, or delete the row.")
    found = {key: table.frame[name] for key, name in keys.items()}
    if ROW in found:
        found[columns.WELL] = _wells(table, found.pop(ROW), found.pop(COLUMN))
    elif columns.WELL in found:
        found[columns.WELL] = _wells(table, found[columns.WELL])
    return [found[key].alias(key) for key in SPELLINGS if key in found]


def _wells(table: Table, *parts: pl.Series) -> pl.Series:
    typed = parts[0] if len(parts) == 1 else parts[0] + " " + parts[1]
    wells = {}
    for text in typed.unique(maintain_order=True):
        well = parse_well(text) if len(parts) == 1 else well_at(*text.rsplit(" ", 1))
        if well is None:
            raise InputError(
                f"{table.at((typed == text).arg_true()[0])}: '{text}' is not a well. "
                "Write wells as A01, from row A to AF and column 1 to 48."
            )
        wells[text] = str(well)
    return typed.replace(wells)
