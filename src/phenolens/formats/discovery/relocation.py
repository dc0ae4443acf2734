"""Finding files on this machine that a table names by their paths on another."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import TypeVar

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
