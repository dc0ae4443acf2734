"""CellProfiler's LoadData tables: a row for each field, with the file of each channel."""

import gzip
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from phenolens.buckets import as_path, in_bucket
from phenolens.errors import InputError, counted, listing
from phenolens.formats.discovery.folders import image_files, telling_folder
from phenolens.formats.discovery.found import UNLISTED, Discovery, FoundImage
from phenolens.formats.discovery.names import field_name, safe_name, unpadded
from phenolens.formats.discovery.relocation import could_be_plate, relocated
from phenolens.formats.discovery.stacks import Plane, in_given_order, stacked
from phenolens.formats.images import image_stem
from phenolens.formats.images.calibration import microns
from phenolens.wells import parse_well, well_at

_NAMED = re.compile(r".*load[ _-]?data.*\.(csv|csv\.gz|parquet)", re.IGNORECASE)
_FILE_COLUMN = re.compile(r"(?:Image_)?(?:FileName|URL)_(.+)", re.IGNORECASE)
_OWN_COLUMN = re.compile(r"(Image_)?(FileName|PathName|URL|Metadata|Frame|Series|Group)_.+", re.IGNORECASE)
_LONGEST_HEADER = 1 << 16
PARTS = {
    "plate": ("plate", "barcode"),
    "well": ("well",),
    "row": ("row", "wellrow"),
    "column": ("col", "column", "wellcolumn"),
    "site": ("site", "fieldid", "field"),
    "time": ("time", "timepoint", "timepointid"),
    "z": ("planeid", "zplane", "plane", "z"),
}
"""The `Metadata_` columns that place a field, best first."""


class Row(NamedTuple):
    files: dict[str, PurePosixPath]
    """By channel, as the table states them."""
    parts: dict[str, str]
    extra: dict[str, str]
    """The other metadata."""


def is_load_data(path: Path) -> bool:
    """By its name, or by a header that names files and no measurement."""
    if _NAMED.fullmatch(path.name):
        return path.is_file()
    if path.name.lower().endswith((".csv", ".csv.gz")):
        with suppress(OSError, EOFError), path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if path.suffix == ".gz" else stored
            header = re.findall(r'[^,;\t"\r\n]+', file.readline(_LONGEST_HEADER).decode("utf-8-sig", "replace"))
            return any(map(_FILE_COLUMN.fullmatch, header)) and all(map(_OWN_COLUMN.fullmatch, header))
    return False


def listed_images(
    tables: Sequence[Path], places: Sequence[Path], channel_names: Sequence[str] | None, exclude: Sequence[Path]
) -> Discovery:
    """The fields of these tables. Files that are not where they say are sought in `places`, or else beside them."""
    rows = {table: list(_rows(table)) for table in tables}
    stated = {file: table for table, own in rows.items() for row in own for file in row.files.values()}
    if not stated:
        raise InputError(f"{listing(tables)} lists no image files. Give it a row for each field.")
    files = _present({file: _stated_place(file, table) for file, table in stated.items()})
    found = Discovery(namings=["a LoadData table"])
    if places or len(files) < len(stated):
        roots = places or sorted({table.parent for table in tables})
        local = [file for root in roots for file in (image_files(root, exclude)[0] if root.is_dir() else [root])]
        moved = _of_their_plates(relocated(stated, local), rows.values(), roots)
        if not places:  # A folder that is where the table says is not filled up from another.
            present = {file.parent for file in files}
            moved = {file: here for file, here in moved.items() if file.parent not in present}
        files = moved if places else moved | files
        if moved:
            found.namings[0] += f", with its files under {listing(roots)}"
        for file in set(local).difference(files.values()) if places else ():
            found.leave_out(file, UNLISTED)
    if not files and not places:  # Copies on this machine come first, and need no network.
        files = _present({file: as_path(file) for file in stated if in_bucket(file)})
    if not files:
        raise InputError(
            f"{listing(tables)} lists {counted(len(stated), 'file')}, such as {next(iter(stated))}, but none is "
            "found in a folder of its plate, or not in one place only. Give the folder of the images after the table."
        )
    for table, own in rows.items():
        _add_fields(table, own, files, channel_names, found)
    return found


def _of_their_plates(
    moved: dict[PurePosixPath, Path], tables: Iterable[list[Row]], roots: Sequence[Path]
) -> dict[PurePosixPath, Path]:
    """Without the files that may be another plate's, of the same names."""
    fields = [row for rows in tables for row in rows if row.parts.keys() & {"well", "row"}]
    plates = {file: row.parts.get("plate", "") for row in fields for file in row.files.values()}
    fits = cache(partial(could_be_plate, given={telling_folder(root) for root in roots}))
    return {
        file: here for file, here in moved.items() if file not in plates or fits(plates[file], file.parent, here.parent)
    }


def _stated_place(file: PurePosixPath, table: Path) -> Path:
    return as_path(file) if in_bucket(table) and in_bucket(file) else as_path(table.parent / file)


def _present(places: dict[PurePosixPath, Path]) -> dict[PurePosixPath, Path]:
    """Those that are files. In a bucket, one listing answers for a whole folder."""
    folders = {place.parent for place in places.values() if in_bucket(place)}
    listed = {file for folder in folders if folder.is_dir() for file in folder.iterdir()}
    # os.path takes a name that is too long, or a folder that is closed to us, as no file.
    return {file: place for file, place in places.items() if place in listed or os.path.isfile(place)}  # noqa: PTH113


