"""Joining an export's compartments by image and parent id, never by position, an image at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, PREFIX, SITE, TIME, WELL, X, Y
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.cellprofiler.exports import (
    COMBINED,
    DATABASES,
    IMAGE_NUMBER,
    OBJECT_NUMBER,
    TABLE_NUMBER,
    Export,
    Objects,
)
from phenolens.formats.tables.keys import find_keys, key_columns, metadata_name
from phenolens.formats.tables.spool import Spool, Spooled

Key = tuple[str | None, int]

_WHOLE_CELLS = (COMBINED, "Cells", "Cell", "Nuclei", "Nucleus")
_ABOUT_THE_FILE = {f"{PREFIX}{name}" for name in ("Frame", "Series", "FileLocation", "ChannelNumber", "Channel")}
_PARENT = "\0parent"


@dataclass(frozen=True)
class ExportedImage:
    number: str
    place: dict[str, str]
    """Its plate, well, site and time, where the table of images has them."""
    samples: dict[str, str | None]
    """Its other metadata."""
    files: dict[str, str]
    """The names of its files, by channel."""
    cells: pl.DataFrame


@dataclass(frozen=True)
class _Compartment:
    name: str
    empty: pl.DataFrame
    by_image: dict[Key, list[Spooled]]

    @classmethod
    def read(cls, objects: Objects, spool: Spool) -> "_Compartment":
        """One pass over the table, whose rows may be in any order."""
        empty, by_image = pl.DataFrame(), dict[Key, list[Spooled]]()
        for batch in objects.batches():
            batch = batch if TABLE_NUMBER in batch.columns else batch.with_columns(pl.lit(None).alias(TABLE_NUMBER))
            images = batch.cast({IMAGE_NUMBER: pl.Int64}).partition_by(
                TABLE_NUMBER, IMAGE_NUMBER, as_dict=True, include_key=False
            )
            for (table, image), rows in images.items():
                named = _prefixed(rows, objects.name)
                empty = named.clear()
                by_image.setdefault((table, image), []).append(spool.put(named))
        return cls(objects.name, empty, by_image)

    @property
    def count(self) -> int:
        return sum(part.height for parts in self.by_image.values() for part in parts)

    def of(self, image: Key) -> pl.DataFrame:
        return pl.concat([self.empty, *(part.load() for part in self.by_image.get(image, ()))])


@dataclass(frozen=True)
class _Link:
    compartment: _Compartment
    ours: str
    theirs: str


def read_export(export: Export, problems: list[Problem]) -> Iterator[ExportedImage]:
    """Each image with its cells, which may be none. What is left out is added to `problems`."""
    spool, table = Spool(), export.images()
    compartments = [own for objects in export.objects if (own := _Compartment.read(objects, spool)).count]
    if not compartments or IMAGE_NUMBER not in table.frame.columns:
        raise InputError(f"{export.path} comes with no measured objects. Export them from CellProfiler too.")
    ranks = {name.casefold(): rank for rank, name in enumerate(_WHOLE_CELLS)}
    base = min(compartments, key=lambda own: (ranks.get(own.name.casefold(), len(ranks)), -own.count))
    links = _links(base, [own for own in compartments if own is not base])
    if apart := {own.name for own in compartments} - {base.name, *(link.compartment.name for link in links)}:
        complaint = f"left out {listing(sorted(apart))}, which {base.name} do not have exactly one of"
        problems.append(Problem(str(export.path), complaint))
    metadata = [name for name in table.frame.columns if name.startswith(PREFIX) and name not in _ABOUT_THE_FILE]
    keys = {key: name for key, name in find_keys(metadata).items() if key != IMAGE}
    places = pl.DataFrame(key_columns(table, keys)).to_dicts() or [{}] * table.frame.height
    seen = set()
    for row, place in zip(table.frame.iter_rows(named=True), places, strict=True):
        if (key := (row.get(TABLE_NUMBER), int(float(row[IMAGE_NUMBER])))) in seen:
            raise InputError(f"{table.where} lists image {key[1]} twice. Add each run of CellProfiler on its own.")
        seen.add(key)
        sizes = [name.removeprefix("Width_") for name in row if name.startswith("Width_") and row[name]]
        files = {name.removeprefix("FileName_"): row[name] for name in row if name.startswith("FileName_")}
        cells = _cells(base, links, key, f"{export.path}, image {key[1]}")
        yield ExportedImage(
            str(key[1]),
            {name: place[name] for name in (PLATE, WELL, SITE, TIME) if name in place},
            {metadata_name(name): row[name] for name in metadata if name not in keys.values()},
            {channel: file for channel, file in files.items() if file and (channel in sizes or not sizes)},
            _with_border(cells, row, sizes[0]) if sizes else cells,
        )
    if strays := sum(part.height for key, parts in base.by_image.items() if key not in seen for part in parts):
        problems.append(
            Problem(str(export.path), f"left out {counted(strays, 'cell')} of images that it does not list")
        )


def plate_name(export: Export) -> str:
    """For an export that names no plate: its folder's name, or its database's unless that is the default."""
    origin = export.origin.resolve()
    if origin.suffix.lower() in DATABASES:
        return origin.parent.name if origin.stem == "DefaultDB" else origin.stem
    return origin.name


def _prefixed(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """With the compartment before each column, as a database has it, and the id as `<name>_Number_Object_Number`."""
    if OBJECT_NUMBER in rows.columns:
        own = f"{name}_Number_Object_Number"
        rows = rows.drop(own, "Number_Object_Number", strict=False).rename({OBJECT_NUMBER: own})
    if name != COMBINED:
        rows.columns = [column if column.startswith(f"{name}_") else f"{name}_{column}" for column in rows.columns]
    return rows


def _links(base: _Compartment, others: Sequence[_Compartment]) -> list[_Link]:
    """A compartment joins if it is the parent of one that has, or else its child and as numerous as the cells."""
    links, joined, waiting = [], [base], list(others)
    for known in joined:
        for other in list(waiting):
            up, down = f"{known.name}_Parent_{other.name}", f"{other.name}_Parent_{known.name}"
            if up in known.empty.columns:
                links.append(_Link(other, up, f"{other.name}_Number_Object_Number"))
            elif down in other.empty.columns and (other.count == base.count or other.name.lower() == "cytoplasm"):
                links.append(_Link(other, f"{known.name}_Number_Object_Number", down))
            else:
                continue
            joined.append(other)
            waiting.remove(other)
    return links


def _cells(base: _Compartment, links: Sequence[_Link], image: Key, where: str) -> pl.DataFrame:
    cells, number = base.of(image), f"{base.name}_Number_Object_Number"
    if cells[number].has_nulls() or cells[number].is_duplicated().any():
        raise InputError(f"{where}: objects of {base.name} share a number. Add each run of CellProfiler on its own.")
    for link in links:
        theirs = link.compartment.of(image).with_columns(pl.col(link.theirs).alias(_PARENT))
        single = theirs.filter(pl.col(_PARENT).is_unique())
        cells = cells.join(single, left_on=link.ours, right_on=_PARENT, how="left", maintain_order="left")
    centres = [f"{name}_{kind}_Center_" for kind in ("Location", "AreaShape") for name in (base.name, *_WHOLE_CELLS)]
    centre = next((name for name in centres if f"{name}X" in cells.columns and f"{name}Y" in cells.columns), None)
    positions = [pl.col(f"{centre}X").alias(X), pl.col(f"{centre}Y").alias(Y)] if centre else []
    features = ~cs.contains("_Number_Object_Number", "_Parent_")
    return cells.select(pl.col(number).cast(pl.UInt32).alias(LABEL), *positions, features).sort(LABEL)


def _with_border(cells: pl.DataFrame, image: Mapping[str, str], channel: str) -> pl.DataFrame:
    """Where CellProfiler measured bounding boxes, whose maximum is one past the last pixel."""
    boxes = [f"{name}_AreaShape_BoundingBox" for name in _WHOLE_CELLS]
    box = next((name for name in boxes if f"{name}Minimum_X" in cells.columns), None)
    if box is None or not image.get(f"Height_{channel}"):
        return cells
    cut = [
        (pl.col(f"{box}Minimum_{axis}") <= 0) | (pl.col(f"{box}Maximum_{axis}") >= float(image[f"{side}_{channel}"]))
        for axis, side in (("X", "Width"), ("Y", "Height"))
    ]
    return cells.with_columns(pl.any_horizontal(cut).alias(BORDER))
