"""Opening a TIFF, and noticing the damage to its structure that tifffile passes over with a line in its log."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tifffile import TiffFile

from phenolens.buckets import in_bucket
from phenolens.formats.images.failures import damaged

# The description and ImageJ's labels. Without them, depths and time points would pass for channels.
AXIS_TAGS = {270, 50839}


@contextmanager
def open_tiff(path: Path, omexml: str | None = None) -> Iterator[TiffFile]:
    with path.open("rb") if in_bucket(path) else nullcontext(path) as file, TiffFile(file, omexml=omexml) as tiff:
        yield tiff


def check_structure(tiff: TiffFile, path: Path) -> None:
    """Refuse a file that has lost pages, or the tags that say what its pages are."""
    if not len(tiff.pages):
        raise damaged(path, "it has no pages")
    form, first = tiff.tiff, tiff.pages.first
    if _number_at(tiff, tiff.pages.next_page_offset or 0, form.offsetformat) != 0:
        raise damaged(path, f"its list of pages breaks off after page {len(tiff.pages)}")
    listed = _number_at(tiff, first.offset, form.tagnoformat) or 0
    if listed > len(first.tags):
        entries = (first.offset + form.tagnosize + index * form.tagsize for index in range(listed))
        codes = {_number_at(tiff, entry, f"{tiff.byteorder}H") for entry in entries}
        if any(code not in first.tags for code in AXIS_TAGS.intersection(codes)):
            raise damaged(path, "its metadata is cut off")


def _number_at(tiff: TiffFile, offset: int, form: str) -> int | None:
    size = struct.calcsize(form)
    tiff.filehandle.seek(offset)
    stored = tiff.filehandle.read(size)
    return int(struct.unpack(form, stored)[0]) if len(stored) == size else None
