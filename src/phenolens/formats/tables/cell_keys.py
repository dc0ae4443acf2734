"""Which columns of a cell table hold the id, the image and the position, under other programs' names."""

import polars as pl

from phenolens import columns
from phenolens.formats.tables.keys import (
    COLUMN,
    ROW,
    SAMPLE_SPELLINGS,
    SPELLINGS,
    find_keys,
    named,
    spelling,
)
from phenolens.formats.tables.reading import is_metadata

_LABELS = (
    *("cellid", "objectnumber", "objectid", "celllabel", "celllabelinimage", "cellnb", "cellnumber"),
    *("objectno", "cellsnumberobjectnumber", "numberobjectnumber", "label", "object", "id"),
)
_OTHER_IMAGES = ("imagenumber", *SAMPLE_SPELLINGS, "fov")
_KEY_NAMES = {*_OTHER_IMAGES, *(name for names in SPELLINGS.values() for name in names)}

# The spellings of a pair of positions, with {} for the axis, in order of preference.
_POSITIONS = (
    *("{}centroid", "cellslocationcenter{}", "locationcenter{}", "nucleilocationcenter{}"),
    *("cellsareashapecenter{}", "areashapecenter{}", "centroid{}", "cell{}position", "center{}", "{}"),
    *("pos{}", "position{}", "{}position", "{0}{0}"),
)
_AXES = (
    *((form.format("x"), form.format("y")) for form in _POSITIONS),
    ("columncentroid", "rowcentroid"),
    ("centroid1", "centroid0"),
)
_PIXELS, _MICRONS = ("", "px", "pixels"), ("um", "microns", "micron")
_MOST_CLASSES = 20


def holds_text(name: str) -> bool:
    return is_metadata(name) or spelling(name) in _KEY_NAMES


def is_cell_key(name: str) -> bool:
    return spelling(name) in _LABELS or spelling(name) in _KEY_NAMES


def find_cell_keys(frame: pl.DataFrame) -> dict[str, str]:
    keys = find_keys([column.name for column in frame if column.null_count() < len(column)])
    if ROW in keys and not keys.keys() & {columns.PLATE, columns.SITE}:
        del keys[ROW], keys[COLUMN]  # As likely a tile, or a core of a tissue array.
    on_plate = bool(keys.keys() & {columns.WELL, ROW})
    if not on_plate:
        keys = {key: name for key, name in keys.items() if key != columns.SITE or name == key}
    if columns.IMAGE not in keys:
        others = named(frame.columns, _OTHER_IMAGES[:1] if on_plate else _OTHER_IMAGES)
        if others:
            keys[columns.IMAGE] = others[0]
    return keys


def find_label(frame: pl.DataFrame) -> str | None:
    """Ids that are mostly text, such as QuPath's, cannot be a mask's labels."""
    for name in named(frame.columns, _LABELS):
        if frame[name].cast(pl.Float64, strict=False).null_count() <= frame.height / 2 and not _is_class(frame, name):
            return name
    return None


def _is_class(frame: pl.DataFrame, name: str) -> bool:
    """`label` also heads classes: a few values, which many cells of an image share."""
    if name.casefold() != "label" or frame[name].n_unique() > _MOST_CLASSES:
        return False
    return frame.n_unique([*find_cell_keys(frame).values(), name]) < frame.height / 2


def find_positions(names: list[str]) -> tuple[dict[str, str], bool]:
    """The columns of x and y, in pixels if the table has both, and whether they are in microns."""
    if columns.X in names and columns.Y in names:
        return {columns.X: columns.X, columns.Y: columns.Y}, False
    by_spelling = {spelling(name): name for name in reversed(names)}
    for unit in (*_PIXELS, *_MICRONS):
        for x, y in _AXES:
            if x + unit in by_spelling and y + unit in by_spelling:
                return {columns.X: by_spelling[x + unit], columns.Y: by_spelling[y + unit]}, unit in _MICRONS
    return {}, False
