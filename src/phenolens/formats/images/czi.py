"""Zeiss's CZI, through czifile: each scene is a series, and a mosaic is read tile by tile."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil, log
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from czifile import CziFile
from numpy.typing import NDArray

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.images.cache import CACHE
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.failures import damaged
from phenolens.formats.images.handle import Handle
from phenolens.formats.images.image import Level, Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents, Piece, Plane
from phenolens.formats.xml import parse_xml
from phenolens.imaging.tiling import Box

CHUNK = 512
RAW, JPEG, LZW, JPEG_XR, ZSTD, ZSTD_WITH_HEADER = COMPRESSIONS = 0, 1, 2, 4, 5, 6
DIMENSIONS = "Metadata/Information/Image/Dimensions"


class Tile(NamedTuple):
    """A subblock: its position on each axis, its place in full-resolution pixels, and by how much it is shrunk."""

    at: dict[str, int]
    box: Box
    shrunk: int
    position: int
    """In the file's directory."""


def series(path: Path) -> list[Series]:
    with CziFile(path) as file:
        scenes, metadata = _scenes(file, path), parse_xml(file.metadata(), path)
    names = {int(each.get("Index", -1)): each.get("Name") for each in metadata.iterfind(f"{DIMENSIONS}/S/Scenes/Scene")}
    return [
        Series(Source.of(path, series=index, time=time), names.get(tiles[0].at["S"]) if len(scenes) > 1 else None)
        for index, tiles in enumerate(scenes)
        for time in range(len(_along(tiles, "T")))
    ]


