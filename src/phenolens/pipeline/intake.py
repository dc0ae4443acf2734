"""From the files that were found to the records of a study. Headers are read; pixels are not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from phenolens.columns import IDENTIFIERS, PREFIX
from phenolens.errors import InputError, Problem
from phenolens.formats.discovery import FoundImage
from phenolens.formats.images import Source, open_image
from phenolens.study.links import Link
from phenolens.study.records import IMAGE, ImageRecord, Pixels

MANY_FILES = 4000
"""Headers are parsed in Python, which threads cannot share. So many take a few seconds, and repay processes."""


def inspect(found: FoundImage) -> ImageRecord | Problem:
    try:
        with open_image(found.source) as image:
            pixels, channels = Pixels.of(image), found.channel_names(image.channels)
    except InputError as error:
        return Problem(found.name, str(error))
    pixels = replace(pixels, size=found.pixel_size or pixels.size)
    extra = {PREFIX + group: text for group, text in found.extra.items() if PREFIX + group not in IDENTIFIERS}
    place = found.plate, found.well, found.site, found.time
    return ImageRecord(found.name, channels, pixels, {IMAGE: Link.to(found.source)}, *place, samples=dict(extra))


def merge(fresh: Sequence[ImageRecord], known: Mapping[str, ImageRecord]) -> list[ImageRecord]:
    """The records as the study will have them. An image that it has already keeps what was said about it."""
    by_source = {record.source: record for record in known.values() if record.pixels}
    return [_merged(record, by_source.get(record.source), known) for record in fresh]


def merge_tables(fresh: Sequence[ImageRecord], known: Mapping[str, ImageRecord]) -> list[ImageRecord]:
    """The same for cell tables alone. A corrected table sets the place and the channels anew, unless an image has."""
    pairs = ((record, known.get(record.name, record)) for record in fresh)
    return [earlier if earlier.pixels else replace(record, samples=earlier.samples) for record, earlier in pairs]


def refreshed(record: ImageRecord) -> ImageRecord:
    """The record as its files are now."""
    try:
        links = {role: link.refreshed() for role, link in record.links.items()}
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. If it has moved, mend with `phenolens relink`.") from None
    if links == record.links:
        return record
    with record.open() as image:
        now = replace(record, pixels=Pixels.of(image), channels=image.channels, links=links)
    return _keeping(record, now)


def _merged(record: ImageRecord, same: ImageRecord | None, known: Mapping[str, ImageRecord]) -> ImageRecord:
    if same and (not record.well or record.name not in known):
        # Read with another pattern, a field moves to its new well but keeps its name and so its results.
        record = replace(record, name=same.name)
    earlier = known.get(record.name)
    if earlier is None:
        return record
    if earlier.pixels and not _same_image(earlier, record):
        folder = _telling_folder(record.source, earlier.source)
        if record.plate or not folder:
            raise InputError(
                f"The study already has an image {record.name}, from {earlier.source.paths[0]}, and "
                f"{record.source.paths[0]} is another. Give it another name, or its plate one with --plate."
            )
        return _merged(replace(record, name=f"{folder}_{record.name}"), None, known)
    links = earlier.links | record.links
    if earlier.pixels and earlier.links[IMAGE].same_content(record.links[IMAGE]):
        places = dict(zip(earlier.source.paths, record.source.paths, strict=True))
        kept = earlier.links[IMAGE]
        links[IMAGE] = (kept if earlier.source == record.source else kept.relocated(places)).refreshed()
    return _keeping(earlier, replace(record, links=links, samples=earlier.samples | record.samples))


def _same_image(earlier: ImageRecord, record: ImageRecord) -> bool:
    """The same files, perhaps rewritten or with a channel added, or a copy of them."""
    shares_a_file = not set(earlier.source.paths).isdisjoint(record.source.paths)
    return shares_a_file or earlier.links[IMAGE].same_content(record.links[IMAGE])


def _keeping(earlier: ImageRecord, record: ImageRecord) -> ImageRecord:
    """`record` with the channel names, the pixel size and the kind of channels that the user gave `earlier`."""
    if not earlier.pixels or not record.pixels:
        return record
    pixels = replace(record.pixels, size=earlier.pixels.size or record.pixels.size)
    if len(earlier.channels) != len(record.channels):
        return replace(record, pixels=pixels)
    return replace(record, pixels=replace(pixels, rgb=earlier.pixels.rgb), channels=earlier.channels)


def _telling_folder(source: Source, other: Source) -> str | None:
    others: Sequence[Path] = other.paths[0].parents
    return next((folder.name for folder in source.paths[0].parents if folder not in others), None)
