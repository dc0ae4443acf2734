"""Opening any image: choosing the format, joining several files into one image, and reading it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens import limits
from phenolens.buckets import as_path
from phenolens.columns import unique_names
from phenolens.errors import InputError, counted
from phenolens.formats.images import endings
from phenolens.formats.images.cache import CACHE
from phenolens.formats.images.failures import damaged, reading
from phenolens.formats.images.formats import PICTURES, format_of, reader_of
from phenolens.formats.images.image import Image, Series, Source
from phenolens.formats.images.planes import Channel, Contents, Plane
from phenolens.imaging.tiling import Box

Location = Source | str | os.PathLike[str]
# Neither OpenCV nor numba computes on these.
WIDENED = {"bool": "uint8", "float16": "float32"}


def open_image(source: Location) -> Image:
    """Open an image file, an OME-Zarr, a folder with one file per channel, or a `Source`.

    A file with several series or time points has to be opened by one of its `sources_in`.
    """
    source = as_source(source)
    if source.sheet:
        from phenolens.formats.images.sheets import SheetImage

        return SheetImage(source)
    return PlaneImage(source)


def series_in(path: Path) -> list[Series]:
    """Each series and time point in a file. Thumbnails and slide labels are not images.

    The files of a multi-file OME-TIFF, or of a DICOM slide, all give the same source.
    """
    with reading(path):
        return reader_of(path).series(path)


def sources_in(path: Path) -> list[Source]:
    """The same, as what `open_image` takes."""
    return [series.source for series in series_in(path)]


def as_source(location: Location) -> Source:
    """The one image at a location."""
    if isinstance(location, Source):
        return location
    path = as_path(location)
    if path.is_dir() and not endings.is_zarr(path):
        return _channel_folder(path)
    found = sources_in(path)
    if len(found) != 1:
        series, times = len({one.series for one in found}), len({one.time for one in found})
        raise InputError(
            f"{path} holds {len(found)} images ({series} series, {counted(times, 'time point')}), not one. "
            "Add it to a study, which keeps them apart, or save one of them by itself."
        )
    return found[0]


class PlaneImage(Image):
    """An image of any format, read from the planes of its channels."""

    def __init__(self, source: Source, labels: bool = False) -> None:
        contents = _joined(source, labels)
        self._labels, self._channels = labels, contents.channels
        self._planes = {plane for one in self._channels for stack in one.stacks for plane in stack}
        _check_limits(self._channels, self._planes, source.paths[0])
        first = self._channels[0]
        self.source = source
        self.channels = unique_names(
            [(one.name or "").strip() or f"Channel_{number}" for number, one in enumerate(self._channels, 1)]
        )
        stored = np.result_type(*{plane.dtype for plane in self._planes})
        self.dtype = np.dtype(WIDENED.get(stored.name, stored.name))
        self.levels = tuple(stack[0].level for stack in first.stacks[: _shared_levels(self._channels)])
        self.z_planes = max(len(one.stacks[0]) for one in self._channels)
        self.pixel_size, self.rgb, self.simulated = contents.pixel_size, contents.rgb, contents.simulated
        self.prediction = contents.prediction

    def __reduce__(self) -> tuple[Any, ...]:
        return PlaneImage, (self.source, self._labels)

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        bounds = Box(0, 0, self.levels[level].width, self.levels[level].height)
        region = region or bounds
        if region.clipped(bounds) != region:
            raise ValueError(f"{region} does not lie inside level {level}, which is {bounds}")
        wanted = self._channels if channels is None else [self._channels[index] for index in channels]
        pixels = np.empty((len(wanted), region.height, region.width), self.dtype)
        if region.is_empty:
            return pixels
        # Channels that are stored interleaved share their planes, and so one decoding.
        targets = defaultdict(list)
        for channel, target in zip(wanted, pixels, strict=True):
            targets[channel.stacks[level]].append((channel.sample, target))
        for stack, samples in targets.items():
            _project(stack, region, samples)
        return pixels

    def close(self) -> None:
        CACHE.forget(self._planes)
        for plane in self._planes:
            plane.close()


def _check_limits(channels: Sequence[Channel], planes: set[Plane], path: Path) -> None:
    limits.CHANNELS.check(len(channels), path)
    samples = 1 + max(channel.sample for channel in channels)
    for plane in planes:
        width, height, chunk_width, chunk_height = plane.level
        if min(plane.level) < 1:
            raise damaged(plane.path, "it gives a size of zero")
        limits.IMAGE_SIDE.check(max(width, height), plane.path)
        limits.CHUNK_BYTES.check(chunk_width * chunk_height * samples * plane.dtype.itemsize, plane.path)


def _project(stack: Sequence[Plane], region: Box, targets: Sequence[tuple[int, NDArray[Any]]]) -> None:
    for depth, plane in enumerate(stack):
        with reading(plane.path):
            for part, pixels in plane.pieces(region):
                for sample, target in targets:
                    window = target[part.slices(region)]
                    if depth:
                        np.fmax(window, pixels[..., sample], out=window)
                    else:
                        window[...] = pixels[..., sample]


def _shared_levels(channels: Sequence[Channel]) -> int:
    """How many levels, from the first on, all planes have at the same size."""
    levels = zip(*(channel.stacks for channel in channels), strict=False)
    agree = [len({plane.level[:2] for stack in stacks for plane in stack}) == 1 for stacks in levels]
    return [*agree, False].index(False)


def _file_contents(path: Path, source: Source, labels: bool) -> Contents:
    with reading(path):
        if labels and format_of(path) is PICTURES:
            from phenolens.formats.images import pictures

            contents = pictures.contents(path, source.series, source.time, labels=True)
        else:
            contents = reader_of(path).contents(path, source.series, source.time)
    if contents is None:
        raise InputError(
            f"{path} has no time point {source.time} in series {source.series}, counting from 0. "
            "If the file was replaced, add it again."
        )
    return contents


def _channel_folder(folder: Path) -> Source:
    with reading(folder):
        visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    paths = [path for path in visible if endings.is_image(path) or endings.is_vendor_image(path)]
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder with one image file per channel.")
    return Source.of(*sorted(paths, key=lambda path: endings.natural_key(endings.image_stem(path))))


def _joined(source: Source, labels: bool) -> Contents:
    """The files of a source as one image."""
    first, *others = source.paths
    if not others:
        return _file_contents(first, source, labels)
    files = {path: _own_part(_file_contents(path, source, labels), path) for path in source.paths}
    for path in others:
        sizes = ["{} × {}".format(*files[one].channels[0].stacks[0][0].level) for one in (first, path)]
        if sizes[0] != sizes[1]:
            raise InputError(
                f"{path} is {sizes[1]} pixels, but {first} is {sizes[0]}. The files of one image must be "
                "the same size; move away any that do not belong to it."
            )
    entries = [_z_stack({path: files[path].channels for path in paths}) for paths in source.files]
    channels = [channel for entry in entries for channel in entry]
    names = {channel.name for channel in channels if channel.name}
    if len(entries) > 1 and len(names) < len(channels):
        stems = [endings.image_stem(paths[0]) for paths in source.files]
        channels = [one for pair in zip(entries, stems, strict=True) for one in _named_after_file(*pair)]
    stated = [file.pixel_size for file in files.values() if file.pixel_size]
    return Contents(
        channels,
        stated[0] if stated and np.allclose(stated, stated[0], rtol=0.01) else None,
        rgb=len(entries) == 1 and files[first].rgb,
        simulated=any(file.simulated for file in files.values()),
    )


def _own_part(contents: Contents, path: Path) -> Contents:
    """Without the planes of other files, which each member of a multi-file OME-TIFF brings along."""
    if len({plane.path for channel in contents.channels for plane in channel.stacks[0]}) == 1:
        return contents
    own, channels = path.resolve(), []
    for channel in contents.channels:
        stacks = tuple(tuple(plane for plane in stack if plane.path == own) for stack in channel.stacks)
        if stacks[0]:
            channels.append(channel._replace(stacks=stacks))
    return replace(contents, channels=channels or contents.channels)


def _z_stack(files: dict[Path, list[Channel]]) -> list[Channel]:
    (first, channels), *others = files.items()
    for path, deeper in others:
        if [one.sample for one in deeper] != [one.sample for one in channels]:
            raise InputError(
                f"{path} ({counted(len(deeper), 'channel')}) is not laid out like {first} "
                f"({counted(len(channels), 'channel')}). Export the planes of a Z-stack in the same way."
            )
        channels = [
            one._replace(stacks=tuple(a + b for a, b in zip(one.stacks, other.stacks, strict=False)))
            for one, other in zip(channels, deeper, strict=True)
        ]
    return channels


def _named_after_file(channels: list[Channel], stem: str) -> list[Channel]:
    if len(channels) == 1:
        return [channels[0]._replace(name=stem)]
    return [one._replace(name=f"{stem}_{one.name or number}") for number, one in enumerate(channels, 1)]
