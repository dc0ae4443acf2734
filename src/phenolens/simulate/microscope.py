"""What an instrument does to the light: blur, shot noise and read noise."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel, kernel_array
from phenolens.simulate.limits import require

_GLOW_SPREAD = 5
_QUANTILES = 4096
_NEARLY_NORMAL = 12  # From this mean on, a rounded normal draw stands in for a Poisson one.


@dataclass(frozen=True)
class Microscope:
    """A pixel is `offset + gain * Poisson(photons * blurred light) + Normal(0, read_noise)`, as uint16.

    `blur` is a Gaussian's sigma in pixels, and `glow` the share of the light that is out of focus and
    spreads five times as far. With the default `photons` and `gain`, a pixel's expected value is its light
    plus the offset.
    """

    blur: float = 0.8
    glow: float = 0.25
    photons: float = 0.25
    gain: float = 4.0
    read_noise: float = 6.0
    offset: float = 100.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(name, value, 0, 1 if name == "glow" else math.inf)

    @property
    def margin(self) -> int:
        """How far the blur reaches, in pixels."""
        return _reach(self.blur * (_GLOW_SPREAD if self.glow else 1))

    def record(self, light: NDArray[np.uint16], box: Box, key: int) -> NDArray[np.uint16]:
        """The pixels of `box`, from the light on `box.padded(margin)`. `key` chooses the noise."""
        focused = _blurred(light, self.blur)
        diffuse = _blurred(light, self.blur * _GLOW_SPREAD) if self.glow else focused
        inner = box.slices(box.padded(self.margin))
        means = focused[inner] * np.float32(self.photons * (1 - self.glow))
        means += diffuse[inner] * np.float32(self.photons * self.glow)
        pixels = np.empty((box.height, box.width), np.uint16)
        detector = float(self.gain), float(self.read_noise), float(self.offset)
        _detect(kernel_array(means, np.float32), box.left, box.top, np.uint64(key), *detector, _normal(), pixels)
        return pixels


FLUORESCENCE = Microscope()
ION_COUNTS = Microscope(blur=0.6, glow=0, photons=0.001, gain=1, read_noise=0, offset=0)
"""Mass imaging: a few counts on a stained cell, and mostly zeros elsewhere."""


def _reach(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


def _blurred(light: NDArray[np.uint16], sigma: float) -> NDArray[np.uint16]:
    import cv2

    # On integers OpenCV blurs in fixed point, so a pixel does not depend on where its tile begins.
    side = 2 * _reach(sigma) + 1
    return np.asarray(cv2.GaussianBlur(light, (side, side), sigma), np.uint16)


@cache
def _normal() -> NDArray[np.float64]:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / _QUANTILES) for rank in range(_QUANTILES)])


@kernel
def _detect(
    means: NDArray[np.float32],
    left: int,
    top: int,
    key: np.uint64,
    gain: float,
    read_noise: float,
    offset: float,
    normal: NDArray[np.float64],
    pixels: NDArray[np.uint16],
) -> None:
    # A pixel's random bits are a hash of its position (the SplitMix64 mixer), so that any region can be
    # rendered alone.
    last_rank = np.uint64(_QUANTILES - 1)
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            bits = key + np.uint64(((row + top) << 32) + column + left) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            bits ^= bits >> np.uint64(31)
            mean = np.float64(means[row, column])
            if mean >= _NEARLY_NORMAL:
                count = np.floor(mean + np.sqrt(mean) * normal[bits & last_rank] + 0.5)
            else:
                count, chance = 0.0, np.exp(-mean)
                remaining = (bits >> np.uint64(32)) / 2.0**32 - chance
                while remaining > 0:
                    count += 1
                    chance *= mean / count
                    remaining -= chance
            value = offset + gain * count + read_noise * normal[(bits >> np.uint64(16)) & last_rank] + 0.5
            pixels[row, column] = 0.0 if value < 0 else 65535.0 if value > 65535 else value
