"""From file names to the fields of plates. No image is opened."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from phenolens.errors import InputError, listing
from phenolens.formats.discovery.folders import telling_folder
from phenolens.formats.discovery.found import Discovery, FoundImage
from phenolens.formats.discovery.names import digest, field_name, told_apart, unpadded
from phenolens.formats.discovery.namings import INDEXED, Naming
from phenolens.formats.discovery.sidecars import Sidecar, find_index, read_sidecar
from phenolens.formats.discovery.stacks import Plane, in_given_order, stacked
from phenolens.formats.images import natural_key
from phenolens.wells import PLATE_SHAPES, Well, parse_well, well_at

_HARMONY_FOLDER = re.compile(r"(?P<barcode>.+?)__\d{4}-\d\d-\d\dT[\d_]+-(?P<run>Measurement ?\w+)")
_FOLDER_PART = re.compile(r"timepoint_(?P<time>\d+)|zstep_(?P<z>\d+)|(?P<flat>projections?|mips?)", re.I)
_CHANNEL_FOLDER = re.compile(r"(channel|ch|w)[ _-]?\d+", re.I)
_SUBWELL = re.compile(r"([a-h])(\d\d)\.([a-d])([1-4])", re.I)
_FIRST_TIME = "1"


class NamedFile(NamedTuple):
    """A file, and the parts and the user's own groups that a naming found in its name."""

    path: Path
    naming: Naming
    parts: dict[str, str]
    extra: dict[str, str]


class _Plate(NamedTuple):
    """One acquisition. Files in different folders are different plates, whatever they are called."""

    name: str
    folder: Path
    naming: Naming


def plate_fields(files: Sequence[NamedFile], channel_names: Sequence[str] | None, size: int | None) -> Discovery:
    """One image for each plate, well, site and time point."""
    plates = _by_plate(files)
    found = Discovery()
    sidecars = {plate: _sidecar(plate, members, found) for plate, members in plates.items()}
    # The name of a folder is the last resort.
    stated = {plate: (plate.name == plate.folder.name and sidecars[plate].plate) or plate.name for plate in plates}
    names = told_apart(stated, lambda plate: _longer_names(plate._replace(name=stated[plate])))
    for plate, members in plates.items():
        found.extend(_fields(names[plate], plate, members, sidecars[plate], channel_names, size))
    return found


def _sidecar(plate: _Plate, files: Sequence[NamedFile], found: Discovery) -> Sidecar:
    """What the index among a plate's files says. With none, or a damaged one, the files' names have to do."""
    folder = files[0].path.parent
    if plate.naming in INDEXED and (
        index := find_index(folder, *(folder.parent, plate.folder) * (folder != plate.folder))
    ):
        try:
            sidecar = read_sidecar(index)
        except InputError as error:
            found.leave_out(index, f"not used for channel names or pixel size: {error}")
        else:
            present = {file.path.name for file in files}
            if sidecar.lists_any(present):  # Another plate's index may lie in the same folder.
                found.left_out.extend(sidecar.gaps(present))
                return sidecar
    return Sidecar(folder)


def _by_plate(files: Sequence[NamedFile]) -> dict[_Plate, list[NamedFile]]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[str(file.path).removesuffix(file.path.name)].append(file)
    plates: dict[_Plate, list[NamedFile]] = defaultdict(list)
    for members in by_folder.values():
        folder = _plate_folder(members)
        harmony = _HARMONY_FOLDER.match(folder.name)
        by_name = defaultdict(list)
        for file in _with_folder_parts(members, folder):
            by_name[file.parts.get("plate", ""), file.naming.title].append(file)
        for (name, _), group in by_name.items():
            naming = group[0].naming
            # A user whose pattern captures the plate has said which files belong together.
            home = Path() if name and naming.custom else folder
            plates[_Plate(name or (harmony["barcode"] if harmony else folder.name), home, naming)] += group
    return plates


def _plate_folder(files: Sequence[NamedFile]) -> Path:
    """The plate's own folder, above any that it has for each well or channel."""
    wells = {_well(file.parts, PLATE_SHAPES[96][1]) for file in files}
    channels = {file.parts.get("channel", "").casefold() for file in files}
    folder = telling_folder(files[0].path.parent)
    while wells == {str(parse_well(folder.name))} or (
        len(channels) == 1 and (folder.name.casefold() in channels or _CHANNEL_FOLDER.fullmatch(folder.name))
    ):
        if folder.parent == folder:
            break
        folder = telling_folder(folder.parent)
    return folder


def _with_folder_parts(files: list[NamedFile], plate_folder: Path) -> list[NamedFile]:
    """ImageXpress keeps time and depth in folders' names, with projections in ZStep_0 or above the steps."""
    parts: dict[str, str] = {}
    for name in files[0].path.parent.relative_to(plate_folder).parts:
        if match := _FOLDER_PART.fullmatch(name):
            flat = match["flat"] or match["z"] == "0"
            parts |= {"z": ""} if flat else {part: text for part, text in match.groupdict().items() if text}
    return [file._replace(parts=file.parts | parts) for file in files] if parts else files


def _longer_names(plate: _Plate) -> Iterator[str]:
    harmony = _HARMONY_FOLDER.match(plate.folder.name)
    if harmony:
        yield f"{plate.name}_{harmony['run'].replace(' ', '')}"
    for folder in (plate.folder, *plate.folder.parents)[:4]:
        if folder.name not in (plate.name, ""):
            yield f"{plate.name}_{folder.name}"
    yield f"{plate.name}_{digest(repr(plate))}"


