"""PNG, JPEG and BMP files."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin
from PIL.ImageFile import ImageFile

from phenolens import limits
from phenolens.formats.images.failures import cut_short, damaged
from phenolens.formats.images.image import SIMULATED_MARKER, Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents, WholePlane

# Pillow's own `open` refuses pictures the size of a slide, so the classes are used directly.
FORMATS: dict[bytes, type[ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
END_MARKERS = {"PNG": b"IEND\xaeB`\x82", "JPEG": b"\xff\xd9"}
PREVIEW_SIZE = (128, 128)
TAIL_BYTES = 4096
PNG_DEPTH_BYTE = 24


def series(path: Path) -> list[Series]:
    return [Series(Source.of(path))]


def contents(path: Path, series: int, time: int, *, labels: bool = False) -> Contents | None:
    """What a picture holds. With `labels`, the entries of a colour palette are labels, not colours."""
    if series or time:
        return None
    with path.open("rb") as file:
        head = file.read(PNG_DEPTH_BYTE + 1)
        if head[:2] not in FORMATS:
            raise damaged(path, "it does not start as a PNG, JPEG or BMP file does")
        file.seek(0)
        picture = FORMATS[head[:2]](file)
        _check_end(picture, file, path)
    depth = head[PNG_DEPTH_BYTE] if picture.format == "PNG" else 8
    limits.CHUNK_BYTES.check(picture.width * picture.height * len(picture.getbands()) * max(depth, 8) // 8, path)
    lookup = _lookup(picture, labels) if picture.mode == "P" else None
    # libpng is the faster, and keeps 16-bit colour, but it would replace palette entries by their colours.
    use_libpng = picture.format == "PNG" and picture.mode != "P" and depth >= 8
    decode = partial(_decode_png, path) if use_libpng else partial(_decode, path, type(picture), lookup)
    coloured = picture.mode in ("RGB", "RGBA", "CMYK") or (lookup is not None and lookup.ndim == 2)
    plane = WholePlane(path, *picture.size, np.uint16 if depth == 16 else np.uint8, decode)
    plane.costly = coloured
    # Only its pixels tell a grey picture saved as colour, so such a file alone is decoded on opening.
    rgb = coloured and not _is_grey(_preview(plane, picture), labels)
    stacks = ((plane,),)
    names = RGB_NAMES if rgb else (None,)
    return Contents(
        [Channel(name, stacks, sample) for sample, name in enumerate(names)],
        rgb=rgb,
        simulated=SIMULATED_MARKER.casefold() in str(picture.info.get("Description", "")).casefold(),
    )


def _check_end(picture: ImageFile, file: io.BufferedReader, path: Path) -> None:
    size = file.seek(0, io.SEEK_END)
    start = picture.tile[0].offset
    if picture.format == "BMP":
        file.seek(2)
        complete = int.from_bytes(file.read(4), "little") <= size
    else:
        marker = END_MARKERS[str(picture.format)]
        file.seek(max(start, size - TAIL_BYTES))
        complete = marker in file.read()
        if not complete:  # Cameras append data of their own. A thumbnail's marker comes before the scan.
            file.seek(0)
            data = file.read()
            complete = marker in data[max(0, data.rfind(b"\xff\xda")) if picture.format == "JPEG" else 0 :]
    if not complete:
        raise cut_short(path)


def _lookup(picture: ImageFile, labels: bool) -> NDArray[np.uint8] | None:
    """The grey value or the colour of each palette entry; None where the entries are the data."""
    assert picture.palette is not None
    layout, stored = picture.palette.getdata()
    colours = np.frombuffer(bytes(stored), np.uint8).reshape(-1, len(layout))
    colours = colours[:, [layout.index(band) for band in "RGB"]]
    if (colours == colours[:, :1]).all():
        merges_labels = labels and len(np.unique(colours)) < len(colours)
        return None if merges_labels else colours[:, 0]
    # A full palette that only ever brightens is a display table laid over intensities.
    is_ramp = len(colours) == 256 and (np.diff(colours.astype(int), axis=0) >= 0).all()
    return None if labels or is_ramp else colours


def _preview(plane: WholePlane, picture: ImageFile) -> NDArray[Any]:
    """Unless it is a JPEG, this is the whole picture, which a costly plane keeps for the reads to come."""
    if picture.format == "JPEG":
        return _decode(plane.path, type(picture), None, reduced=True)
    ((_, pixels),) = plane.pieces(plane.chunk_at(0, 0))
    return pixels


def _is_grey(pixels: NDArray[Any], labels: bool) -> bool:
    """Whether a colour file holds a grey picture. A blank tile of bright glass stays RGB like its fellows."""
    if pixels.shape[2] < 3:
        return True
    red, green, blue = (pixels[..., band] for band in range(3))
    if not (np.array_equal(red, green) and np.array_equal(red, blue)):
        return False
    return labels or bool(red.min() < np.iinfo(red.dtype).max)


def _decode_png(path: Path) -> NDArray[Any]:
    return imagecodecs.png_decode(path.read_bytes())


def _decode(
    path: Path, kind: type[ImageFile], lookup: NDArray[np.uint8] | None, *, reduced: bool = False
) -> NDArray[Any]:
    with path.open("rb") as file:
        picture = kind(file)
        if reduced:  # A JPEG decodes at down to an eighth of its size for a fraction of the work.
            picture.draft(None, PREVIEW_SIZE)
        pixels = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
    if pixels.dtype == bool:  # Pillow stores true as 255.
        return np.minimum(pixels.view(np.uint8), 1)
    return pixels if lookup is None else lookup[pixels]
