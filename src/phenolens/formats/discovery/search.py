"""Searching the paths that a user gives for images."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phenolens.buckets import as_path, in_bucket
from phenolens.errors import InputError, listing
from phenolens.formats.discovery.folders import image_files, telling_folder
from phenolens.formats.discovery.found import CALIBRATION, MASK, NOT_AN_IMAGE, Discovery, FoundImage
from phenolens.formats.discovery.load_data import is_load_data, listed_images
from phenolens.formats.discovery.loose import folder_images, pattern_images, whole_files
from phenolens.formats.discovery.masks import masks_among
from phenolens.formats.discovery.names import digest, safe_name, told_apart
from phenolens.formats.discovery.namings import IMAGERS, PLAIN_IMAGEXPRESS, Naming, custom_naming
from phenolens.formats.discovery.plates import NamedFile, plate_fields
from phenolens.formats.discovery.sidecars import find_index, is_index, without_images
from phenolens.formats.discovery.stored_plates import by_position, plates_among, stored_fields
from phenolens.formats.images import Series, is_image, natural_key

_IMAGEXPRESS_FOLDER = re.compile(r"(timepoint|zstep)_\d+", re.IGNORECASE)
# Yokogawa's dark current and shading correction.
_CALIBRATION = re.compile(r"DC_.+_CAM\d+\.tif|SC_.+_CH\d+\.tif")


def discover(
    paths: Sequence[Path],
    *,
    pattern: str | None = None,
    channel_names: Sequence[str] | None = None,
    nuclei: str | None = None,
    plate: str | None = None,
    plate_size: int | None = None,
    exclude: Sequence[Path] = (),
) -> Discovery:
    """The images in these files and folders, in order of name, with absolute paths. No pixel is decoded.

    `pattern` replaces the imagers' namings. `channel_names` and `nuclei` are evidence of whether a
    folder's files are channels; nothing is renamed. The folders in `exclude`, such as a study that lies
    among its images, are not searched. `plate` renames the only plate. With a LoadData table among the
    paths, the others only say where its files lie. `plate_size` places wells that have only a running number.
    """
    paths = list(map(as_path, paths))
    roots = sorted({_in_full(path.parent if is_index(path) else path) for path in paths})
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist. Check the path.")
    if tables := list(filter(is_load_data, roots)):
        if pattern is not None:
            raise InputError(f"{tables[0]} already says which file is which. Leave out --pattern.")
        found = listed_images(tables, [root for root in roots if root not in tables], channel_names, exclude)
    else:
        found = _searched(roots, pattern, channel_names, nuclei, plate_size, exclude)
    if len(found.images) == 1 and channel_names:
        found.images[0] = _in_typed_order(found.images[0], paths, channel_names)
    found = _finished(found, paths)
    return found if plate is None else replace(found, images=_on_plate(found.images, plate.strip()))


def names_images(path: Path) -> bool:
    """Whether a file with a table's ending is for `discover`: IMC's text, or a LoadData table."""
    return is_image(path) or is_load_data(path)


def _in_full(path: Path) -> Path:
    """Not resolved: the name that the user sees on a linked folder is the plate's."""
    return path if in_bucket(path) else Path(os.path.abspath(path))  # noqa: PTH100


def _searched(
    roots: Sequence[Path],
    pattern: str | None,
    channel_names: Sequence[str] | None,
    nuclei: str | None,
    plate_size: int | None,
    exclude: Sequence[Path],
) -> Discovery:
    custom = None if pattern is None else custom_naming(pattern)
    found = Discovery()
    named: dict[Path, NamedFile] = {}
    folders: dict[Path, list[Path]] = {}
    singles = defaultdict(list)
    unmatched = []
    stored: dict[Path, list[Series]] = {}
    for root in roots:
        by_folder = _files_under(root, exclude, found)
        stored |= plates_among([path for files in by_folder.values() for path in files])
        by_folder = {folder: [path for path in files if path not in stored] for folder, files in by_folder.items()}
        matched, rest = _match(by_folder, custom)
        if not custom and _are_strays(matched, rest):
            matched, rest = [], {folder: files for folder, files in by_folder.items() if files}
        named |= {file.path: file for file in matched}
        if matched or custom:
            unmatched += [path for files in rest.values() for path in files]
        elif root in by_folder.get(root.parent, ()):
            singles[root.parent].append(root)
        else:
            folders |= rest
    if custom and unmatched and not named:
        raise InputError(
            f"The pattern '{pattern}' matches none of the images, such as {unmatched[0].name}. Correct it."
        )
    stray = "its name does not match " + ("the pattern" if custom else "the plate's naming")
    for path in unmatched:
        found.leave_out(path, CALIBRATION if _CALIBRATION.fullmatch(path.name) else stray)
    found.extend(stored_fields(stored))
    on_plates = [file for file in named.values() if "well" in file.parts or "row" in file.parts]
    fields = plate_fields(on_plates, channel_names, plate_size)
    found.extend(replace(fields, images=[each for field in fields.images for each in by_position(field)]))
    if len(on_plates) < len(named):
        elsewhere = [file for file in named.values() if not file.parts.keys() & {"well", "row"}]
        found.extend(pattern_images(elsewhere, channel_names))
    for files in (singles | folders).values():
        found.extend(folder_images(files, channel_names, nuclei))
    for folder in singles.keys() & folders.keys():  # A mask that was named on its own, beside its folder.
        found.extend(whole_files([path for path in singles[folder] if path not in folders[folder]]))
    return found