def _fields(
    name: str,
    plate: _Plate,
    files: list[NamedFile],
    sidecar: Sidecar,
    channel_names: Sequence[str] | None,
    wells: int | None,
) -> Discovery:
    columns, assumption = _plate_columns(plate.folder, files, wells)
    found = Discovery(namings=[plate.naming.title + assumption])
    fields = defaultdict(list)
    for file in files:
        if well := _well(file.parts, columns):
            site = unpadded(file.parts.get("site", "1"))
            site = f"{unpadded(file.parts['roi'])}-{site}" if "roi" in file.parts else site
            fields[well, site, unpadded(file.parts.get("time", ""))].append(file)
        else:
            found.leave_out(file.path, "its name gives a well that no plate has")
    planes, channels = _planes(fields)
    channels = in_given_order(in_given_order(channels, channel_names), channel_names, sidecar.named)
    labels = tuple(map(sidecar.named, channels)) if all(channels) else None
    size = sidecar.pixel_size(channels)
    # An imager numbers even a lone time point. The first is never in an image's name, which therefore
    # stays the same when later ones arrive.
    unnamed = {""} if plate.naming.custom else {"", _FIRST_TIME}
    timed = any(time not in unnamed for _, _, time in fields)
    for (well, site, time), members in fields.items():
        image = field_name(name, well, site, "" if time in unnamed else time)
        if source := stacked(image, planes[well, site, time], channels, found):
            when = time if timed and time else None
            found.images.append(FoundImage(image, source, labels, name, well, site, when, shared_extra(members), size))
    return found


def shared_extra(files: Sequence[NamedFile]) -> dict[str, str]:
    """The user's own groups, where all of an image's files agree."""
    return {
        group: text for group, text in files[0].extra.items() if all(file.extra.get(group) == text for file in files)
    }


_Field = tuple[str, str, str]


def _planes(fields: dict[_Field, list[NamedFile]]) -> tuple[dict[_Field, list[Plane]], list[str]]:
    """Each field's planes, and the plate's channels in order.

    A channel that one field has under two numbers or from two steps becomes two channels.
    """
    repeated = set()
    for files in fields.values():
        counts = Counter(channel for channel, _ in {_acquisition(file) for file in files})
        repeated |= {channel for channel, count in counts.items() if count > 1}
    planes = defaultdict(list)
    numbers: dict[str, set[str]] = defaultdict(set)
    for field, files in fields.items():
        for file in files:
            channel, variant = _acquisition(file)
            channel = f"{channel}_{variant}" if channel in repeated else channel
            numbers[channel].add(file.parts.get("order", ""))
            planes[field].append(Plane(file.path, channel, unpadded(file.parts.get("z", ""))))
    return planes, sorted(numbers, key=lambda channel: (min(map(natural_key, numbers[channel])), natural_key(channel)))


def _acquisition(file: NamedFile) -> tuple[str, str]:
    parts = file.parts
    return parts.get("channel", ""), f"{parts.get('step', '')}_{parts.get('order', '')}".strip("_")


def _well(parts: dict[str, str], columns: int) -> str | None:
    return _spelled(parts.get("well", ""), parts.get("row", ""), parts.get("column", ""), columns)


@lru_cache(maxsize=4096)
def _spelled(text: str, row: str, column: str, columns: int) -> str | None:
    well: Well | None
    if text.isdecimal():
        well = well_at(*(str(index + 1) for index in divmod(int(text) - 1, columns)))
    elif block := _SUBWELL.fullmatch(text):  # A 1536-well plate, as 96 blocks of 4 x 4.
        outer, inner = (ord(letter.lower()) - ord("a") for letter in (block[1], block[3]))
        well = well_at(str(4 * outer + inner + 1), str(4 * (int(block[2]) - 1) + int(block[4])))
    else:
        well = parse_well(text) if text else well_at(row, column)
    return str(well) if well else None


def _plate_columns(folder: Path, files: Sequence[NamedFile], size: int | None) -> tuple[int, str]:
    """The plate's width, which running well numbers need, and what to tell the user if the numbers alone gave it."""
    numbers = {int(well) for file in files if (well := file.parts.get("well", "")).isdecimal()}
    if not numbers:
        return 0, ""
    if size is not None:
        if size not in PLATE_SHAPES or size < max(numbers):
            sizes = listing(str(each) for each in PLATE_SHAPES if each >= min(max(numbers), 1536))
            raise InputError(f"--plate-size is {size}, and {folder} has well {max(numbers)}. Choose from: {sizes}.")
        return PLATE_SHAPES[size][1], ""
    for sidecar in sorted(folder.glob("MeasurementResult*.ome.xml")):
        if stated := re.search(rb'<(?:\w+:)?Plate\s[^>]*\bColumns="([1-9]\d*)"', sidecar.read_bytes()):
            return int(stated[1]), ""
    size = 1536 if max(numbers) > 384 else max(numbers)
    if size != 1536 and not (size == len(numbers) and size in (96, 384)):
        raise InputError(
            f"The files of {folder} number their wells, such as {max(numbers)}, so a well's row depends on the plate's "
            "size. Give it, as in --plate-size 96, or put the imager's MeasurementResult.ome.xml in that folder."
        )
    return PLATE_SHAPES[size][1], f" (wells numbered along the rows of a {size}-well plate)"
