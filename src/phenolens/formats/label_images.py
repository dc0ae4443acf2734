"""A mask as a file of its own, in one table by the name of its format."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from phenolens.errors import InputError
from phenolens.files import PARTIAL_PREFIX
from phenolens.formats.images import Image, write_mask_tiff, write_ome_tiff, write_ome_zarr


class MaskFormat(NamedTuple):
    ending: str
    write: Callable[[Path, Image, str, float | None], None]
    """Takes the mask, its compartment and its microns per pixel."""


def _plain_tiff(path: Path, mask: Image, *_: object) -> None:
    write_mask_tiff(path, lambda box: mask.read(box)[0], mask.bounds.width, mask.bounds.height)


def _ome_tiff(path: Path, mask: Image, name: str, pixel_size: float | None) -> None:
    write_ome_tiff(path, **_pyramid(mask, name, pixel_size))


def _ome_zarr(path: Path, mask: Image, name: str, pixel_size: float | None) -> None:
    """A folder, which more programs open than a zip, marked as a label image."""
    if path.exists() and not (path / "zarr.json").is_file():
        raise InputError(f"{path} is in the way, and is no earlier export. Move it, or name another folder with -o.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as scratch:
        packed, unpacked = Path(scratch, "mask.ome.zarr.zip"), Path(scratch, "mask")
        write_ome_zarr(packed, **_pyramid(mask, name, pixel_size))
        with ZipFile(packed) as archive:
            archive.extractall(unpacked)
        group = json.loads((unpacked / "zarr.json").read_bytes())
        group["attributes"]["ome"]["image-label"] = {}
        del group["attributes"]["ome"]["omero"]
        (unpacked / "zarr.json").write_text(json.dumps(group), "utf-8")
        if path.exists():
            shutil.rmtree(path)
        unpacked.rename(path)


def _pyramid(mask: Image, name: str, pixel_size: float | None) -> dict[str, Any]:
    return {
        "read": lambda box, _: mask.read(box)[0],
        "width": mask.bounds.width,
        "height": mask.bounds.height,
        "channels": [name],
        "dtype": np.uint32,
        "pixel_size": pixel_size,
        "labels": True,
    }


MASK_FORMATS = {
    "tiff": MaskFormat(".tif", _plain_tiff),
    "ome-tiff": MaskFormat(".ome.tif", _ome_tiff),
    "ome-zarr": MaskFormat(".ome.zarr", _ome_zarr),
}
