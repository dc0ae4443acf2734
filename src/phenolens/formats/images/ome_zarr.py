"""OME-Zarr 0.4 and 0.5: single images, bioformats2raw's series, and the fields of plates and wells."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count, takewhile
from math import prod
from pathlib import Path

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.endings import image_stem
from phenolens.formats.images.image import SIMULATED_MARKER, Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents
from phenolens.formats.images.zarr_planes import Json, Store, ZarrArray
from phenolens.wells import Well, parse_well, well_at

ROLES = {"time": "t", "channel": "c"}
SIDE_PICTURES = ("label image", "macro image", "thumbnail image", "overview image")


def series(path: Path) -> list[Series]:
    """In a folder, a plate's field or a label image is its own group, which opens without a walk over the plate."""
    found = []
    with closing(Store(path)) as store:
        images, fields = _images(store, ""), _fields(store)
        numbers = {group: number for number, group in enumerate(images + _all_labels(store, images))}

        def source(group: str, time: int, own_group: bool) -> Source:
            if own_group and path.is_dir():
                return Source.of(path / group, time=time)
            return Source.of(path, series=numbers[group], time=time)

        for group in images:
            labels = {name: (node, _times(store, node)) for name, node in _labels(store, group).items()}
            for time in range(_times(store, group)):
                # Labels with one time point stand for all.
                masks = {name: source(node, time if times > 1 else 0, True) for name, (node, times) in labels.items()}
                own = source(group, time, group in fields)
                found.append(replace(fields.get(group, Series(own)), source=own, labels=masks))
    return found


def contents(path: Path, series: int, time: int) -> Contents | None:
    with closing(Store(path)) as store:
        groups = _images(store, "")
        groups += _all_labels(store, groups) if series >= len(groups) else []
        if series >= len(groups):
            return None
        attributes = _attributes(store, groups[series])
        multiscale = attributes["multiscales"][0]
        arrays = [ZarrArray(store, _join(store, groups[series], one["path"])) for one in multiscale["datasets"]]
        if arrays[0].hides_chunks(multiscale.get("version")):
            raise InputError(
                f"{path} does not say that its chunks are in nested folders, as in an early OME-Zarr 0.2 or 0.3. "
                'Convert it to version 0.4 or 0.5, or add "dimension_separator": "/" to each .zarray file.'
            )
    roles = _roles(multiscale, path)
    sizes = [dict(zip(roles, array.shape, strict=True)) for array in arrays]
    limits.CHANNELS.check(sizes[0].get("c", 1), path)
    limits.PLANES.check(max(prod(array.shape[:-2]) for array in arrays), path)
    if time >= sizes[0].get("t", 1):
        return None
    names = [str(each.get("label") or "") for each in (attributes.get("omero") or {}).get("channels", [])]
    if len(names) != sizes[0].get("c", 1):
        names = [""] * sizes[0].get("c", 1)
    rgb = [name.casefold() for name in names] in (["r", "g", "b"], ["red", "green", "blue"])
    rgb = rgb and arrays[0].dtype == "uint8"
    channels = []
    for channel, name in enumerate(RGB_NAMES if rgb else names):
        stacks = tuple(
            tuple(
                array.plane(tuple({"t": time, "c": channel, "z": z}[role] for role in roles[:-2]))
                for z in range(size.get("z", 1))
            )
            for array, size in zip(arrays, sizes, strict=True)
        )
        channels.append(Channel(name, stacks))
    simulated = SIMULATED_MARKER.casefold() in str(multiscale.get("metadata")).casefold()
    return Contents(channels, _pixel_size(multiscale), rgb, simulated)


def _attributes(store: Store, group: str) -> Json:
    attributes: Json = store.json(group, "zarr.json").get("attributes") or store.json(group, ".zattrs")
    return attributes.get("ome") or attributes


def _join(store: Store, group: str, child: str) -> str:
    if not child or {"..", ".", ""} & set(child.replace("\\", "/").split("/")):
        raise InputError(f"{store.path} points outside itself, to '{child}'. Export it again.")
    return f"{group}/{child}".lstrip("/")


