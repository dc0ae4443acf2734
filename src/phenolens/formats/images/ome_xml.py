"""The OME-XML of a TIFF, which may lie in another file of its set."""

from contextlib import suppress
from math import prod
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, ParseError, tostring

from tifffile import TiffFile

from phenolens import limits
from phenolens.formats.images.endings import COMPANION, has_ending
from phenolens.formats.images.tiff_structure import open_tiff
from phenolens.formats.xml import parse_xml, read_xml


def own_xml(tiff: TiffFile, path: Path) -> Element | None:
    """Checked before tifffile sees it, as that makes a list of all the planes that are claimed."""
    if tiff.ome_metadata:
        with suppress(ParseError):  # tifffile then reads the pages as they come.
            return _within_limits(parse_xml(tiff.ome_metadata, path), path)
    return None


def shared_xml(own: Element, path: Path) -> Element | None:
    """What a file that holds only pixels points to: a companion, or the first TIFF of its set."""
    pointer = own.find("BinaryOnly")
    holder = None if pointer is None else _beside(path, pointer.get("MetadataFile", ""))
    if holder is None or not holder.is_file():
        return None
    if has_ending(holder, (".ome", COMPANION)):
        return _within_limits(read_xml(holder), holder)
    with open_tiff(holder) as tiff:
        return own_xml(tiff, holder)


def borrowed(xml: Element) -> str:
    """Without the id of the file that it came from, whose pages tifffile would look for in the borrower."""
    xml.attrib.pop("UUID", None)
    return tostring(xml, encoding="unicode")


def first_files(companion: Path) -> list[Path]:
    """The file in which each image of a companion starts."""
    ids = (pixels.find("TiffData/UUID") for pixels in read_xml(companion).iterfind("Image/Pixels"))
    return list(dict.fromkeys(_beside(companion, each.get("FileName", "")) for each in ids if each is not None))


def _beside(path: Path, name: str) -> Path:
    return path.parent / PureWindowsPath(name).name


def _within_limits(xml: Element, path: Path) -> Element:
    for pixels in xml.iterfind("Image/Pixels"):
        sizes = [int(pixels.get(f"Size{axis}", 1)) for axis in "CZT"]
        limits.CHANNELS.check(sizes[0], path)
        limits.PLANES.check(prod(sizes), path)
    return xml
