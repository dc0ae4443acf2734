"""Which columns of a table are features. Any number is one, unless its name says that it is bookkeeping."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from phenolens.columns import IMAGE, LABEL, PLATE, PREFIX, SITE, TIME, WELL, bare, find_name, unique_names
from phenolens.errors import InputError, listing
from phenolens.formats.tables.keys import SPELLINGS, metadata_name, named

ID_COLUMNS = (IMAGE, PLATE, WELL, SITE, TIME)

# Stricter than `learning.leaks`, which may refuse a feature such as `Mito_y` at little cost to a classifier.
_DESCRIBES = re.compile(
    r"(image_)?metadata_|(image_)?count_|("
    r"(image|table|object|cell)[ _]?(number|no|id|label|index|count)|(n|num|number[ _]of)[ _]?(cells|objects)|count"
    r"|(plate|well|site|field|fov|batch|sample|patient|donor|replicate|compound|treatment)[ _]?(id|number|name)?"
    r"|(plate_?|well_?)?(row|col|column)|(assay_)?(plate_?)?barcode|time(point)?|plane|id|label|index"
    r"|unnamed: \d+|__index_level_\d+__|"
    r"|(dose|conc|concentration)([ _(].*)?"
    r")$"
)
# For a name with an underscore put in front. A search for a pattern that starts with a fixed letter is much faster.
_LEFT_OUT = {
    "is a position": re.compile(
        r"_(location_|areashape_(center_|boundingboxm|spatialmoment)"
        r"|(?<=^_)(([xyz]|row|column)([ _]?(centroid|position|pos))?$|(centroid|cent(er|re)|pos(ition)?)[ _-]?[xyz]\b)"
        r"|(?<=^_)centroid[ _-]?[01]$)"
    ),
    "identifies an object or its parent": re.compile(
        r"_(parent_|(firstclosest|secondclosest)?object_?number|(image|table)number$|(?<=^_).* - object no in )"
    ),
    "is a count of objects": re.compile(r"_children_.*_count$"),
    "is a record of the analysis": re.compile(
        r"_(executiontime|moduleerror|image_(group|scaling|height|width|series|frame))_"
    ),
}
_COMPARTMENTS = ("Cells_", "Cytoplasm_", "Nuclei_")
_LONGEST_KEY = 20  # Spares thousands of long feature names the comparison with every spelling.
_LABELS = ("objectnumber", "objectno", "cellid", "cellsnumberobjectnumber")
_CELL_LINE = "Metadata_cell_id"  # In LINCS and the Connectivity Map.
_ID_SPELLINGS = [SPELLINGS[key] for key in ID_COLUMNS]


class Roles(NamedTuple):
    features: list[str]
    metadata: dict[str, str]
    """The `Metadata_` name of each column that describes a row."""
    left_out: dict[str, str]
    """Why each other column is not a feature."""


def column_roles(
    numeric: Mapping[str, bool], features: Sequence[str] | None = None, metadata: Collection[str] = ()
) -> Roles:
    """Sort a table's columns, given whether each holds numbers. `features` and `metadata` overrule their names.

    >>> column_roles({"well": False, "Mito_y": True, "Cells_Parent_Nuclei": True})
    Roles(features=['Mito_y'], metadata={'well': 'Metadata_Well'}, left_out={'Cells_Parent_Nuclei': 'identifies an \
object or its parent'})
    """
    names = list(numeric)
    given = {find_name(name, names) for name in metadata}
    short = [name for name in names if len(name) < _LONGEST_KEY or "etadata_" in name or name.endswith("Number")]
    short = [name for name in short if name != _CELL_LINE]
    keys = {
        found[0]: key
        for key, spellings in [*((key, SPELLINGS[key]) for key in ID_COLUMNS), (LABEL, _LABELS)]
        if (found := [key] if key in numeric else named(short, spellings))
    }
    described = {name for name in names if _DESCRIBES.match(name.casefold())} | given | set(keys)
    described |= {name for name in names if not numeric[name] and not name.startswith(_COMPARTMENTS)}
    if features is None:
        reasons = {name: _reason(name) if numeric[name] else "holds text" for name in names if name not in described}
        features = [name for name, reason in reasons.items() if not reason]
    else:
        features = [find_name(name, names, kind="feature") for name in features]
        if texts := [name for name in features if not numeric[name]]:
            raise InputError(f"These features hold something other than numbers: {listing(texts)}. Leave them out.")
        chosen = set(features)
        described -= chosen
        reasons = {name: "was not among the features given" for name in names if name not in described | chosen}
    kept = [name for name in names if name in described]
    renamed = unique_names([keys.get(name) or _prefixed(name) for name in kept])
    return Roles(features, dict(zip(kept, renamed, strict=True)), {name: why for name, why in reasons.items() if why})


def is_identifier(name: str) -> bool:
    """Whether a column of a file is to be read as text."""
    return name.casefold().startswith(("metadata_", "image_metadata_")) or any(
        named([name], own) for own in _ID_SPELLINGS
    )


def _reason(name: str) -> str | None:
    marked = f"_{name.casefold()}"
    for reason, pattern in _LEFT_OUT.items():
        if pattern.search(marked):
            return reason
    return None


def _prefixed(name: str) -> str:
    if name.startswith(PREFIX):
        return name
    return metadata_name(bare(name.removeprefix("Image_")) if name.startswith("Image_Metadata_") else name)
