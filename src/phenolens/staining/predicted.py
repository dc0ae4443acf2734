"""How a virtual stain's file says that it is one, so that it never passes for a measurement."""

import html
import re
from collections.abc import Sequence

from phenolens.errors import listing
from phenolens.formats.images import Image

_MARKER, _SUFFIX = "Predicted by Phenolens", " (predicted)"


def predicted_name(marker: str) -> str:
    return marker + _SUFFIX


def prediction_of(markers: Sequence[str]) -> str:
    """How the file's description begins.

    >>> prediction_of(["DAPI", "CD3"])
    'Predicted by Phenolens. A virtual DAPI, CD3 stain from H&E'
    """
    return f"{_MARKER}. A virtual {listing(markers, most=100)} stain from H&E"


def prediction_in(image: Image) -> str:
    """What a file's description says of its being predicted; nothing if it does not."""
    from tifffile import TiffFile, TiffFileError

    try:
        with image.source.paths[0].open("rb") as file, TiffFile(file) as tiff:
            found = re.search(f"{_MARKER}[^<]*", tiff.pages.first.description)
    except (TiffFileError, IsADirectoryError, PermissionError):  # Another format. Windows denies a folder.
        return ""
    return html.unescape(found[0]) if found else ""


def is_predicted(image: Image) -> bool:
    """Another tool that saves the file again may keep only the channels' names."""
    return bool(prediction_in(image)) or any(name.endswith(_SUFFIX) for name in image.channels)
