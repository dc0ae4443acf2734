"""What a study knows about each of its images."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from phenolens import columns
from phenolens.errors import InputError
from phenolens.formats.images import Image, Source, natural_key, open_image
from phenolens.formats.images.image import Sheet
from phenolens.imaging.tiling import Box
from phenolens.study.attached import AttachedImage, Markers
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import Link, LinkCodec

IMAGE, CELLS, NUCLEI = "image", "cells", "nuclei"
COMPARTMENTS = (NUCLEI, CELLS)

_shared_key = lru_cache(4096)(natural_key)  # Plates, wells and sites repeat.

Row = tuple[Any, ...]
"""A record as the catalogue holds it."""


@dataclass(frozen=True)
class Pixels:
    width: int
    height: int
    dtype: str
    size: float | None
    """Microns per pixel."""
    z_planes: int
    rgb: bool
    simulated: bool

    @classmethod
    def of(cls, image: Image) -> "Pixels":
        width, height = image.bounds.width, image.bounds.height
        return cls(width, height, image.dtype.name, image.pixel_size, image.z_planes, image.rgb, image.simulated)


@dataclass(frozen=True)
class ImageRecord:
    """A slide, or one field of a plate at one time. A cell table alone has no `pixels` and no `links`."""

    name: str
    channels: tuple[str, ...] = ()
    pixels: Pixels | None = None
    links: dict[str, Link] = field(default_factory=dict)
    """The image, the masks of cells and of nuclei that the user gave, and any attached stains."""
    plate: str | None = None
    well: str | None = None
    site: str | None = None
    time: str | None = None
    samples: dict[str, str | None] = field(default_factory=dict)
    """This image's row of the sample table, by `Metadata_` column."""

    def __post_init__(self) -> None:
        if self.attached:
            object.__setattr__(self, "channels", self.own_channels + self.attached_channels)

    @property
    def attached(self) -> list[tuple[Link, Markers]]:
        return [(link, link.markers) for link in self.links.values() if link.markers]

    @property
    def attached_channels(self) -> tuple[str, ...]:
        """They always end `channels`."""
        return tuple(name for _, markers in self.attached for name in markers.names)

    @property
    def own_channels(self) -> tuple[str, ...]:
        attached = self.attached_channels
        return tuple(name for name in self.channels if name not in attached)

    def without(self, channels: Iterable[str]) -> "ImageRecord":
        """Without the attached files that have one of these channels."""
        gone = set(channels)
        kept = {role: link for role, link in self.links.items() if not (link.markers and gone & {*link.markers.names})}
        return replace(self, channels=self.own_channels, links=kept)

    def attaching(self, stain: Link) -> "ImageRecord":
        """With a link's markers, in place of any of the same names."""
        rest = self.without(stain.markers.names if stain.markers else ())
        return replace(rest, links=rest.links | {f"stain {fingerprint(stain.markers)}": stain})

    @property
    def pixel_contents(self) -> tuple[str, ...]:
        """Fingerprints of all that `open` reads."""
        return self.links[IMAGE].content, *(fingerprint(link.content, markers) for link, markers in self.attached)

    @property
    def source(self) -> Source:
        if IMAGE not in self.links:
            raise InputError(f"{self.name} is a cell table with no image. Add its image with: phenolens add")
        return self.links[IMAGE].source

    @property
    def sheet(self) -> Sheet | None:
        """How its crops are laid out, if it is a sample of single-cell crops."""
        return self.links[IMAGE].source.sheet if IMAGE in self.links else None

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.pixels.width, self.pixels.height) if self.pixels else Box(0, 0, 0, 0)

    @property
    def pixel_size(self) -> float | None:
        return self.pixels.size if self.pixels else None

    @property
    def given_masks(self) -> dict[str, Link]:
        return {role: self.links[role] for role in COMPARTMENTS if role in self.links}

    @property
    def has_own_masks(self) -> bool:
        """Whether its cells are known with no segmentation."""
        return bool(self.given_masks or self.sheet)

    @property
    def compartments(self) -> tuple[str, ...]:
        """Those that its masks have, or will have once it is segmented."""
        return (CELLS,) if self.sheet else tuple(self.given_masks) or COMPARTMENTS

    @property
    def place(self) -> dict[str, str | None]:
        return {
            columns.PLATE: self.plate,
            columns.WELL: self.well,
            columns.SITE: self.site,
            columns.TIME: self.time,
        }

    @property
    def paths(self) -> list[Path]:
        return [path for link in self.links.values() for path in link.source.paths]

    @property
    def contents(self) -> dict[str, str]:
        """A fingerprint of the image and of each given mask."""
        return {role: link.content for role, link in sorted(self.links.items())}

    @property
    def order(self) -> list[Any]:
        """A sort key: plate, well, site, time and name, with numbers in their natural order."""
        return [*(_shared_key(text or "") for text in self.place.values()), natural_key(self.name)]

    def open(self) -> Image:
        attached = [(link.source, markers) for link, markers in self.attached]
        image = AttachedImage(self.source, attached) if attached else open_image(self.source)
        if self.pixels and len(image.channels) == len(self.channels):
            image.rgb = self.pixels.rgb  # The user may have overruled the file.
        return image


def save_records(database: sqlite3.Connection, codec: LinkCodec, records: Iterable[ImageRecord]) -> None:
    def row(record: ImageRecord) -> Row:
        links = {role: codec.encode(link) for role, link in record.links.items()}
        documents = record.channels, record.samples, record.pixels and asdict(record.pixels), links
        return record.name, *record.place.values(), *map(json.dumps, documents)

    database.executemany("INSERT OR REPLACE INTO images VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", map(row, records))


def load_records(database: sqlite3.Connection, codec: LinkCodec) -> list[ImageRecord]:
    return [decode_record(row, codec.decode) for row in database.execute("SELECT * FROM images")]


def decode_record(row: Row, decode_link: Callable[[dict[str, Any]], Link]) -> ImageRecord:
    name, plate, well, site, time, channels, samples, pixels, stored = row
    links = {role: decode_link(link) for role, link in json.loads(stored).items()}
    return ImageRecord(name, *_shared(channels, pixels), links, plate, well, site, time, json.loads(samples))


@lru_cache(256)
def _shared(channels: str, pixels: str) -> tuple[tuple[str, ...], Pixels | None]:
    """What a plate's fields have in common is decoded once."""
    described = json.loads(pixels)
    return tuple(json.loads(channels)), described and Pixels(**described)
