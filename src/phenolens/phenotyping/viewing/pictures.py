"""What can be compared in the viewer: an image, and each stain that is attached to it, as the files show them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phenolens.report.pictures import CHANNEL_COLOURS, Colour
from phenolens.study.attached import Markers
from phenolens.study.pyramids import Pyramid

_RGB: tuple[tuple[str, Colour], ...] = ("Red", (255, 0, 0)), ("Green", (0, 255, 0)), ("Blue", (0, 0, 255))


class Layer(NamedTuple):
    name: str
    channel: int
    colour: Colour
    top: float
    """The value that has the full colour."""


@dataclass(frozen=True)
class Picture:
    """A real stain and a virtual one from one model have the same colours and ranges."""

    pyramid: Pyramid
    markers: Markers | None = None

    @property
    def title(self) -> str:
        return ", ".join(self.markers.names) if self.markers else "H&E"

    @property
    def layers(self) -> list[Layer]:
        """They add up on black."""
        if self.markers and self.markers.channels:
            shown = enumerate(zip(self.markers.names, self.markers.channels, self.markers.tops, strict=True))
            return [
                Layer(name, channel, CHANNEL_COLOURS[index % len(CHANNEL_COLOURS)], top)
                for index, (name, channel, top) in shown
            ]
        white = np.iinfo(self.pyramid.image.dtype).max
        return [Layer(name, channel, colour, white) for channel, (name, colour) in enumerate(_RGB)]
