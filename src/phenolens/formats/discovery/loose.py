"""Images that are not on a plate: whole files, and folders with a file for each channel."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from phenolens.errors import InputError
from phenolens.formats.discovery.channel_sets import split_channels
from phenolens.formats.discovery.folders import telling_folder
from phenolens.formats.discovery.found import COPY, Discovery, FoundImage
from phenolens.formats.discovery.names import safe_name, unpadded
from phenolens.formats.discovery.plates import NamedFile, shared_extra
from phenolens.formats.discovery.stacks import Plane, in_given_order, stacked
from phenolens.formats.images import Series, image_stem, natural_key, open_image, series_in


def whole_files(paths: Sequence[Path]) -> Discovery:
    """An image for each series and time point of each file. Both count from 1 in names."""
    found = Discovery()
    for series in _readable(paths, found).values():
        _add_whole(series, found)
    return found


def folder_images(paths: Sequence[Path], channel_names: Sequence[str] | None, nuclei: str | None) -> Discovery:
    """The images that one folder's files make."""
    found = Discovery()
    readable = _readable(paths, found)
    sizes = {}
    if _may_be_channels(paths, channel_names, nuclei):
        sizes = {path: size for path, series in readable.items() if (size := _plane_size(series))}
    # An unreadable file still counts as evidence, and its field is then known to lack a channel.
    candidates = [path for path in paths if path in sizes or path not in readable] if sizes else []
    stems = [image_stem(path) for path in candidates]
    split = split_channels(stems, channel_names=channel_names, nuclei=nuclei) if stems else None
    fields = defaultdict(list)
    for path, (field, channel) in zip(candidates, split or (), strict=False):
        if path in sizes:
            fields[field].append(Plane(path, channel))
    if any(len({sizes[plane.path] for plane in planes}) > 1 for planes in fields.values()):
        found.namings.append("separate images, as files that are named like channels differ in size")
        fields.clear()
    _add_fields(fields, channel_names, found)
    grouped = {plane.path for planes in fields.values() for plane in planes}
    for path, series in readable.items():
        if path not in grouped:
            _add_whole(series, found)
    return found


def pattern_images(files: Sequence[NamedFile], channel_names: Sequence[str] | None) -> Discovery:
    """The images of a pattern without wells: files whose names differ only in channel or plane are one."""
    found = Discovery(namings=[file.naming.title for file in files[:1]])
    fields = defaultdict(list)
    for file in files:
        fields[_without_plane(file)].append(file)
    channels = sorted({file.parts.get("channel", "") for file in files}, key=natural_key)
    channels = in_given_order(channels, channel_names)
    for rest, members in fields.items():
        parts = members[0].parts
        name = safe_name(image_stem(rest).strip(" _-.") or telling_folder(rest.parent).name)
        planes = [Plane(file.path, file.parts.get("channel", ""), file.parts.get("z", "")) for file in members]
        if parts.keys() & {"channel", "z"}:
            source = stacked(name, planes, channels, found)
            images = [FoundImage(name, source, tuple(channels) if all(channels) else None)] if source else []
        else:
            whole = whole_files([file.path for file in members])
            found.left_out.extend(whole.left_out)
            images = whole.images
        site, time = (unpadded(parts[part]) if part in parts else None for part in ("site", "time"))
        found.images.extend(
            replace(
                image,
                plate=parts.get("plate"),
                site=site,
                time=time or image.time,
                extra=shared_extra(members),
            )
            for image in images
        )
    return found


def _without_plane(file: NamedFile) -> Path:
    """The file's path with its channel and plane cut out."""
    match = file.naming.search(file.path)
    assert match is not None
    groups = [group for group in match.re.groupindex if file.naming.part(group) in ("channel", "z")]
    cut = {index for group in groups for index in range(*match.span(group))}
    rest = "".join(letter for index, letter in enumerate(match.string) if index not in cut)
    folder, _, name = rest.rpartition("/")
    return Path(folder or file.path.parent, f"_{name}")


def _readable(paths: Sequence[Path], found: Discovery) -> dict[Path, list[Series]]:
    readable = {}
    for path in paths:
        try:
            readable[path] = series_in(path)
        except InputError as error:
            found.leave_out(path, str(error).removeprefix(str(path)).lstrip(": ").removeprefix("is "))
    # A mass cytometer writes each acquisition twice.
    acquired = {
        f"{image_stem(path)}_{each.name}" for path in readable if path.suffix == ".mcd" for each in readable[path]
    }
    for path in [path for path in readable if path.suffix == ".txt" and path.stem in acquired]:
        found.leave_out(path, COPY)
        readable[path] = []
    return readable


def _may_be_channels(paths: Sequence[Path], channel_names: Sequence[str] | None, nuclei: str | None) -> bool:
    """Names alone can rule it out, which saves opening every file again."""
    stems = [image_stem(path) for path in paths]
    return split_channels(stems, channel_names=channel_names, nuclei=nuclei) is not None


def _plane_size(series: Sequence[Series]) -> tuple[int, int] | None:
    """The width and height of a file that holds a single channel."""
    if len(series) != 1:
        return None
    # A fault that shows only now is reported when the file is read as an image of its own.
    with suppress(InputError), open_image(series[0].source) as image:
        if len(image.channels) == 1:
            return image.levels[0].width, image.levels[0].height
    return None


def _add_fields(fields: dict[str, list[Plane]], channel_names: Sequence[str] | None, found: Discovery) -> None:
    channels = sorted({plane.channel for planes in fields.values() for plane in planes}, key=natural_key)
    channels = in_given_order(channels, channel_names)
    for field, planes in fields.items():
        name = safe_name(field or telling_folder(planes[0].path.parent).name)
        if source := stacked(name, planes, channels, found):
            found.images.append(FoundImage(name, source, tuple(channels)))
            found.namings.append("one file per channel")


def _add_whole(series: Sequence[Series], found: Discovery) -> None:
    """Series go by their own names if all have different ones, and else by their numbers."""
    titles = {each.source.series: each.name for each in series}
    if len(set(filter(None, titles.values()))) < len(titles):
        titles = {number: f"series{number + 1}" if len(titles) > 1 else None for number in titles}
    timed = {each.source.series for each in series if each.source.time}
    for each in series:
        source = each.source
        time = str(source.time + 1) if source.series in timed else None
        name = "_".join(filter(None, (image_stem(source.paths[0]), titles[source.series], time and f"t{time}")))
        found.images.append(FoundImage(safe_name(name), source, time=time, labels=each.labels))
        found.namings.append("one file per image")
