"""Writing an OME-Zarr 0.5 image as one zip file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import DTypeLike

from phenolens.files import atomic_path
from phenolens.formats.images.chunking import CHUNK, ReadChannel, chunks, described, written_levels
from phenolens.imaging.tiling import Box

ZSTD_LEVEL = 1


def write_ome_zarr(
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
) -> None:
    """Write a zipped OME-Zarr, named `*.ome.zarr.zip`. `read(box, channel)` is called once per chunk.

    The same pixels give the same bytes. Chunks go straight into the zip, as the zarr library takes
    longer to start than a field's masks take to write.
    """
    from imagecodecs import zstd_encode

    levels = written_levels(width, height, pyramid)
    multiscale = _multiscale(len(levels), pixel_size, labels, described(description, simulated))
    ome = {"version": "0.5", "multiscales": [multiscale], "omero": _omero(channels, np.dtype(dtype))}
    nodes = {"zarr.json": {"node_type": "group", "attributes": {"ome": ome}}}
    for level, bounds in enumerate(levels):
        nodes[f"{level}/zarr.json"] = _array(bounds, len(channels), np.dtype(dtype))
    with atomic_path(path) as temporary, ZipFile(temporary, "w") as archive:
        for name, node in nodes.items():
            archive.writestr(ZipInfo(name), json.dumps({"zarr_format": 3, **node}))
        for place, chunk in chunks(read, levels, len(channels), dtype, labels):
            name = "{}/c/{}/{}/{}".format(*place)
            archive.writestr(ZipInfo(name), zstd_encode(chunk.tobytes(), level=ZSTD_LEVEL))


def _multiscale(levels: int, pixel_size: float | None, labels: bool, description: str) -> dict[str, Any]:
    unit, size = ({"unit": "micrometer"}, pixel_size) if pixel_size else ({}, 1.0)
    datasets = []
    for level in range(levels):
        step = size * 2**level
        # Coordinates are of pixel centres, and a mean lies between the pixels that it was taken from.
        shift = 0.0 if labels else (step - size) / 2
        transformations = [
            {"type": "scale", "scale": [1.0, step, step]},
            {"type": "translation", "translation": [0.0, shift, shift]},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": transformations})
    return {
        "name": "labels" if labels else "image",
        "axes": [
            {"name": "c", "type": "channel"},
            *({"name": axis, "type": "space", **unit} for axis in "yx"),
        ],
        "datasets": datasets,
        "type": "nearest" if labels else "mean",
        "metadata": {"description": description},
    }


def _omero(channels: Sequence[str], dtype: np.dtype[Any]) -> dict[str, Any]:
    low, high = (0, 1) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    window = {"min": low, "max": high, "start": low, "end": high}
    return {"channels": [{"label": name, "color": "FFFFFF", "window": window} for name in channels]}


def _array(bounds: Box, channels: int, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "node_type": "array",
        "shape": [channels, bounds.height, bounds.width],
        "dimension_names": ["c", "y", "x"],
        "data_type": dtype.name,
        "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, CHUNK, CHUNK]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": False}},
        ],
    }
