"""OME-Zarr 0.4 and 0.5: single images, bioformats2raw's series, and the fields of plates and wells."""

from contextlib import closing
from itertools import count, takewhile
from pathlib import Path

from phenolens.errors import InputError
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.image import SIMULATED_MARKER, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents
from phenolens.formats.images.zarr_planes import Json, Store, ZarrArray

ROLES = {"time": "t", "channel": "c"}
SIDE_PICTURES = ("label image", "macro image", "thumbnail image", "overview image")


def sources(path: Path) -> list[Source]:
    found = []
    with closing(Store(path)) as store:
        for series, group in enumerate(_images(store, "")):
            multiscale = _attributes(store, group)["multiscales"][0]
            array = ZarrArray(store, _join(store, group, multiscale["datasets"][0]["path"]))
            times = dict(zip(_roles(multiscale, path), array.shape, strict=True)).get("t", 1)
            found += [Source.of(path, series=series, time=time) for time in range(times)]
    return found


def contents(path: Path, series: int, time: int) -> Contents | None:
    with closing(Store(path)) as store:
        groups = _images(store, "")
        if series >= len(groups):
            return None
        attributes = _attributes(store, groups[series])
        multiscale = attributes["multiscales"][0]
        arrays = [ZarrArray(store, _join(store, groups[series], one["path"])) for one in multiscale["datasets"]]
    roles = _roles(multiscale, path)
    sizes = [dict(zip(roles, array.shape, strict=True)) for array in arrays]
    if time >= sizes[0].get("t", 1):
        return None
    names = [channel.get("label") for channel in attributes.get("omero", {}).get("channels", [])]
    if len(names) != sizes[0].get("c", 1):
        names = [None] * sizes[0].get("c", 1)
    rgb = [str(name).casefold() for name in names] in (["r", "g", "b"], ["red", "green", "blue"])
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


def _axes(multiscale: Json) -> list[Json]:
    """Before version 0.4, axes were bare names, or always these five."""
    return [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]


def _roles(multiscale: Json, path: Path) -> list[str]:
    roles = [ROLES.get(axis.get("type", ""), axis["name"].lower()) for axis in _axes(multiscale)]
    if roles[-2:] != ["y", "x"] or not set(roles[:-2]) <= set("tcz") or len(set(roles)) < len(roles):
        raise InputError(f"{path} has the axes {', '.join(roles)}. Export it with time, channel and z, then y and x.")
    return roles


def _pixel_size(multiscale: Json) -> float | None:
    width = height = 1.0
    for owner in (multiscale["datasets"][0], multiscale):
        for transformation in owner.get("coordinateTransformations") or []:
            if "scale" in transformation:
                width, height = width * transformation["scale"][-1], height * transformation["scale"][-2]
    return microns(width, height, _axes(multiscale)[-1].get("unit"))
