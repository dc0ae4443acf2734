"""TIFF files of every dialect: which of their pages make up each image."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPageSeries

from phenolens import limits
from phenolens.buckets import require_local
from phenolens.columns import as_predicted
from phenolens.errors import InputError
from phenolens.formats.images import ome_xml, tiff_metadata
from phenolens.formats.images.endings import COMPANION, has_ending
from phenolens.formats.images.failures import damaged
from phenolens.formats.images.image import PREDICTED_MARKER, SIMULATED_MARKER, Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents, Plane, WholePlane
from phenolens.formats.images.tiff_planes import check_complete, page_planes, path_of, raw_planes
from phenolens.formats.images.tiff_structure import check_structure, open_tiff

_SIDE_PICTURE = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)
UNNAMED_AXES = "QI"
# Only the codecs of pictures, such as JPEG, turn YCbCr into RGB.
UNCONVERTED = (COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS)


@dataclass(frozen=True)
class Stack:
    """A series as an array of pages: `index[time, channel, z]` is a position in `pages(level)`."""

    parts: list[TiffPageSeries]
    index: NDArray[np.intp]
    channels_last: bool = False

    def pages(self, level: int) -> list[Any]:
        return [page for part in self.parts for page in part.levels[level]]


def series(path: Path) -> list[Series]:
    files = ome_xml.first_files(path) if has_ending(path, (COMPANION,)) else [path]
    return [Series(source) for source in dict.fromkeys(source for file in files for source in _sources(file))]


def _sources(path: Path) -> list[Source]:
    found = []
    with _opened(path) as (tiff, _):
        if _needs_openslide(tiff):
            return [Source.of(path)]
        for series, stack in enumerate(_stacks(tiff, path)):
            pages = stack.pages(0)
            for time, index in enumerate(stack.index):
                files = [path_of(pages[i]) for i in index.flat if i < len(pages) and pages[i] is not None]
                # Every file of an OME set describes the whole set. An image goes by the file it starts in.
                if not files or files[0] == path_of(tiff.pages.first):
                    found.append(Source.of(path, series=series, time=time))
                elif path_of(tiff.pages.first) in files:
                    found.append(Source.of(path.with_name(files[0].name), series=series, time=time))
    return found


def contents(path: Path, series: int, time: int) -> Contents | None:
    with _opened(path) as (tiff, xml):
        if _needs_openslide(tiff):
            from phenolens.formats.images import scanned

            return scanned.contents(path, series, time)
        stacks = _stacks(tiff, path)
        if series >= len(stacks) or time >= len(stacks[series].index):
            return None
        stack = stacks[series]
        layout, index = stack.parts[0].keyframe, stack.index[time]
        pixels = tiff_metadata.ome_pixels(xml, tiff, stack.parts[0])
        channels = _transposed_channels(stack, path) if stack.channels_last else _channels(stack, index, path)
        if pixels is not None:
            names = tiff_metadata.ome_channel_names(pixels)
        else:
            names = tiff_metadata.page_names(tiff, stack.pages(0), index)
        named = len(names) == len(channels)
        rgb = len(index) == 1 and tiff_metadata.is_rgb(layout) and not (named and any(names))
        if rgb:
            channels, names = channels[:3], list(RGB_NAMES)
        if rgb or named:
            channels = [channel._replace(name=name) for channel, name in zip(channels, names, strict=True)]
        description, prediction = tiff.pages.first.description, ""
        if said := re.search(f"{PREDICTED_MARKER}[^<]*", description):
            prediction = html.unescape(said[0])
            channels = [one._replace(name=as_predicted(one.name or "Stain")) for one in channels]
        simulated = SIMULATED_MARKER.casefold() in description.casefold()
        return Contents(channels, tiff_metadata.pixel_size(tiff, layout, pixels), rgb, simulated, prediction)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[TiffFile, Element | None]]:
    """The file, and the OME-XML that describes it."""
    with open_tiff(path) as tiff:
        check_structure(tiff, path)
        own = ome_xml.own_xml(tiff, path)
        if own is None or (shared := ome_xml.shared_xml(own, path)) is None:
            yield tiff, own
            return
    with open_tiff(path, ome_xml.borrowed(shared)) as tiff:
        yield tiff, shared


def _needs_openslide(tiff: TiffFile) -> bool:
    """Philips pads its levels and leaves out blank tiles, and Ventana's tiles overlap."""
    return tiff.pages.first.is_philips or tiff.pages.first.is_bif


def _stacks(tiff: TiffFile, path: Path) -> list[Stack]:
    widest = max(series.keyframe.imagewidth for series in tiff.series)
    images = [series for series in tiff.series if not _is_side_picture(series, widest)] or tiff.series
    first = images[0]
    planes = (tiff.imagej_metadata or {}).get("images", 1)
    if first.kind == "generic" and len(tiff.pages) < planes:
        raise damaged(path, f"it should have {planes} planes, but they are not all there")
    # Pages that were appended one by one are a series each to tifffile, and one stack to their author.
    alike = len({(image.shape, image.dtype, len(image.levels)) for image in images}) == 1
    if len(images) > 1 and alike and first.kind in ("shaped", "generic") and first.axes == "YX":
        return [Stack(images, np.arange(len(images)).reshape(1, -1, 1))]
    return [_stack(tiff, image, path) for image in images]


