"""A study's hold on a user's files: where they lie, and whether they are still the same."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from phenolens.buckets import BucketPath, as_path, in_bucket
from phenolens.formats.images import Source
from phenolens.formats.images.image import Sheet
from phenolens.study.attached import Markers
from phenolens.study.fingerprint import digest, fingerprint

Parts = TypeVar("Parts")

_PROBE_BYTES = 4096
_PROBES = 8


class Stamp(NamedTuple):
    """Enough to know a file again without reading all of it."""

    size: int
    modified: int
    probe: str

    @property
    def content(self) -> tuple[int, str]:
        """What a copy keeps."""
        return self.size, self.probe

    def same_content(self, other: "Stamp") -> bool:
        return self.content == other.content


def stamp(path: Path) -> Stamp:
    """A file is probed at a few even steps; a Zarr folder by the names and sizes of its chunks."""
    if path.is_dir():
        below = path.files() if isinstance(path, BucketPath) else path.rglob("*")
        parts = {part.relative_to(path).as_posix(): part.stat() for part in below if part.is_file()}
        sizes = {name: status.st_size for name, status in parts.items()}
        modified = max((status.st_mtime_ns for status in parts.values()), default=0)
        return Stamp(sum(sizes.values()), modified, fingerprint(sizes))
    status = path.stat()
    with path.open("rb", buffering=0) as file:
        blocks = []
        for step in range(_PROBES):
            file.seek(max(0, status.st_size - _PROBE_BYTES) * step // (_PROBES - 1))
            blocks.append(file.read(_PROBE_BYTES))
    return Stamp(status.st_size, status.st_mtime_ns, digest(b"".join(blocks)))


@dataclass(frozen=True)
class Link:
    """An image or mask that is read where it lies.

    `content` enters the fingerprints of the steps that read it. It survives a move or a copy, and changes
    when a file is written to.
    """

    source: Source
    stamps: tuple[Stamp, ...]
    content: str
    moved: bool = False
    markers: Markers | None = None
    """Those that the file adds to the image's channels."""

    @classmethod
    def to(cls, source: Source) -> "Link":
        # A linked file keeps its own name, which may be all that says which channel it is.
        folders = {folder: folder.resolve() for folder in {path.parent for path in source.paths}}
        source = _with_paths(source, {path: folders[path.parent] / path.name for path in source.paths})
        stamps = tuple(stamp(path) for path in source.paths)
        choices = source.series, source.time, *(source.sheet or ()), *filter(None, [source.plane])
        return cls(source, stamps, fingerprint(stamps, *choices))

    def relocated(self, places: Mapping[Path, Path]) -> "Link":
        return replace(self, source=_with_paths(self.source, places), moved=True)

    def refreshed(self) -> "Link":
        """This link as its files are now. Raises FileNotFoundError if one is gone."""
        if not self.moved and all(map(_untouched, self.source.paths, self.stamps)):
            return self
        fresh = replace(Link.to(self.source), markers=self.markers)
        copied = self.moved and self.same_content(fresh)  # Copying changes the time of a file, and no more.
        return replace(fresh, content=self.content) if copied or fresh.stamps == self.stamps else fresh

    def same_content(self, other: "Link") -> bool:
        return len(self.stamps) == len(other.stamps) and all(map(Stamp.same_content, self.stamps, other.stamps))


class LinkCodec:
    """Stores each folder both in full and relative to the study, so that either may move with the other."""

    def __init__(self, study: Path) -> None:
        self._study = study.resolve()
        self._found: dict[tuple[str, str], Path] = {}

    def encode(self, link: Link) -> dict[str, Any]:
        folder = as_path(os.path.commonpath([path.parent for path in link.source.paths]))
        same_drive = folder.anchor == self._study.anchor
        return {
            "folder": str(folder),
            "relative": Path(os.path.relpath(folder, self._study) if same_drive else folder).as_posix(),
            "files": [[path.relative_to(folder).as_posix() for path in stack] for stack in link.source.files],
            "series": link.source.series,
            "time": link.source.time,
            "sheet": link.source.sheet,
            "stamps": link.stamps,
            "content": link.content,
            "moved": link.moved,
        } | {name: value for name, value in (("markers", link.markers), ("plane", link.source.plane)) if value}

    def decode(self, stored: dict[str, Any]) -> Link:
        stamps = tuple(Stamp(*values) for values in stored["stamps"])
        folder, link = self.folder(stored), without_files(stored)
        files = tuple(tuple(folder / name for name in stack) for stack in stored["files"])
        moved = stored["moved"] or str(folder) != stored["folder"]
        return Link(replace(link.source, files=files), stamps, link.content, moved, link.markers)

    def folder(self, stored: dict[str, Any]) -> Path:
        """Where an encoded link's files are now."""
        key = stored["relative"], stored["folder"]
        if in_bucket(key[1]):
            return as_path(key[1])
        if key not in self._found:
            beside, original = Path(os.path.normpath(self._study / key[0])), Path(key[1])
            if beside != original:
                name, first = stored["files"][0][0], Stamp(*stored["stamps"][0])
                if not (beside / name).exists():
                    return original
                # A stranger's file of the same name beside the study's new place is not our image.
                if (original / name).exists() and not stamp(beside / name).same_content(first):
                    return original
            self._found[key] = beside
        return self._found[key]


def without_files(stored: dict[str, Any]) -> Link:
    """What an encoded link says of its content. Its paths take several times as long to decode."""
    sheet, markers = _restored(Sheet, stored.get("sheet")), _restored(Markers, stored.get("markers"))
    source = Source((), stored["series"], stored["time"], sheet, stored.get("plane"))
    return Link(source, (), stored["content"], markers=markers)


def _restored(kind: Callable[..., Parts], parts: list[Any] | None) -> Parts | None:
    """A named tuple from JSON, which made lists of it and of its tuples."""
    return kind(*(tuple(part) if isinstance(part, list) else part for part in parts)) if parts else None


def absent(folder: Path, names: Iterable[str]) -> list[Path]:
    """Those of the files that the folder lacks. One listing answers for a whole plate."""
    names_in = (lambda _: [path.name for path in folder.iterdir()]) if in_bucket(folder) else os.listdir
    present = names_in(folder) if folder.is_dir() else ()
    return [folder / name for name in sorted(set(names).difference(present))]


def _untouched(path: Path, known: Stamp) -> bool:
    status = path.stat()
    return (status.st_size, status.st_mtime_ns) == (known.size, known.modified)


def _with_paths(source: Source, places: Mapping[Path, Path]) -> Source:
    return replace(source, files=tuple(tuple(places.get(path, path) for path in stack) for stack in source.files))
