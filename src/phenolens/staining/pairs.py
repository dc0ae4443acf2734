"""The table of pairs: which H&E image goes with which real stain, and to what group they belong."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from phenolens.columns import bare, is_predicted
from phenolens.errors import InputError, counted, listing
from phenolens.formats.images import Image, Source, open_image
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.reading import TableLike, load_typed
from phenolens.formats.tables.table import Table
from phenolens.imaging.deconvolution import DAB
from phenolens.imaging.tissue import is_brightfield_image
from phenolens.staining.slides import Slide
from phenolens.staining.stain import Stain

_TARGET = re.compile(r"target(?:[ _]+(\S.*))?", re.IGNORECASE)
_VOTERS = 5
_COLUMNS = "It needs the columns source, group, and either target or one target_<marker> for each marker."


class Pair(NamedTuple):
    source: Path
    targets: tuple[Path, ...]
    group: str
    names: tuple[str, ...] = ()
    """Of the markers, if the table's columns or the user gave them."""

    @contextmanager
    def open_target(self, stain: Stain) -> Iterator[Slide]:
        with open_image(self.targets[0] if len(self.targets) == 1 else Source.of(*self.targets)) as image:
            if any(map(is_predicted, image.channels)):
                raise InputError(f"{self.targets[0]} is a virtual stain. Give the real one as the target.")
            if stain.brightfield:
                yield Slide.in_colour(image)
            elif image.dtype != stain.dtype:
                raise InputError(
                    f"{self.targets[0]} holds {image.dtype}, but the stain is {stain.dtype}. "
                    "Intensities must be comparable: export all targets in the same way."
                )
            else:
                yield Slide(image, stain.markers, self._picks(image, stain.markers))

    def _picks(self, image: Image, markers: Sequence[str]) -> list[Sequence[int]]:
        """Each marker's channels: one, or the three of a file in colour."""
        names, where = self.names or image.channels, "The table of pairs" if self.names else self.targets[0]
        each, spare = divmod(len(image.channels), len(names))
        if spare or not (each == 1 or (each == 3 and len(names) == len(self.targets))):
            raise InputError(
                f"There are {counted(len(image.channels), 'channel')} in {listing(self.targets)}, for "
                f"{listing(names)}. Give one channel for each marker."
            )
        folded = [name.casefold() for name in names]
        if lacking := [marker for marker in markers if marker.casefold() not in folded]:
            raise InputError(
                f"{where} has {listing(names)}, but not {listing(lacking)}. "
                "Name every marker, in a column target_<marker> or with --channels."
            )
        places = [names.index(marker) if marker in names else folded.index(marker.casefold()) for marker in markers]
        return [range(each * place, each * (place + 1)) for place in places]


@dataclass(frozen=True)
class Pairs:
    where: str
    rows: list[Pair]

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows[0].names

    @property
    def files(self) -> list[Path]:
        return [path for pair in self.rows for path in (pair.source, *pair.targets)]

    def stain(self) -> Stain:
        """What the targets show, judged by a few of them."""
        votes = []
        for pair in self.rows[:: -(-len(self.rows) // _VOTERS)]:
            with open_image(pair.targets[0]) as image:
                channels, dtype = image.channels, image.dtype.name
                votes.append(len(channels) == 3 and len(self.names) != 3 * len(pair.targets) and _is_bright(image))
        if 2 * sum(votes) <= len(votes):
            return Stain(self.names or channels, False, dtype)
        if len(self.names) > 1:
            raise InputError(f"The targets in {self.where} are brightfield. Train one model for each DAB stain.")
        return Stain(self.names or (DAB,), True, "uint8")


def _is_bright(image: Image) -> bool:
    return image.dtype.kind == "u" and is_brightfield_image(image)


def read_pairs(source: TableLike, channels: str | Sequence[str] | None = None) -> Pairs:
    """Paths are relative to the table's own folder, or else to the current one. Rows are sorted by group and source."""
    table = load_typed(source, lambda name: spelling(name) in ("source", "group") or bool(_marker(name)))
    headings = table.frame.columns
    targets = {name: match[1] for name in headings if (match := _marker(name))}
    found = {key: named(headings, [key]) for key in ("source", "group")} | {"target": list(targets)}
    if lacking := [key for key, names in found.items() if not names]:
        raise InputError(f"{table.where} has no column {listing(lacking)}, only {listing(headings)}. {_COLUMNS}")
    names = _marker_names(table, list(targets.values()), channels)
    if table.frame.is_empty():
        raise InputError(f"{table.where} lists no pairs. Add a row for each H&E image.")
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    used = table.frame.select(found["group"][0], found["source"][0], *targets)
    rows, first_seen = [], dict[Path, int]()
    for row, cells in enumerate(used.iter_rows()):
        if None in cells:
            raise InputError(f"{table.at(row)}: {used.columns[cells.index(None)]} is empty. Fill it, or drop the row.")
        paths = [_located(typed, folder, table.at(row)) for typed in cells[1:]]
        if (earlier := first_seen.setdefault(paths[0].resolve(), row)) != row:
            raise InputError(f"{table.at(row)}: {cells[1]} is also on {table.place(earlier)}. List each source once.")
        rows.append(Pair(paths[0], tuple(paths[1:]), cells[0], names))
    return Pairs(table.where, sorted(rows, key=lambda pair: (pair.group, pair.source)))


def _marker(heading: str) -> re.Match[str] | None:
    return _TARGET.fullmatch(bare(heading))


def _marker_names(table: Table, suffixes: list[str | None], channels: str | Sequence[str] | None) -> tuple[str, ...]:
    if None in suffixes and len(suffixes) > 1:
        raise InputError(f"{table.where} has both target and target_<marker>. {_COLUMNS}")
    if channels and None not in suffixes:
        raise InputError(f"The columns of {table.where} already name the markers. Leave out --channels.")
    typed = channels.split(",") if isinstance(channels, str) else channels
    names = tuple(name.strip() for name in typed or filter(None, suffixes))
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise InputError(f"The markers of {table.where} are {listing(names)}. Give each a name of its own.")
    return names


def _located(typed: str, folder: Path, where: str) -> Path:
    spellings = Path(typed).expanduser(), Path(typed.replace("\\", "/"))
    for path in (base / spelled for base in (folder, Path()) for spelled in spellings):
        if path.exists():
            return path.absolute()
    raise InputError(f"{where}: {typed} does not exist. Give its path in full, or from the table's folder.")