def _is_side_picture(series: TiffPageSeries, widest: int) -> bool:
    """Whether this is a thumbnail or a slide's label: by its name, its flag, or being a small lone page."""
    layout = series.keyframe
    small = series.kind in ("generic", "shaped") and len(series) == 1 and 4 * layout.imagewidth <= widest
    return small or layout.is_reduced or _SIDE_PICTURE.fullmatch(series.name) is not None


def _stack(tiff: TiffFile, series: TiffPageSeries, path: Path) -> Stack:
    sized = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if size > 1]
    axes, shape = "".join(axis for axis, _ in sized), [size for _, size in sized]
    layout = series.keyframe
    if len(shape) == 3 and layout.samplesperpixel == 1 and layout.shape == tuple(shape[1:]):
        # An array saved as (y, x, channel) has a page for each row of pixels.
        narrow = series.kind == "shaped" and axes[0] in UNNAMED_AXES and 2 * shape[2] <= min(shape[:2])
        if narrow or (axes[:2] == "YX" and axes[2] not in "ZT"):
            return Stack([series], np.zeros((1, 1, 1), np.intp), channels_last=True)
    across = len(shape) - sum(size > 1 for size in layout.shape)
    axes, shape, within = axes[:across], shape[:across], axes[across:]
    unnamed = sum(axis not in "TCZ" for axis in axes)
    if unnamed > 1 or (unnamed and "C" in axes) or set(axes) & set("YX") or set(within) & set("ZT"):
        raise InputError(
            f"{path} holds an array of shape {series.shape} whose axes ({series.axes}) cannot be told apart "
            "as channels, depths and times. Save it as an OME-TIFF with its axes named."
        )
    if series.kind == "imagej":
        axes = tiff_metadata.imagej_axes(tiff, axes, shape)
    roles = [{"T": 0, "Z": 2}.get(axis, 1) for axis in axes]
    sizes = [prod(size for size, its in zip(shape, roles, strict=True) if its == role) for role in range(3)]
    limits.PLANES.check(prod(shape), path)
    limits.CHANNELS.check(sizes[1], path)
    index = np.arange(prod(shape)).reshape(shape).transpose(np.argsort(roles, kind="stable").tolist())
    return Stack([series], index.reshape(sizes))


def _channels(stack: Stack, index: NDArray[np.intp], path: Path) -> list[Channel]:
    levels = [_planes(stack, level, index.ravel().tolist(), path) for level in range(len(stack.parts[0].levels))]
    separate, *_, interleaved = stack.parts[0].keyframe.shaped
    channels = []
    for depths in index.tolist():
        for plane in range(separate):
            stacks = tuple(tuple(planes[page][plane] for page in depths) for planes in levels)
            channels += [Channel(None, stacks, sample) for sample in range(interleaved)]
    return channels


def _planes(stack: Stack, level: int, wanted: Sequence[int], path: Path) -> dict[int, list[Plane]]:
    series = stack.parts[0].levels[level]
    layout, pages = series.keyframe, stack.pages(level)
    if layout.dtype is None or layout.dtype.kind not in "buif" or layout.imagedepth > 1:
        raise InputError(f"{path} has a kind of pixel that cannot be read. Save it as a plain OME-TIFF.")
    if layout.photometric == PHOTOMETRIC.YCBCR and layout.compression in UNCONVERTED:
        raise InputError(f"{path} holds brightness and chroma (YCbCr), not colours. Save it as an RGB TIFF.")
    if series.is_truncated:  # ImageJ lists only the first page of a large stack; the rest follow it.
        return {page: raw_planes(layout, layout.dataoffsets[0] + page * layout.nbytes) for page in wanted}
    if missing := sum(page >= len(pages) or pages[page] is None for page in wanted):
        require_local(path, "it lacks planes, and other files that may hold them are read only from a file system")
        raise damaged(path, f"{missing} of its {len(wanted)} planes, or the files that hold them, are missing")
    return {page: page_planes(pages[page]) for page in wanted}


def _transposed_channels(stack: Stack, path: Path) -> list[Channel]:
    series = stack.parts[0]
    for page in stack.pages(0):
        check_complete(page)
    height, width, samples = (size for size in series.shape if size > 1)
    decode = partial(_read_series, path, series.parent.series.index(series))  # type: ignore[union-attr]
    stacks = ((WholePlane(path, width, height, series.dtype, decode),),)
    return [Channel(None, stacks, sample) for sample in range(samples)]


def _read_series(path: Path, series: int) -> NDArray[Any]:
    with open_tiff(path) as tiff:
        return np.squeeze(tiff.asarray(series=series, maxworkers=1))