def _images(store: Store, group: str) -> list[str]:
    """The groups at or under `group` that hold an image."""
    attributes = _attributes(store, group)
    if "multiscales" in attributes:
        return [] if group and attributes["multiscales"][0].get("name") in SIDE_PICTURES else [group]
    if "plate" in attributes:
        children = [well["path"] for well in attributes["plate"]["wells"]]
    elif "well" in attributes:
        children = [field["path"] for field in attributes["well"]["images"]]
    elif "bioformats2raw.layout" in attributes:
        numbered = takewhile(lambda name: _attributes(store, _join(store, group, name)), map(str, count()))
        children = _attributes(store, _join(store, group, "OME")).get("series") or list(numbered)
    else:
        children = []
    if not children:
        raise InputError(
            f"{store.path / group} is not an OME-Zarr image: it has no 'multiscales' metadata. "
            "Give the folder of an image, or export it as OME-Zarr 0.4 or 0.5."
        )
    return [image for child in children for image in _images(store, _join(store, group, child))]


def _times(store: Store, group: str) -> int:
    multiscale = _attributes(store, group)["multiscales"][0]
    shape = ZarrArray(store, _join(store, group, multiscale["datasets"][0]["path"])).shape
    limits.PLANES.check(prod(shape[:-2]), store.path)
    return dict(zip(_roles(multiscale, store.path), shape, strict=True)).get("t", 1)


def _labels(store: Store, image: str) -> dict[str, str]:
    """The groups of an image's labels, by name. One that is listed but was not copied along is no label."""
    folder = _join(store, image, "labels")
    groups = {name: _join(store, folder, name) for name in _attributes(store, folder).get("labels", [])}
    return {name: group for name, group in groups.items() if "multiscales" in _attributes(store, group)}


def _all_labels(store: Store, images: list[str]) -> list[str]:
    return [group for image in images for group in _labels(store, image).values()]


def _fields(store: Store) -> dict[str, Series]:
    """Where each group of a plate lies. A site is the name of its group."""
    plate = _attributes(store, "").get("plate", {})
    name, several = plate.get("name") or image_stem(store.path), len(plate.get("acquisitions") or ()) > 1
    return {
        _join(store, group, field["path"]): Series(
            Source(()), None, name, str(well), field["path"], str(field.get("acquisition")) if several else None
        )
        for group, well in _wells(plate)
        for field in _attributes(store, _join(store, "", group))["well"]["images"]
    }


def _wells(plate: Json) -> Iterator[tuple[str, Well]]:
    """By the names of a well's row and column if they are a plate's usual ones, and else by their positions."""
    for entry in plate.get("wells", []):
        positions = (str(entry.get(axis, -1) + 1) for axis in ("rowIndex", "columnIndex"))
        if well := parse_well(entry["path"]) or well_at(*positions):
            yield entry["path"], well


def _axes(multiscale: Json) -> list[Json]:
    """Before version 0.4, axes were bare names, or always these five."""
    return [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]


def _roles(multiscale: Json, path: Path) -> list[str]:
    roles = [ROLES.get(axis.get("type", ""), axis["name"].lower()) for axis in _axes(multiscale)]
    # An axis of a custom type, such as a spectrum, stands where the channels would.
    kinds = [axis.get("type") for axis in _axes(multiscale)]
    roles = [role if role in set("tczyx") or kind == "space" else "c" for role, kind in zip(roles, kinds, strict=True)]
    if roles[-2:] != ["y", "x"] or not set(roles[:-2]) <= set("tcz") or len(set(roles)) < len(roles):
        raise InputError(f"{path} has the axes {', '.join(roles)}. Export it with time, channel and z, then y and x.")
    return roles


def _pixel_size(multiscale: Json) -> float | None:
    width = height = 1.0
    for owner in (multiscale["datasets"][0], multiscale):
        for transformation in owner.get("coordinateTransformations") or []:
            if transformation.get("type") == "scale" and "scale" not in transformation:  # It lies in an array.
                return None
            if "scale" in transformation:
                width, height = width * transformation["scale"][-1], height * transformation["scale"][-2]
    down, across = (axis.get("unit") for axis in _axes(multiscale)[-2:])
    return microns(width, height, across) if across == down else None
