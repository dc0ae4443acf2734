"""Writing OME-TIFF pyramids, masks and plain TIFFs."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from phenolens.files import atomic_path
from phenolens.formats.images.chunking import CHUNK, Place, ReadChannel, chunks, described, written_levels
from phenolens.imaging.tiling import Box

ZLIB_LEVEL = 1
# Classic TIFF addresses 4 GiB, which must also hold the tags.
BIGTIFF_ABOVE = 2**32 - 2**27
SPOOL_IN_MEMORY = 2**24


def write_ome_tiff(
    path: Path,
    read: ReadChannel,
    *,
    width: int,
    height: int,
    channels: Sequence[str],
    dtype: DTypeLike,
    pixel_size: float | None = None,
    pyramid: bool = True,
    labels: bool = False,
    description: str = "",
    simulated: bool = False,
    rgb: bool = False,
) -> None:
    """Write a tiled, zlib-compressed OME-TIFF. `read(box, channel)` is called once per tile and channel.

    With `rgb`, there are three channels, which are stored as the colours of one and have no names.
    """
    from tifffile import OmeXml

    metadata: dict[str, Any] = {} if rgb else {"Channel": {"Name": list(channels)}}
    if text := described(description, simulated):
        metadata["Description"] = text
    if pixel_size:
        for axis in "XY":
            metadata |= {f"PhysicalSize{axis}": pixel_size, f"PhysicalSize{axis}Unit": "µm"}
    xml, count = OmeXml(Creator="Phenolens"), 3 if rgb else len(channels)
    if rgb:
        xml.addimage(np.dtype(dtype), (height, width, 3), (1, 1, 1, height, width, 3), axes="YXS", **metadata)
    else:
        xml.addimage(np.dtype(dtype), (count, height, width), (count, 1, 1, height, width, 1), axes="CYX", **metadata)
    levels = written_levels(width, height, pyramid)
    _write_tiled(path, read, levels, count, dtype, labels, xml.tostring(declaration=True).encode(), rgb)


def write_mask_tiff(path: Path, read: Callable[[Box], NDArray[Any]], width: int, height: int) -> None:
    """Write labels as a plain tiled TIFF of uint32. `read(box)` is called once per tile."""
    _write_tiled(path, lambda box, _: read(box), [Box(0, 0, width, height)], 1, np.uint32, True, None)


def write_tiff(path: Path, plane: NDArray[Any], *, pixel_size: float | None = None, simulated: bool = False) -> None:
    """Write one small (y, x) plane as a plain zlib-compressed TIFF."""
    from tifffile import imwrite

    encoded = io.BytesIO()
    imwrite(
        encoded,
        plane,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": ZLIB_LEVEL},
        resolution=(1e4 / pixel_size, 1e4 / pixel_size) if pixel_size else None,
        resolutionunit="centimeter" if pixel_size else None,
        description=described("", simulated) or None,
        metadata=None,
        maxworkers=1,
    )
    with atomic_path(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


def _encoded(planes: Iterator[tuple[Place, NDArray[Any]]], samples: int) -> Iterator[tuple[Place, bytes]]:
    """Each `samples` chunks as one compressed tile. Much of a slide is glass, where a tile is the last one again."""
    from imagecodecs import deflate_encode

    last, tile = list[bytes](), b""
    for group in zip(*[planes] * samples, strict=True):
        if (contents := [chunk.tobytes() for _, chunk in group]) != last:
            last, pixels = contents, np.stack([chunk for _, chunk in group], axis=-1)
            tile = bytes(deflate_encode(pixels.tobytes(), level=ZLIB_LEVEL))
        yield group[0][0], tile


def _write_tiled(
    path: Path,
    read: ReadChannel,
    levels: list[Box],
    channels: int,
    dtype: DTypeLike,
    labels: bool,
    description: bytes | None,
    rgb: bool = False,
) -> None:
    """Tiles are made in the pyramid's order, but stored in TIFF's, so they wait compressed in a spool."""
    from tifffile import TiffWriter

    with (
        atomic_path(path) as temporary,
        tempfile.SpooledTemporaryFile(SPOOL_IN_MEMORY, dir=str(path.parent)) as spool,
    ):
        encoded = _encoded(chunks(read, levels, channels, dtype, labels), 3 if rgb else 1)
        spooled = sorted((place, spool.tell(), spool.write(tile)) for place, tile in encoded)

        def tiles_of(level: int) -> Iterator[bytes]:
            for place, offset, count in spooled:
                if place.level == level:
                    spool.seek(offset)
                    yield spool.read(count)

        with TiffWriter(temporary, bigtiff=spool.tell() > BIGTIFF_ABOVE, byteorder="<", ome=False) as writer:
            for level, bounds in enumerate(levels):
                size = bounds.height, bounds.width
                writer.write(
                    tiles_of(level),
                    shape=(*size, 3) if rgb else (channels, *size)[channels == 1 :],
                    dtype=np.dtype(dtype).newbyteorder("<"),
                    tile=(CHUNK, CHUNK),
                    compression="zlib",
                    photometric="rgb" if rgb else "minisblack",
                    subifds=None if level else len(levels) - 1,
                    subfiletype=1 if level else 0,
                    description=None if level else description,
                    software="Phenolens",
                    metadata=None,
                )
