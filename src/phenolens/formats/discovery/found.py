"""What a search for images returns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from phenolens.columns import unique_names
from phenolens.errors import Problem
from phenolens.formats.images import Source, image_stem

NOT_AN_IMAGE = "not an image"
THUMBNAIL = "a thumbnail"
MASK = "a mask, by its name; give it with --mask"
PROJECTION = "a projection of planes that are there too"
CALIBRATION = "a picture for calibrating the camera"
COPY = "a copy of an acquisition in the MCD file beside it"
UNLISTED = "not in the LoadData table"
HARMLESS = (NOT_AN_IMAGE, THUMBNAIL, MASK, PROJECTION, CALIBRATION, COPY, UNLISTED)
"""The reasons for leaving out a file that cost the user no data."""
_WAVELENGTH = re.compile(r"w\d+")


@dataclass(frozen=True)
class FoundImage:
    """One image, and what its files' names say about it."""

    name: str
    source: Source
    channels: tuple[str, ...] | None = None
    """From the file names, one for each entry of `source.files`. None: ask the file."""
    plate: str | None = None
    well: str | None = None
    site: str | None = None
    time: str | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """Further columns, such as the other named groups of the user's pattern."""
    pixel_size: float | None = None
    """From an imager's index. None: ask the file."""
    labels: dict[str, Source] = field(default_factory=dict)
    """The label images that are stored with it, by name."""

    def channel_names(self, own: Sequence[str]) -> tuple[str, ...]:
        """Its channels' names, given those of the open image. ImageXpress's `w1` yields to a name in the file."""
        if not self.channels or len(self.channels) != len(own):
            return tuple(own)
        stand_ins = {"Channel_1", *map(image_stem, self.source.paths)}
        if all(map(_WAVELENGTH.fullmatch, self.channels)) and stand_ins.isdisjoint(own):
            return tuple(own)
        return unique_names(self.channels)


@dataclass(frozen=True)
class Discovery:
    """The images, the files that are in none of them, and the namings that were recognised, in words."""

    images: list[FoundImage] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    namings: list[str] = field(default_factory=list)

    def extend(self, other: "Discovery") -> None:
        self.images.extend(other.images)
        self.left_out.extend(other.left_out)
        self.namings.extend(other.namings)

    def leave_out(self, subject: object, reason: str) -> None:
        self.left_out.append(Problem(str(subject), reason))