def contents(path: Path, series: int, time: int) -> Contents | None:
    handle = Handle(partial(CziFile, path))
    file = handle.get()
    scenes, metadata = _scenes(file, path), parse_xml(file.metadata(), path)
    if series >= len(scenes) or time >= len(times := _along(scenes[series], "T")):
        return None
    corners = np.array([tile.box for tile in scenes[series] if tile.shrunk == 1])
    bounds = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    areas: Counter[int] = Counter()
    for tile in times[time]:
        areas[tile.shrunk] += tile.box.width * tile.box.height
    # A sliver at the edge can seem shrunk by any amount, and is no level of its own.
    steps = sorted(step for step, area in areas.items() if 2 * area >= areas[1])
    names = [each.get("Name") for each in metadata.iterfind(f"{DIMENSIONS}/Channels/Channel")]
    channels = []
    for tiles in (by_channel := _along(times[time], "C")):
        dtype = np.dtype(file.subblock_directory[tiles[0].position].dtype)
        levels = [[tile for tile in tiles if tile.shrunk == step] for step in steps]
        stacks = tuple(
            tuple(MosaicPlane(path, handle, bounds, depth, dtype) for depth in _along(level, "Z"))
            for level in filter(None, levels)
        )
        name = names[tiles[0].at["C"]] if tiles[0].at["C"] < len(names) else None
        colours = [colour if len(by_channel) == 1 else f"{name} {colour}" for colour in RGB_NAMES]
        channels += [Channel(each, stacks, sample) for sample, each in enumerate(colours if dtype.shape else [name])]
    size = (metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
    return Contents(channels, microns(next(size), next(size), "m"), rgb=len(by_channel) == 1 and len(channels) == 3)


def _scenes(file: CziFile, path: Path) -> list[list[Tile]]:
    """The tiles of each scene. Views, phases, rotations and illuminations are kept apart like scenes."""
    if file.header.update_pending or not 0 < file.header.directory_position < path.stat().st_size:
        raise damaged(path, "its directory of tiles is missing")
    scenes = defaultdict(list)
    for position, entry in enumerate(file.subblock_directory):
        axes = {each.dimension: each for each in entry.dimension_entries}
        x, y = axes.pop("X"), axes.pop("Y")
        if entry.file_part or x.stored_size > x.size or any(each.size > 1 for each in axes.values()):
            raise InputError(f"{path} is split over files, or has enlarged or deep tiles. Export it as OME-TIFF.")
        if entry.compression not in COMPRESSIONS:
            raise InputError(f"{path} has a compression ({entry.compression}) that is not read. Export it as OME-TIFF.")
        at = dict.fromkeys("SBHIRVTCZM", 0) | {name: each.start for name, each in axes.items()}
        box = Box(x.start, y.start, x.start + x.size, y.start + y.size)
        shrunk = _step(max(x.size, y.size) / max(x.stored_size, y.stored_size))
        scenes[tuple(at[axis] for axis in "SBHIRV")].append(Tile(at, box, shrunk, position))
    return [scenes[key] for key in sorted(scenes)]


def _step(ratio: float) -> int:
    """ZEN shrinks by twos or threes, and rounds each tile's size.

    >>> _step(1), _step(3.9), _step(244.1)
    (1, 4, 243)
    """
    powers: list[int] = [base ** max(0, round(log(ratio, base))) for base in (2, 3)]
    return min(powers, key=lambda power: abs(log(ratio / power)))


def _along(tiles: Sequence[Tile], axis: str) -> list[list[Tile]]:
    groups = defaultdict(list)
    for tile in tiles:
        groups[tile.at[axis]].append(tile)
    return [groups[index] for index in sorted(groups)]


class MosaicPlane(Plane):
    """Tiles at any places. Where they overlap the later one shows, and between them is white glass, or zero."""

    def __init__(self, path: Path, handle: Handle, bounds: Box, tiles: Sequence[Tile], dtype: np.dtype[Any]) -> None:
        step = tiles[0].shrunk
        level = Level(ceil(bounds.width / step), ceil(bounds.height / step), CHUNK, CHUNK)
        super().__init__(path, level, dtype.base, handle)
        self._samples = dtype.shape[0] if dtype.shape else 1
        self._blank = 256**self.dtype.itemsize - 1 if dtype.shape and self.dtype.kind == "u" else 0
        self._tiles = sorted(tiles, key=lambda tile: (tile.at["M"], tile.position))
        self._boxes = (np.array([tile.box for tile in self._tiles]) - bounds[:2] * 2) // step

    def pieces(self, region: Box) -> Iterator[Piece]:
        canvas = np.full((region.height, region.width, self._samples), self._blank, self.dtype)
        touching = (self._boxes[:, :2] < region[2:]) & (self._boxes[:, 2:] >= region[:2])
        for index in np.flatnonzero(touching.all(axis=1)).tolist():
            pixels = CACHE.get((self, index, 0), partial(self._decode, self._tiles[index].position))
            left, top = self._boxes[index, :2].tolist()
            box = Box(left, top, left + pixels.shape[1], top + pixels.shape[0])
            if not (part := box.clipped(region)).is_empty:
                canvas[part.slices(region)] = pixels[part.slices(box)]
        yield region, canvas

    def _decode(self, position: int) -> NDArray[Any]:
        assert self.handle
        with self.handle.alone() as file:
            entry = file.subblock_directory[position]
            sizes = dict(zip(entry.axes, entry.stored_shape, strict=True))
            shape = sizes["Y"], sizes["X"], self._samples
            limits.CHUNK_BYTES.check(shape[0] * shape[1] * shape[2] * self.dtype.itemsize, self.path)
            coded = entry.data_segment().data(raw=True)
        # czifile's own decoding lacks zstd, swaps a JPEG's red and blue, and fails on LZW since NumPy 2.3.
        if entry.compression in (JPEG, JPEG_XR):
            decode = imagecodecs.jpeg8_decode if entry.compression == JPEG else imagecodecs.jpegxr_decode
            return np.atleast_3d(decode(coded))
        pixels = _unpacked(coded, entry.compression).view(self.dtype).reshape(shape)
        return pixels if self._samples == 1 else pixels[..., [2, 1, 0, 3][: self._samples]]


def _unpacked(coded: bytes, compression: int) -> NDArray[np.uint8]:
    """Before zstd, a header of three bytes may say that all low bytes precede all high ones."""
    if compression in (RAW, LZW):
        return np.frombuffer(imagecodecs.lzw_decode(coded) if compression == LZW else coded, np.uint8)
    skip = coded[0] if compression == ZSTD_WITH_HEADER else 0
    stored = np.frombuffer(imagecodecs.zstd_decode(coded[skip:]), np.uint8)
    return stored.reshape(2, -1).T.ravel() if skip == 3 and coded[2] & 1 else stored
