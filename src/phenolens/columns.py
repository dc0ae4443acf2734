"""The names of a cell table's identifying columns, and how a typed name finds its column or channel."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from phenolens.errors import InputError, listing

PREFIX = "Metadata_"
IMAGE = "Metadata_Image"
LABEL = "Metadata_Label"
X = "Metadata_X"
Y = "Metadata_Y"
PLATE = "Metadata_Plate"
WELL = "Metadata_Well"
SITE = "Metadata_Site"
TIME = "Metadata_Time"
BORDER = "Metadata_Border"
SAMPLE, FILE = "Metadata_Sample", "Metadata_File"
"""The folder and the file of a single-cell crop."""
CROP_WIDTH, CROP_HEIGHT = "Metadata_Crop_Width", "Metadata_Crop_Height"
MAP_CONFLICT = "Metadata_MapConflict"
"""Why a well that its plate map lists twice has no sample data."""

IDENTIFIERS = (IMAGE, LABEL, X, Y, PLATE, WELL, SITE, TIME, BORDER)

_PREDICTED = " (predicted)"


def is_predicted(channel: str) -> bool:
    """Whether a channel is a virtual stain's. The mark is part of its name, so that every table and view shows it."""
    return channel.endswith(_PREDICTED)


def as_predicted(channel: str) -> str:
    """
    >>> as_predicted("CD3"), as_predicted("CD3 (predicted)")
    ('CD3 (predicted)', 'CD3 (predicted)')
    """
    return channel.removesuffix(_PREDICTED) + _PREDICTED


def bare(name: str) -> str:
    """A name without its prefix, whatever the prefix's letter case.

    >>> bare("metadata_Dose")
    'Dose'
    """
    return name[len(PREFIX) :] if name.casefold().startswith(PREFIX.casefold()) else name


def find_name(typed: str, names: Sequence[str], *, kind: str = "column", where: str = "the table") -> str:
    """The one of `names` that the user means: the prefix and letter case matter only to break a tie.

    >>> find_name("well", ["Metadata_Plate", "Metadata_Well"])
    'Metadata_Well'
    """
    if typed in names:
        return typed
    matches = [name for name in names if bare(name).casefold() == bare(typed.strip()).casefold()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"'{typed}' could mean {listing(matches)} in {where}. Type one of these exactly.")
    raise InputError(f"There is no {kind} '{typed}' in {where}. Choose from: {listing(names, most=60)}.")


def find_position(typed: str, names: Sequence[str], *, kind: str, where: str) -> int:
    """The position of the one with this name or, failing that, this number counted from 1.

    >>> [find_position(typed, ["GFP", "DNA"], kind="channel", where="A01") for typed in ("dna", "1")]
    [1, 0]
    """
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if typed in numbers and typed not in names:
        return numbers.index(typed)
    return names.index(find_name(typed, names, kind=kind, where=where))


def names_in(typed: str | Sequence[str] | None) -> list[str]:
    """The names in an option that lists them with commas. From Python, they may come as a list.

    >>> names_in("CD3, CD8,"), names_in(["CD4, total"]), names_in(None)
    (['CD3', 'CD8'], ['CD4, total'], [])
    """
    return [name.strip() for name in typed.split(",") if name.strip()] if isinstance(typed, str) else list(typed or ())


def features_like(patterns: Sequence[str], names: Sequence[str], find: Callable[[str], str]) -> list[str]:
    """The features that the patterns mean, where only `*` is special, for any text. `find` looks up the other names.

    >>> features_like(["area [*", "CD3"], ["Area [µm²]", "CD3", "CD8"], str)
    ['Area [µm²]', 'CD3']
    """
    found = []
    for pattern in patterns:
        if "*" not in pattern or pattern in names:
            found.append(find(pattern))
            continue
        wanted = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        if not (matches := list(filter(wanted.fullmatch, names))):
            raise InputError(f"No feature matches '{pattern}'. There are: {listing(names, 30)}.")
        found += matches
    return list(dict.fromkeys(found))


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Number the names that repeat, as MCMICRO does.

    >>> unique_names(["DAPI", "CD3", "DAPI"])
    ('DAPI_1', 'CD3', 'DAPI_2')
    """
    counts = Counter(names)
    taken = set(names)
    unique = []
    for name in names:
        if counts[name] > 1:
            number = 1
            while f"{name}_{number}" in taken:
                number += 1
            name = f"{name}_{number}"
            taken.add(name)
        unique.append(name)
    return tuple(unique)