def _on_plate(images: Sequence[FoundImage], plate: str) -> list[FoundImage]:
    plates = sorted({image.plate for image in images if image.plate})
    if len(plates) != 1 or not plate:
        held = f"{len(plates)} plates ({listing(plates)})" if plates else "no wells in their names"
        raise InputError(
            f"--plate gives one plate a name, but the images have {held}. Add one plate at a time."
            if plate
            else "--plate is empty. Give the plate's name."
        )
    return [
        replace(image, plate=plate, name=safe_name(image.name.replace(safe_name(plates[0]), plate, 1)))
        if image.plate
        else image
        for image in images
    ]


def _in_typed_order(image: FoundImage, paths: Sequence[Path], names: Sequence[str]) -> FoundImage:
    """Files that were typed one for each name go with the names in that order, as in `quantify`.

    Files in alphabetical order may come from a wildcard, which puts `ch10` before `ch2`, so they stay as found.
    So do files whose own channel names were typed.
    """
    typed = list(map(_in_full, paths))
    own = {name.casefold() for name in image.channels or ()}
    one_each = sorted(image.source.files) == sorted((path,) for path in typed) and len(typed) == len(names)
    alphabetical = typed in (sorted(typed), sorted(typed, key=lambda path: str(path).casefold()))
    if not one_each or alphabetical or own == {name.casefold() for name in names}:
        return image
    order = [image.source.files.index((path,)) for path in typed]
    channels = image.channels and tuple(image.channels[index] for index in order)
    return replace(image, source=replace(image.source, files=tuple((path,) for path in typed)), channels=channels)


def _files_under(root: Path, exclude: Sequence[Path], found: Discovery) -> dict[Path, list[Path]]:
    """The files that may be images, by folder. One that is named on its own is never taken for a mask."""
    if not root.is_dir() or is_image(root):
        return {root.parent: [root]}
    files, others = image_files(root, exclude)
    if not files:
        if index := find_index(*sorted({as_path(other.subject).parent for other in others})):
            raise without_images(index)
        names = (f"{Path(other.subject).name} ({other.reason})" for other in others)
        cause = f"holds no usable images, only {listing(names, most=3)}"
        raise InputError(f"{root} {cause if others else 'is empty'}. Give a folder of images.")
    found.left_out.extend(others)
    by_folder = defaultdict(list)
    for path in files:
        by_folder[path.parent].append(path)
    for folder, members in by_folder.items():
        masks = masks_among(members, root)
        for mask in masks:
            found.leave_out(mask, MASK)
        by_folder[folder] = [path for path in members if path not in masks] if masks else members
    return by_folder


def _match(by_folder: dict[Path, list[Path]], custom: Naming | None) -> tuple[list[NamedFile], dict[Path, list[Path]]]:
    """The files that follow a naming, and the rest."""
    matched, rest = [], defaultdict(list)
    for folder, files in by_folder.items():
        plain = [PLAIN_IMAGEXPRESS] if _IMAGEXPRESS_FOLDER.fullmatch(folder.name) else []
        namings = [custom] if custom else [*IMAGERS, *plain]
        for path in files:
            if file := _named(path, namings):
                matched.append(file)
            else:
                rest[folder].append(path)
    return matched, rest


def _are_strays(matched: list[NamedFile], rest: dict[Path, list[Path]]) -> bool:
    """A few whole images that happen to be named after wells do not make their folder a plate."""
    return len(matched) < sum(map(len, rest.values())) and not any("channel" in file.parts for file in matched)


def _named(path: Path, namings: Sequence[Naming]) -> NamedFile | None:
    for naming in namings:
        if match := naming.search(path):
            groups = {group: text for group, text in match.groupdict().items() if text}
            if not naming.custom:
                return NamedFile(path, naming, groups, {})
            parts = {part: text for group, text in groups.items() if (part := naming.part(group))}
            extra = {group: text for group, text in groups.items() if not naming.part(group)}
            return NamedFile(path, naming, parts, extra)
    return None


def _finished(found: Discovery, paths: Sequence[Path]) -> Discovery:
    left_out = sorted(set(found.left_out))
    if not found.images:
        telling = sorted(left_out, key=lambda problem: problem.reason == NOT_AN_IMAGE)
        why = listing(telling, most=3) if telling else "Give an image or a folder of images."
        raise InputError(why if len(left_out) == 1 else f"No usable image in {listing(paths)}. {why}")
    # The files of a multi-file OME-TIFF all lead to the same source.
    images = list({image.source: image for image in found.images}.values())
    names = told_apart(
        {index: image.name for index, image in enumerate(images)},
        lambda index: map(safe_name, _longer_names(images[index])),
    )
    renamed = [
        image if image.name == names[index] else replace(image, name=names[index]) for index, image in enumerate(images)
    ]
    return Discovery(sorted(renamed, key=lambda image: natural_key(image.name)), left_out, sorted(set(found.namings)))


def _longer_names(image: FoundImage) -> Iterator[str]:
    first = image.source.paths[0]
    folder = telling_folder(first.parent)
    if folder.name == image.name:
        folder = telling_folder(folder.parent)
    yield f"{folder.name}_{image.name}"
    yield f"{folder.parent.name}_{folder.name}_{image.name}"
    yield f"{image.name}_{first.suffix.lstrip('.')}"
    yield f"{image.name}_{digest(repr(image.source))}"
