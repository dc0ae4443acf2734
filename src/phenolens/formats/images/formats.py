"""Which module reads a file: by its first bytes, since endings lie, or else by its ending."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from phenolens.errors import InputError
from phenolens.formats.images import endings
from phenolens.formats.images.failures import require_file
from phenolens.formats.images.image import Series
from phenolens.formats.images.planes import Contents


class Reader(Protocol):
    """What each format's module supplies. Series and time points count from 0."""

    def series(self, path: Path) -> list[Series]: ...

    def contents(self, path: Path, series: int, time: int) -> Contents | None: ...


class Format(NamedTuple):
    module: str
    endings: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    offset: int = 0
    library: str | None = None
    """The one that it needs, which the extra named like `module` installs."""


PICTURES = Format("pictures", endings.PICTURE_ENDINGS, (b"\x89PNG\r\n", b"\xff\xd8\xff", b"BM"))
_ZARR = Format("ome_zarr", endings.ZARR_ENDINGS)
_SCANNED = Format("scanned", endings.SCANNER_ENDINGS)
_FORMATS = (
    # DICOM is first, as its preamble may be a TIFF's header.
    Format("dicom", (".dcm",), (b"DICM",), 128),
    Format("tiff", (*endings.TIFF_ENDINGS, endings.COMPANION), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    PICTURES,
    Format("czi", (".czi",), (b"ZISRAWFILE",), library="czifile"),
    Format("nd2", (".nd2",), (b"\xda\xce\xbe\x0a",), library="nd2"),
    Format("lif", (".lif",), library="liffile"),
    Format("imc", (".mcd",), (endings.IMC_HEADER,), library="readimc"),
)
_READ_BY_RANGES = ("tiff", "pictures", "ome_zarr")


def format_of(path: Path) -> Format:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if endings.is_zarr(path):
        return _ZARR
    # These are JPEGs or TIFFs too, but what they show as such is a preview, or tiles out of place.
    if endings.has_ending(path, _SCANNED.endings):
        return _SCANNED
    if endings.is_vendor_image(path):
        raise InputError(
            f"{path} is in a microscope maker's format ({path.suffix}) that Phenolens cannot read. "
            "Export it as OME-TIFF, or convert it with Bio-Formats (bfconvert or bioformats2raw)."
        )
    with path.open("rb", buffering=0) as file:
        head = file.read(256)
    signed = [each for each in _FORMATS if head.startswith(each.signatures, each.offset)]
    named = [each for each in _FORMATS if endings.has_ending(path, each.endings)]
    if not signed and not named:
        raise InputError(
            f"{path} is not named like an image, and does not start as one. "
            "Give a TIFF, OME-Zarr, PNG, JPEG, slide, CZI, ND2, LIF or IMC file."
        )
    return (signed or named)[0]


def reader_of(path: Path) -> Reader:
    """Imported only now: most of the libraries take longer to start than a field takes to read."""
    found = format_of(path)
    if found.module not in _READ_BY_RANGES or endings.has_ending(path, (".zip", ".ozx")):
        require_file(path)
    if found.library and find_spec(found.library) is None:
        install = f'pip install ".[{found.module}]"'
        raise InputError(f"{path} needs the package {found.library}. In the folder of Phenolens, run: {install}")
    return cast(Reader, import_module(f"{__package__}.{found.module}"))
