"""Recognising masks by their names, and pairing them with images."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from phenolens.errors import InputError, counted, listing
from phenolens.formats.discovery.folders import image_files
from phenolens.formats.images import image_stem, is_image
from phenolens.formats.images.image import Source

_GAP = r"[\s_.-]+"
_MASK = r"(?:cp_)?masks?|labels?|seg|segmentations?|segmented"
_CELL = r"(?:whole[_-]?)?cells?"
_NUCLEAR = r"nuclei|nucleus|nuclear|nuc"
_MASK_ENDING = re.compile(rf"(?:^|{_GAP})(?:(?:{_CELL}|{_NUCLEAR})(?:masks?)?|{_MASK})$", re.I)
_SAYS_MASK = re.compile(rf"(?:^|{_GAP})(?:{_MASK})(?:{_GAP}(?:{_CELL}|{_NUCLEAR}))?$|^masks?{_GAP}", re.I)
_DERIVED = re.compile(rf"(.+?){_GAP}(?:{_CELL}|{_NUCLEAR}|regions)", re.I)
_IMAGE_ENDING = re.compile(rf"{_GAP}(?:imc|mibi|full|img|image|raw|stack|orig|original)$", re.I)


class NamedSource(Protocol):
    """An image that was just found, or one that a study already holds."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> Source: ...


class _Kind(Enum):
    CELL = auto()
    NUCLEAR = auto()
    MASK = auto()
    UNMARKED = auto()


def masks_among(paths: Sequence[Path], root: Path) -> set[Path]:
    """Those of a folder's files whose names, or whose folders' below `root`, say that they are masks.

    `x_nuclei` may well be a channel, so it counts only beside an image `x`.
    """
    if any(_SAYS_MASK.search(name) for name in paths[0].parent.relative_to(root).parts):
        return set(paths)
    stems = {path: image_stem(path) for path in paths}
    present = set(stems.values())
    return {
        path
        for path, stem in stems.items()
        if _SAYS_MASK.search(stem) or ((derived := _DERIVED.fullmatch(stem)) and derived[1] in present)
    }


def match_masks(images: Sequence[NamedSource], path: Path, *, nuclei: bool = False) -> dict[str, Path]:
    """Each image's mask, by the image's name. Images without one are absent.

    A folder that has the wanted kind of mask for any image gives only that kind, so that cells and
    nuclei are never mixed. Masks that are named as cells' never serve as nuclei's.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a mask, or a folder of masks.")
    own = {file.resolve() for image in images for file in image.source.paths}
    if path.resolve() in own:
        raise InputError(f"{path} is the image itself. Give its mask: an image of the cells' labels.")
    if not path.is_dir() or is_image(path):
        if len(images) != 1:
            raise InputError(
                f"{path} is one mask, for {counted(len(images), 'image')}. "
                "Give a folder of masks that are named after their images."
            )
        return {images[0].name: path}
    index = defaultdict(list)
    for mask in image_files(path)[0]:
        if mask.resolve() not in own:
            for key, kind in _mask_keys(mask, path):
                index[key.casefold()].append((mask, kind))
    vague = [_Kind.MASK, _Kind.UNMARKED]
    for kinds in ([_Kind.NUCLEAR], vague) if nuclei else ([_Kind.CELL, *vague], [_Kind.NUCLEAR]):
        if matches := _paired(images, index, kinds):
            return matches
    return {}


def label_roles(names: Sequence[str]) -> tuple[str | None, str | None]:
    """Which of an image's own label images are its cells and its nuclei. Nuclei alone stand in for cells.

    >>> label_roles(["nuclei", "cells"]), label_roles(["0"]), label_roles(["0", "1"]), label_roles(["organoids"])
    (('cells', 'nuclei'), ('0', None), (None, None), (None, None))
    """
    cells, nuclei = ([name for name in names if _kind(name) is kind] for kind in (_Kind.CELL, _Kind.NUCLEAR))
    if len(cells) == 1:
        return cells[0], nuclei[0] if len(nuclei) == 1 else None
    vague = list(names) if len(names) == 1 and (names[0].isdecimal() or _SAYS_MASK.search(names[0])) else []
    only = cells or nuclei or vague
    return only[0] if len(only) == 1 else None, None


def _mask_keys(mask: Path, root: Path) -> Iterator[tuple[str, _Kind]]:
    """The names of the images that a file could be the mask of. An empty one stands for the only image."""
    stem = rest = image_stem(mask)
    folder = mask.parent.name if mask.parent != root else ""
    yield stem, _kind(folder if _MASK_ENDING.match(folder) else "")
    # One word at a time, as the image's own name may end in "cells".
    while ending := _MASK_ENDING.search(rest):
        rest = rest[: ending.start()]
        kind = _kind(stem[len(rest) :] + (f"_{folder}" if _MASK_ENDING.match(folder) else ""))
        if rest:
            yield rest, kind
        else:  # MCMICRO names the folder: <method>-<name> or <name>--<method>.
            name = mask.absolute().parent.name
            keys = {name, name.partition("-")[2] or name, name.rpartition("--")[0] or name, folder}
            yield from ((key, kind) for key in sorted(keys))
    if start := re.match(rf"masks?{_GAP}", stem, re.I):
        yield stem[start.end() :], _Kind.MASK


def _kind(words: str) -> _Kind:
    if re.search(_NUCLEAR, words, re.I):
        return _Kind.NUCLEAR
    if re.search(_CELL, words, re.I):
        return _Kind.CELL
    return _Kind.MASK if words else _Kind.UNMARKED


def _image_keys(image: NamedSource, *, alone: bool) -> list[str]:
    """What an image's mask may be named after, best first."""
    first = image.source.paths[0]
    stem = image_stem(first)
    keys = [image.name, stem, first.name, first.stem, _IMAGE_ENDING.sub("", stem)]
    return [key.casefold() for key in keys] + [""] * alone


def _paired(
    images: Sequence[NamedSource], index: dict[str, list[tuple[Path, _Kind]]], kinds: list[_Kind]
) -> dict[str, Path]:
    """Pairs in which each is the other's best match: by name, then by kind, then by folders in common."""
    by_image: dict[str, dict[Path, tuple[int, ...]]] = defaultdict(dict)
    by_mask: dict[Path, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for image in images:
        folders = set(image.source.paths[0].parent.parts)
        for closeness, key in enumerate(_image_keys(image, alone=len(images) == 1)):
            for mask, kind in index.get(key, ()):
                if kind in kinds:
                    shared = len(folders.intersection(mask.absolute().parent.parts))
                    by_image[image.name].setdefault(mask, (closeness, kinds.index(kind), -shared))
                    by_mask[mask].setdefault(image.name, (-len(key), closeness, -shared))
    matches = {}
    for name, ranks in by_image.items():
        free = {mask: rank for mask, rank in ranks.items() if by_mask[mask][name] == min(by_mask[mask].values())}
        best = sorted(mask for mask, rank in free.items() if rank == min(free.values()))
        if len(best) > 1:
            raise InputError(f"{listing(best)} could each be the mask of {name}. Give a folder with only one.")
        if best:
            matches[name] = best[0]
    _refuse_shared(matches)
    return matches


def _refuse_shared(matches: dict[str, Path]) -> None:
    owners: dict[Path, str] = {}
    for name, mask in matches.items():
        if (other := owners.setdefault(mask, name)) != name:
            raise InputError(f"{mask} could be the mask of {other} or of {name}. Name each mask <image>_cells.tif.")
