"""Finding files on this machine that a table names by their paths on another."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from phenolens.formats.discovery.folders import telling_folder

Folder = TypeVar("Folder", bound=PurePosixPath | Path)


def relocated(stated: Iterable[PurePosixPath], local: Iterable[Path]) -> dict[PurePosixPath, Path]:
    """The local file of the same name whose folders are most alike. A path with no single best match is absent.

    Plates share their files' names, so a stated and a local folder must each be the other's best match.

    >>> found = relocated(map(PurePosixPath, ["/x/P1/im/a.tif", "/x/P2/im/a.tif"]), [Path("P2/im/a.tif")])
    >>> {str(path): there.as_posix() for path, there in found.items()}
    {'/x/P2/im/a.tif': 'P2/im/a.tif'}
    """
    wanted, held = _by_folder(stated), _by_folder(local)
    holders = _by_name(held)
    askers = _by_name(wanted)
    found: dict[PurePosixPath, Path] = {}
    for folder, names in wanted.items():
        rivals = {other for name in names for other in askers[name]} - {folder}
        likeness = {here: _likeness(folder, here) for here in {here for name in names for here in holders[name]}}
        best = max(likeness.values(), default=None)
        own = {here for here, score in likeness.items() if score == best}
        own = {here for here in own if all(_likeness(other, here) < likeness[here] for other in rivals)}
        # Several may serve, as one for each well does, if no name is in two of them.
        places = [(name, here) for name in names for here in own.intersection(holders[name])]
        if len(dict(places)) == len(places):
            found |= {folder / name: here / name for name, here in places}
    return found


def could_be_plate(plate: str, stated: PurePosixPath, local: Path, *, given: Collection[Path]) -> bool:
    """Whether a local folder may stand for a plate's stated one, though all plates have files of the same names.

    Its path must name the plate too. One of the folders that the user has `given` need not, unless it has the
    name with other numbers. Where the stated path lacks the plate, its own folder's name serves.

    >>> there, given = PurePosixPath("/far/P1/Images"), [Path("copy"), Path("P2")]
    >>> [could_be_plate("P1", there, Path(here), given=given) for here in ("x/P1_b", "x/P12", "copy/Images", "P2")]
    [True, False, True, False]
    """
    name = plate if plate and _has_word(re.escape(plate), stated) else telling_folder(Path(stated)).name
    if not name or _has_word(re.escape(name), local):
        return True
    folder = telling_folder(local)
    return folder in given and not _has_word(re.sub(r"\d+", r"\\d+", re.escape(name)), folder.name)


def _has_word(pattern: str, path: object) -> bool:
    return re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", str(path), re.IGNORECASE) is not None


def _by_folder(paths: Iterable[Folder]) -> dict[Folder, set[str]]:
    folders: dict[Folder, set[str]] = defaultdict(set)
    for path in paths:
        folders[path.parent].add(path.name)  # type: ignore[index]
    return folders


def _by_name(folders: Mapping[Folder, set[str]]) -> dict[str, list[Folder]]:
    holders = defaultdict(list)
    for folder, names in folders.items():
        for name in names:
            holders[name].append(folder)
    return holders


def _likeness(stated: PurePosixPath, local: Path) -> tuple[int, int]:
    """How many folders' names they have in common, and how many of those end both."""
    pairs = zip(reversed(stated.parts), reversed(local.parts), strict=False)
    return len(set(stated.parts) & set(local.parts)), len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
