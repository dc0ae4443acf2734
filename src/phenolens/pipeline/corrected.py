"""An image read through its illumination correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.formats.images import Image
from phenolens.imaging.illumination import Correction, single_image_shading, survey_light
from phenolens.imaging.tiling import Box


@dataclass(frozen=True)
class Illumination:
    """How one field is corrected. `fingerprint` enters the steps that read it."""

    fingerprint: str
    corrections: Sequence[Correction] = ()
    """Of each channel, or one for all. Without them, each is found in the field itself, above these `offsets`."""
    offsets: Sequence[float] = ()

    def of(self, image: Image) -> Sequence[Correction]:
        count = len(image.channels)
        return list(islice(cycle(self.corrections), count)) or [
            single_image_shading(survey_light(image.read(channels=[channel])[0]), offset)
            for channel, offset in zip(range(count), cycle(self.offsets))
        ]


class CorrectedImage(Image):
    """Pixels are float32, neither rounded nor clipped, in the raw ones' units divided by `scale`.

    CellProfiler's features scale integers to 0..1 and leave floats alone, so for them `scale` is the raw type's
    greatest value.
    """

    def __init__(self, raw: Image, corrections: Sequence[Correction], scale: float = 1) -> None:
        self._raw, self._corrections, self._scale = raw, corrections, scale
        self.source, self.channels, self.levels = raw.source, raw.channels, raw.levels[:1]
        self.pixel_size, self.z_planes, self.simulated = raw.pixel_size, raw.z_planes, raw.simulated
        self.dtype = np.dtype(np.float32)

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        if level:
            raise ValueError("A corrected image has only its full resolution")
        raw = self._raw.read(region, channels=channels)
        pixels = np.empty(raw.shape, np.float32)
        for plane, target, channel in zip(raw, pixels, range(len(raw)) if channels is None else channels, strict=True):
            np.divide(self._corrections[channel].apply(plane, self.bounds, region), self._scale, out=target)
        return pixels

    def close(self) -> None:
        self._raw.close()
