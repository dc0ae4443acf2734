"""Reading regions of TIFF pages. Each read opens the file for itself, so threads share no lock."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, FILLORDER, PREDICTOR, TiffFrame, TiffPage

from phenolens.buckets import as_path, in_bucket
from phenolens.formats.images.failures import cut_short, damaged
from phenolens.formats.images.image import Level
from phenolens.formats.images.planes import ChunkedPlane, Decoder, Piece, Plane
from phenolens.imaging.tiling import Box

BLOCK_BYTES = 1 << 20
# One more seek and read from Python costs about as much as copying this many unwanted bytes. A request costs more.
SEEK_BYTES = 1 << 14


class CodedPlane(ChunkedPlane):
    """Tiles or strips that go through one of tifffile's codecs."""

    def __init__(self, path: Path, page: TiffPage | TiffFrame, first_chunk: int) -> None:
        layout = _layout(page)
        super().__init__(path, _level(layout), np.dtype(layout.dtype))
        self._page, self._layout, self._first_chunk = page, layout, first_chunk
        self._codec = layout.decode
        # A tile that a scanner skipped is bright glass.
        self._blank = 255 if layout.is_svs and layout.samplesperpixel == 3 else layout.nodata

    @contextmanager
    def decoder(self) -> Iterator[Decoder]:
        page, (width, _, chunk_width, chunk_height) = self._page, self.level
        columns = ceil(width / chunk_width)
        tables, header = page.jpegtables, self._layout.jpegheader

        def decode(row: int, column: int) -> NDArray[Any]:
            index = self._first_chunk + row * columns + column
            count = page.databytecounts[index]
            if not count:  # Sparse files leave out blank tiles.
                return np.full((chunk_height, chunk_width, self._layout.shaped[-1]), self._blank, self.dtype)
            file.seek(page.dataoffsets[index])
            coded = file.read(count)
            if len(coded) < count:
                raise cut_short(self.path)
            pixels: Any = self._codec(coded, index, jpegtables=tables, jpegheader=header)[0]
            return np.asarray(pixels[0])

        with self.path.open("rb") as file:
            yield decode


class RawPlane(Plane):
    """Uncompressed rows that follow one another, of which only the wanted ones are read."""

    def __init__(self, path: Path, layout: TiffPage, offset: int) -> None:
        _, _, height, width, self._samples = layout.shaped
        super().__init__(path, Level(width, height, width, 1), np.dtype(layout.dtype))
        self._stored = self.dtype.newbyteorder(layout.parent.byteorder)
        self._offset = offset

    def pieces(self, region: Box) -> Iterator[Piece]:
        pixel_bytes = self._samples * self.dtype.itemsize
        row_bytes = self.level.width * pixel_bytes
        whole_rows = row_bytes - region.width * pixel_bytes < SEEK_BYTES or in_bucket(self.path)
        left, width = (0, self.level.width) if whole_rows else (region.left, region.width)
        step = min(region.height, ceil(BLOCK_BYTES / (width * pixel_bytes)))
        buffer = np.empty((step, width, self._samples), self._stored)
        with self.path.open("rb", buffering=0) as file:
            for top in range(region.top, region.bottom, step):
                block = buffer[: region.bottom - top]
                for row, target in enumerate([block] if whole_rows else block, top):
                    file.seek(self._offset + row * row_bytes + left * pixel_bytes)
                    if file.readinto(target.data) != target.nbytes:
                        raise cut_short(self.path)
                part = Box(region.left, top, region.right, top + len(block))
                yield part, block[:, region.left - left : region.right - left]


def page_planes(page: TiffPage | TiffFrame) -> list[Plane]:
    """The planes of a page, once it is known to be all there: one, or one for each separate sample."""
    check_complete(page)
    layout, path = _layout(page), path_of(page)
    separate = layout.shaped[0]
    if _is_raw(page):
        return raw_planes(layout, page.dataoffsets[0])
    return [CodedPlane(path, page, sample * _chunks_per_plane(layout)) for sample in range(separate)]


def raw_planes(layout: TiffPage, offset: int) -> list[Plane]:
    """The planes of an uncompressed page like `layout` whose pixels start at `offset`."""
    separate, path = layout.shaped[0], path_of(layout)
    if offset + layout.nbytes > layout.parent.filehandle.size:
        raise cut_short(path)
    return [RawPlane(path, layout, offset + index * layout.nbytes // separate) for index in range(separate)]


def check_complete(page: TiffPage | TiffFrame) -> None:
    layout, offsets, counts = _layout(page), page.dataoffsets, page.databytecounts
    expected = layout.shaped[0] * _chunks_per_plane(layout)
    written = any(counts) if layout.is_tiled else all(counts)
    if min(len(offsets), len(counts)) < expected or not written:
        raise damaged(path_of(page), "some of its pixels were never written")
    end, size = max(map(operator.add, offsets, counts)), page.parent.filehandle.size
    if end > size:
        raise damaged(path_of(page), f"it has {size:,} bytes, but its pixels go on to byte {end:,}")


def path_of(page: TiffPage | TiffFrame) -> Path:
    return as_path(page.parent.filehandle.path)


def _layout(page: TiffPage | TiffFrame) -> TiffPage:
    """The page whose tags apply: of all but a series' first, tifffile reads only where the chunks lie."""
    assert page.keyframe is not None
    return page.keyframe


def _level(layout: TiffPage) -> Level:
    width, height = layout.imagewidth, layout.imagelength
    if layout.is_tiled:
        return Level(width, height, layout.tilewidth, layout.tilelength)
    return Level(width, height, width, min(layout.rowsperstrip, height))


def _chunks_per_plane(layout: TiffPage) -> int:
    width, height, chunk_width, chunk_height = _level(layout)
    return ceil(width / chunk_width) * ceil(height / chunk_height)


def _is_raw(page: TiffPage | TiffFrame) -> bool:
    layout, offsets = _layout(page), page.dataoffsets
    plain = (
        layout.compression == COMPRESSION.NONE
        and layout.predictor == PREDICTOR.NONE
        and layout.fillorder == FILLORDER.MSB2LSB
        and layout.bitspersample == 8 * np.dtype(layout.dtype).itemsize
        and not (layout.is_tiled or layout.is_subsampled)
    )
    return (
        plain
        and np.array_equal(np.diff(offsets), page.databytecounts[:-1])
        and sum(page.databytecounts[:-1]) < layout.nbytes <= sum(page.databytecounts)
    )
