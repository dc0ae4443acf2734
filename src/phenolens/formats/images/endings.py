"""Telling images from other files by their names."""

import re
from contextlib import suppress
from pathlib import Path

from phenolens.buckets import in_bucket

TIFF_ENDINGS = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".svs", ".ndpi")
PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp")
ZARR_ENDINGS = (".zarr", ".zarr.zip", ".ozx")
SCANNER_ENDINGS = (".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide")
READABLE_ENDINGS = (*TIFF_ENDINGS, *PICTURE_ENDINGS, *SCANNER_ENDINGS, ".dcm", ".czi", ".nd2", ".lif", ".mcd")
VENDOR_ENDINGS = (
    *(".lsm", ".zvi", ".lof", ".oib", ".oif", ".oir", ".vsi", ".ims", ".dv"),
    *(".dib", ".c01", ".flex", ".im3", ".stk", ".isyntax"),
)
COMPANION = ".companion.ome"
IMC_HEADER = b"Start_push\tEnd_push"

_ANY_ENDING = "|".join(map(re.escape, (*READABLE_ENDINGS, *ZARR_ENDINGS, *VENDOR_ENDINGS, ".txt")))
_IMAGE_ENDING = re.compile(rf"(\.ome)?({_ANY_ENDING})$", re.IGNORECASE)


def has_ending(path: Path, endings: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(endings)


def is_zarr(path: Path) -> bool:
    """Whether this is a Zarr store, or a group inside one, such as a field of a plate."""
    if in_bucket(path) and has_ending(path, READABLE_ENDINGS):  # Looking inside would cost requests for each file.
        return False
    return has_ending(path, ZARR_ENDINGS) or (path / "zarr.json").is_file() or (path / ".zattrs").is_file()


def is_image(path: Path) -> bool:
    """Whether `open_image` reads files of this kind. A folder is an image only if it is an OME-Zarr."""
    return has_ending(path, READABLE_ENDINGS) or is_zarr(path) or (has_ending(path, (".txt",)) and is_imc_text(path))


def is_imc_text(path: Path) -> bool:
    """Whether this is the table of pixels that an imaging mass cytometer writes."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(IMC_HEADER)) == IMC_HEADER
    return False


def is_vendor_image(path: Path) -> bool:
    """Whether this is one of the microscope makers' formats that have to be converted first."""
    return has_ending(path, VENDOR_ENDINGS)


def without_ending(name: str) -> str:
    return _IMAGE_ENDING.sub("", name)


def image_stem(path: Path) -> str:
    """A file's name without its image ending.

    >>> image_stem(Path("slides/core.1.OME.tiff")), image_stem(Path("Point.2"))
    ('core.1', 'Point.2')
    """
    return without_ending(path.name)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that orders numbers by value and ignores letter case, except to break a tie.

    >>> sorted(["CD20", "cd3", "CD8"], key=natural_key)
    ['cd3', 'CD8', 'CD20']
    """
    parts = re.split(r"(\d{1,255})", name.casefold())  # Python refuses to convert thousands of digits.
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
