"""What the dialects of TIFF say about channel names, pixel size, colour and the meaning of axes."""

import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage, TiffPageSeries

from phenolens.formats.images.calibration import microns, microns_from_resolution
from phenolens.formats.images.endings import without_ending
from phenolens.formats.xml import parse_xml

HARMONY_TAG = 65500
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
# Bio-Formats labels planes with their place in the stack, as in "c:1/3 z:2/9 - file".
_PLACE = re.compile(r"[czt]:\d+")
_NUMBERED_DEPTH = re.compile(r"^[\W_]*$|(?<![a-z])(z|zstep|slice|plane|p|section)[\W_]?#", re.IGNORECASE)


def ome_pixels(xml: ElementTree.Element | None, tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element | None:
    """The element of the OME-XML that describes this series, if that is certain."""
    if series.kind != "ome" or xml is None:
        return None
    described = xml.findall("Image/Pixels")
    stored = [pixels for pixels in described if pixels.find("TiffData") is not None]
    if len(stored) != len(tiff.series):
        return None
    return next(pixels for pixels, other in zip(stored, tiff.series, strict=True) if other is series)


def imagej_labels(tiff: TiffFile) -> list[str]:
    labels = (tiff.imagej_metadata or {}).get("Labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    return [without_ending(label.partition("\n")[0].strip()) for label in labels]


def imagej_axes(tiff: TiffFile, axes: str, shape: Sequence[int]) -> str:
    """The axes across pages, with C for slices or frames that are really markers.

    ImageJ calls the pages of any plain stack slices. To project markers would go unnoticed, while
    depths taken for channels are seen at once, so a lone Z axis needs some sign that it is depth.
    """
    metadata = tiff.imagej_metadata or {}
    labels = [re.sub(r"\d+", "#", label) for label in imagej_labels(tiff)]
    labelled = len(labels) == np.prod(shape) and all(labels)
    if labelled:
        wording: NDArray[Any] = np.reshape(labels, shape)
        axes = "".join("C" if (wording != wording.take([0], index)).any() else axis for index, axis in enumerate(axes))
    if axes == "Z" and "spacing" not in metadata:
        if labelled:
            is_depth = "z:#" in labels[0] or _NUMBERED_DEPTH.search(labels[0]) is not None
        else:
            is_depth = bool(metadata.get("hyperstack"))
        return "Z" if is_depth else "C"
    return axes


def ome_channel_names(pixels: ElementTree.Element) -> list[str | None]:
    return [channel.get("Name") or channel.get("Fluor") for channel in pixels.findall("Channel")]


def page_names(tiff: TiffFile, pages: Sequence[Any], index: NDArray[np.intp]) -> list[str | None]:
    """The names of the channels whose pages are `index[channel, z]`, in a file that is not an OME-TIFF."""
    labels = imagej_labels(tiff)
    if len(labels) > index.max():
        # A label that changes with depth names the slice, not the channel.
        stacks = [{labels[page] for page in depths} for depths in index]
        return [label if not others and not _PLACE.match(label) else None for label, *others in stacks]
    if tiff.is_imagej:
        return []
    return [_page_name(pages[page].aspage()) for page in index[:, 0] if page < len(pages)]


def _page_name(page: TiffPage) -> str | None:
    if page.is_qpi:
        root = parse_xml(page.description, Path(page.parent.filehandle.path))
        return root.findtext("Biomarker") or root.findtext("Name")
    if page.is_metaseries:
        return _metaseries(page, "_IllumSetting_")
    name = page.tags.valueof("PageName")
    return name if isinstance(name, str) else None


def pixel_size(tiff: TiffFile, page: TiffPage, pixels: ElementTree.Element | None) -> float | None:
    """Microns per pixel. Where a dialect has its own field, the resolution tags are mere defaults."""
    if pixels is not None:
        width, unit = pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit")
        size = microns(width, pixels.get("PhysicalSizeY"), unit or "um")
        return None if size == 1 and not unit else size
    if page.is_metaseries:
        width, height, unit, state = (
            _metaseries(page, f"spatial-calibration-{key}") for key in ("x", "y", "units", "state")
        )
        return microns(width, height, unit) if state == "on" else None
    harmony = f"{page.description}{page.tags.valueof(HARMONY_TAG, '')}"
    if stated := re.search(r'<ImageResolutionX Unit="(\w+)">([^<]+)<', harmony):
        return microns(stated[2], None, stated[1])
    if page.is_svs and (stated := re.search(r"\|MPP = ([\d.,]+)", page.description)):
        return microns(stated[1].replace(",", "."), None, "um")
    if page.is_ome or "Acapella" in page.software:
        return None
    unit = (tiff.imagej_metadata or {}).get("unit") or RESOLUTION_UNITS.get(page.resolutionunit)
    return microns_from_resolution(*page.resolution, str(unit))


def _metaseries(page: TiffPage, key: str) -> str | None:
    found = re.search(rf'id="{key}" type="\w+" value="([^"]*)"', page.description)
    return html.unescape(found[1]) if found else None


def is_rgb(page: TiffPage) -> bool:
    """Whether the samples are colours, with or without transparency.

    tifffile tags any array with three or four planes as RGB unless told otherwise, so the tag alone
    would turn markers into colours, and drop a fourth marker as transparency.
    """
    if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        return False
    interleaved = page.planarconfig == PLANARCONFIG.CONTIG
    if page.samplesperpixel == 3 and interleaved:
        return page.dtype in (np.uint8, np.uint16)
    return page.samplesperpixel == (4 if interleaved else 3) and page.dtype == np.uint8 and not page.is_shaped