def _rows(table: Path) -> Iterator[Row]:
    from phenolens.formats.tables import read_table

    frame = read_table(table, text_columns=lambda _: True)
    channels = list(dict.fromkeys(match[1] for name in frame.columns if (match := _FILE_COLUMN.fullmatch(name))))
    if not channels:
        raise InputError(
            f"{table} has no FileName_ or URL_ column. Give it one for each channel, as CellProfiler does."
        )
    original = all(re.match(r"Orig.|Illum", channel) for channel in channels)
    names = {channel: channel.removeprefix("Orig" if original else "") for channel in channels}
    metadata = [name for name in frame.columns if name.casefold().startswith("metadata_")]
    bare = {name: name.partition("_")[2] for name in metadata if name.rpartition("_")[2] not in channels}
    for typed in frame.iter_rows(named=True):
        cells = {name.casefold().removeprefix("image_"): text for name, text in typed.items() if text}
        if any(text != "0" for name, text in cells.items() if name.startswith(("frame_", "series_"))):
            raise InputError(f"{table} picks frames or series out of its files. Add those files themselves.")
        files = {names[channel]: file for channel in channels if (file := _file(cells, channel.casefold()))}
        stated = {part: [cells.get(f"metadata_{name}") for name in spellings] for part, spellings in PARTS.items()}
        parts = {part: text for part, texts in stated.items() if (text := next(filter(None, texts), None))}
        # pandas writes whole numbers with a point in a column that has a gap.
        parts |= {part: text.removesuffix(".0") for part, text in parts.items() if part != "plate"}
        extra = {own: typed[name] for name, own in bare.items() if typed[name] and not _is_part(own)}
        if files:
            yield Row(files, parts, extra)


def _is_part(name: str) -> bool:
    return any(name.casefold() in names for names in PARTS.values())


def _file(cells: dict[str, str], channel: str) -> PurePosixPath | None:
    """None for an illumination function, which CellProfiler lists like a channel. Any URL but S3's is only a path."""
    if name := cells.get(f"filename_{channel}"):
        text = f"{cells.get(f'pathname_{channel}', '.')}/{name}"
    else:
        text = re.sub(r"^file:(//)?(/(?=\w:))?", "", unquote(cells.get(f"url_{channel}", "")))
    if not text or text.lower().endswith((".npy", ".mat")):
        return None
    return PurePosixPath(text.replace("\\", "/"))


def _add_fields(
    table: Path,
    rows: Sequence[Row],
    files: dict[PurePosixPath, Path],
    channel_names: Sequence[str] | None,
    found: Discovery,
) -> None:
    channels = in_given_order(list(dict.fromkeys(channel for row in rows for channel in row.files)), channel_names)
    fields = _fields(table, rows, found)
    kept = _describing_wells(fields)
    absent = []
    for (name, *place), members in fields.items():
        planes = [
            Plane(files[file], channel, unpadded(row.parts.get("z", "")))
            for row in members
            for channel, file in row.files.items()
            if file in files
        ]
        if not planes:
            absent.append(name)
        elif lost := [file for row in members for file in row.files.values() if file not in files]:
            found.leave_out(name, f"no file is found for {listing(lost, 3)}")
        elif source := stacked(name, planes, channels, found):
            own = members[0].extra
            size = microns(own.get("ImageResolutionX"), own.get("ImageResolutionY"), "m")
            extra = {column: text for column, text in own.items() if column in kept}
            plate, well, site, time = (part or None for part in place)
            found.images.append(FoundImage(name, source, tuple(channels), plate, well, site, time, extra, size))
    if absent:
        found.leave_out(table, f"lists {counted(len(absent), 'field')} with no file: {listing(absent, 24)}")


_Field = tuple[str, str, str, str, str]
"""An image's name, plate, well, site and time."""


def _fields(table: Path, rows: Sequence[Row], found: Discovery) -> dict[_Field, list[Row]]:
    """With no site, a well's rows are numbered. With no well, an image is named after its first file."""
    fields: dict[_Field, list[Row]] = defaultdict(list)
    counts: Counter[tuple[str, ...]] = Counter()
    default = telling_folder(table.parent).name
    timed = len({row.parts.get("time") for row in rows}) > 1
    for row in rows:
        parts, first = row.parts, next(iter(row.files.values()))
        site, time = unpadded(parts.get("site", "")), unpadded(parts.get("time", "")) if timed else ""
        if not parts.keys() & {"well", "row"}:
            name = image_stem(Path(first.name))
            counts[name,] += 1
            fields[
                safe_name(name + f"_{counts[name,]}" * (counts[name,] > 1)), parts.get("plate", ""), "", site, time
            ] = [row]
        elif well := parse_well(parts.get("well", "")) or well_at(parts.get("row", ""), parts.get("column", "")):
            plate = parts.get("plate", default)
            counts[key := (plate, str(well), time, parts.get("z", ""))] += 1
            site = site or str(counts[key])
            fields[field_name(plate, str(well), site, time), plate, str(well), site, time].append(row)
        else:
            found.leave_out(first.name, f"{table.name} gives it a well that no plate has")
    return fields


def _describing_wells(fields: dict[_Field, list[Row]]) -> set[str]:
    """The metadata that no well has two values of. The rest, such as the stage's position, is not about samples."""
    values = defaultdict(set)
    for (name, plate, well, _, _), rows in fields.items():
        for row in rows:
            for column, text in row.extra.items():
                values[column, plate, well or name].add(text)
    return {column for column, *_ in values} - {column for (column, *_), texts in values.items() if len(texts) > 1}
