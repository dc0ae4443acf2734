"""Joining an export's compartments by image and parent id, never by position, an image at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, PREFIX, SITE, TIME, WELL, X, Y
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.cellprofiler.compartments import Compartment, Key, Link, links_from, read_compartments
from phenolens.formats.cellprofiler.exports import (
    COMBINED,
    IMAGE_NUMBER,
    NUMBER,
    OBJECT_NUMBER,
    TABLE_NUMBER,
    Classes,
    Export,
)
from phenolens.formats.tables.keys import find_keys, key_columns, metadata_name
from phenolens.formats.tables.spool import Spool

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


def read_export(export: Export, problems: list[Problem], unread: list[str]) -> Iterator[ExportedImage]:
    """Each image with its cells, which may be none.

    Objects that are left out are added to `problems`, and columns that are not about cells to `unread`.
    """
    spool, table = Spool(), export.images()
    compartments = [own for objects in export.objects for own in read_compartments(objects, spool)]
    unread += table.notes
    if not compartments or IMAGE_NUMBER not in table.frame.columns:
        raise InputError(f"{export.path} comes with no measured objects. Export them from CellProfiler too.")
    ranks = {name.casefold(): rank for rank, name in enumerate(_WHOLE_CELLS)}
    base = min(compartments, key=lambda own: (ranks.get(own.name.casefold(), len(ranks)), -own.count))
    links = links_from(base, [own for own in compartments if own is not base])
    if apart := {own.name for own in compartments} - {base.name, *(link.compartment.name for link in links)}:
        complaint = f"left out {listing(sorted(apart))}, as {base.name} do not have exactly one of those each"
        problems.append(Problem(str(export.path), complaint))
    metadata = [name for name in table.frame.columns if name.startswith(PREFIX) and name not in _ABOUT_THE_FILE]
    keys = {key: name for key, name in find_keys(metadata).items() if key != IMAGE}
    places = pl.DataFrame(key_columns(table, keys)).to_dicts() or [{}] * table.frame.height
    seen, classed = set(), Counter[str]()
    for row, place in zip(table.frame.iter_rows(named=True), places, strict=True):
        if (key := (row.get(TABLE_NUMBER), _whole(row[IMAGE_NUMBER], table.where))) in seen:
            raise InputError(f"{table.where} lists image {key[1]} twice. Add each run of CellProfiler on its own.")
        seen.add(key)
        sizes = [name.removeprefix("Width_") for name in row if name.startswith("Width_") and row[name]]
        files = {name.removeprefix("FileName_"): row[name] for name in row if name.startswith("FileName_")}
        cells = _cells(base, links, export.classes, key, f"{export.path}, image {key[1]}")
        classed.update({column.name: column.count() for column in cells.select(cs.string())})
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
    for each in export.classes:
        if (lost := each.table.height - classed[each.table.columns[-1]]) > 0:
            problems.append(
                Problem(str(each.path), f"left out the class of {counted(lost, 'object')} not among the cells")
            )


def plate_name(export: Export) -> str:
    """For an export that names no plate: its folder's name, or its file's unless that is the default."""
    origin = export.origin.resolve()
    if origin.is_file():
        return origin.parent.name if origin.stem == "DefaultDB" else origin.stem
    return origin.name


def _cells(
    base: Compartment, links: Sequence[Link], classes: Sequence[Classes], image: Key, where: str
) -> pl.DataFrame:
    cells, number = base.of(image), base.number
    if cells[number].has_nulls() or cells[number].is_duplicated().any():
        raise InputError(f"{where}: objects of {base.name} share a number. Add each run of CellProfiler on its own.")
    for link in links:
        theirs = link.compartment.of(image).with_columns(pl.col(link.theirs).alias(_PARENT))
        single = theirs.filter(pl.col(_PARENT).is_unique())
        cells = cells.join(single, left_on=link.ours, right_on=_PARENT, how="left", maintain_order="left")
    for each in classes:
        own = each.table.filter(pl.col(IMAGE_NUMBER) == image[1])
        own = own.filter(pl.col(TABLE_NUMBER) == image[0]) if TABLE_NUMBER in own.columns and image[0] else own
        ours = each.compartment + NUMBER if each.compartment + NUMBER in cells.columns else number
        cells = cells.join(own[:, -2:], left_on=ours, right_on=OBJECT_NUMBER, how="left", maintain_order="left")
    centres = [f"{name}_{kind}_Center_" for kind in ("Location", "AreaShape") for name in (base.name, *_WHOLE_CELLS)]
    centre = next((name for name in centres if f"{name}X" in cells.columns and f"{name}Y" in cells.columns), None)
    positions = [pl.col(f"{centre}X").alias(X), pl.col(f"{centre}Y").alias(Y)] if centre else []
    features = ~cs.contains(NUMBER, "_Parent_")
    return cells.select(pl.col(number).cast(pl.UInt32).alias(LABEL), *positions, features).sort(LABEL)


def _whole(number: str | None, where: str) -> int:
    if not (number or "").removesuffix(".0").isdecimal():
        raise InputError(f"{where}: '{number or ''}' is not an image's number. Export it from CellProfiler again.")
    return int(float(str(number)))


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
