"""The stain that a model predicts: its pixels as the numbers that a network learns, and as each marker's signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.formats.images.planes import RGB_NAMES
from phenolens.imaging.deconvolution import DAB, HEMATOXYLIN, STAINS, deconvolve
from phenolens.imaging.stains import nuclear_channel

Planes = NDArray[np.float32]
Pixels = NDArray[Any]

_DENSITIES = -np.log10(np.maximum(np.arange(256), 1) / 255).astype(np.float32)


def density(rgb: Pixels) -> Planes:
    """The optical density of 8-bit (channel, y, x) pixels. Stains add up in it, and a paler slide is a multiple.

    >>> np.abs(density(np.array([[[255, 51]]], np.uint8))).astype(float).round(2).tolist()
    [[[0.0, 0.7]]]
    """
    import cv2

    return np.asarray(cv2.LUT(rgb.reshape(-1, rgb.shape[-1]), _DENSITIES), np.float32).reshape(rgb.shape)


@dataclass(frozen=True)
class Stain:
    """Brightfield is 8-bit RGB that shows one marker in DAB. Fluorescence has a channel for each marker."""

    markers: tuple[str, ...]
    brightfield: bool
    dtype: str

    @property
    def channels(self) -> tuple[str, ...]:
        return RGB_NAMES if self.brightfield else self.markers

    @property
    def unit(self) -> str:
        return "optical density of DAB" if self.brightfield else "grey levels"

    @property
    def nuclear_marker(self) -> int | None:
        name = None if self.brightfield else nuclear_channel(self.markers)
        return self.markers.index(name) if name else None

    @property
    def shows_nuclei(self) -> bool:
        return self.brightfield or self.nuclear_marker is not None

    @property
    def mixing(self) -> Planes:
        """The (marker, channel) weights that turn `values` into signals."""
        if not self.brightfield:
            return np.eye(len(self.markers), dtype=np.float32)
        return np.asarray(deconvolve(10 ** -np.eye(3)[:, None])[STAINS.index(DAB)])

    def values(self, pixels: Pixels) -> Planes:
        return density(pixels) if self.brightfield else pixels.astype(np.float32)

    def pixels(self, values: Planes) -> Pixels:
        """The nearest that a file of this stain can hold."""
        exact = 255 * np.exp(values * np.float32(-np.log(10))) if self.brightfield else values
        if np.dtype(self.dtype).kind == "f":
            return exact.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        return np.asarray(np.rint(exact).clip(limits.min, limits.max), self.dtype)

    def nuclei(self, pixels: Pixels) -> Planes:
        """Only if it `shows_nuclei`: the hematoxylin, or the nuclear marker."""
        plane = deconvolve(pixels)[STAINS.index(HEMATOXYLIN)] if self.brightfield else pixels[self.nuclear_marker]
        return np.asarray(plane, np.float32)

    def signal(self, pixels: Pixels) -> Planes:
        """(marker, y, x): DAB by colour deconvolution, or the channels as they are."""
        values = self.values(pixels)
        return np.maximum(np.tensordot(self.mixing, values, 1), 0) if self.brightfield else values
