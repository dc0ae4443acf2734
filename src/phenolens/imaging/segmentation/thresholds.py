"""Which pixels are nuclear: a threshold that follows the background and each nucleus's own brightness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.imaging.segmentation.blobs import (
    coarse_step,
    find_blobs,
    noise_level,
    roughness,
    weighted_median,
)
from phenolens.imaging.segmentation.filters import (
    Plane,
    blur,
    blur_reach,
    enlarge,
    local_maximum,
    local_minimum,
    shrink,
)

EDGE_HEIGHT = 0.45  # An outline lies this far up from the background to the brightest point near it.
FAINTEST = 0.2  # Of a typical nucleus's contrast: nothing below it is foreground.
NOISE_MARGIN = 4.0  # Nor is anything within so many standard deviations of the background.
CLEAN_CONTRAST = 14.0  # Smoothing goes on until the contrast is so many times the noise inside nuclei.
PEAK_RADIUS = 2  # In coarse pixels, so a third of a nucleus.
COARSE_SIGMA = 0.7
LEAST_SIGMA = 0.03


@dataclass(frozen=True)
class Threshold:
    """Intensities are scaled ones. Windows are in pixels of the image binned by `step`."""

    sigma: float
    """Of the smoothing against noise."""
    step: int
    window: int
    """The radius of the opening that gives the background, or 0 for a flat `background`."""
    background: float
    floor: float
    """The least height above the background."""
    edge_height: float
    """The least height as a share of the brightest point nearby."""

    @property
    def reach(self) -> int:
        coarse = blur_reach(COARSE_SIGMA) * 2 + 2 * self.window + PEAK_RADIUS + 2
        return max(blur_reach(self.sigma), coarse * self.step)

    def heights(self, image: Plane) -> tuple[Plane, Plane]:
        """The smoothed image above its background, and the height that makes each pixel foreground."""
        coarse = blur(shrink(image, self.step), COARSE_SIGMA)
        background = opening(coarse, self.window) if self.window else np.full_like(coarse, self.background)
        peaks = blur(local_maximum(coarse - background, PEAK_RADIUS), COARSE_SIGMA)
        needed = np.maximum(self.edge_height * peaks, self.floor)
        height = blur(image, self.sigma)
        height -= enlarge(background, self.step, image.shape)
        return height, enlarge(needed, self.step, image.shape)


def opening(image: Plane, radius: int) -> Plane:
    """What is left when everything narrower than a square of this radius is cut off."""
    return local_maximum(local_minimum(image, radius), radius)


def fit_threshold(
    samples: Sequence[Plane], diameter: float, widest: float, method: str | float
) -> Threshold | None:
    """The threshold for nuclei of about `diameter` and at most `widest`; None if the samples show none.

    `method` is one of `THRESHOLD_METHODS`, or a scaled intensity.
    """
    step = coarse_step(diameter)
    window = math.ceil(widest / 2 / step)
    measured = [_measure(sample, diameter, step, window) for sample in samples]
    occupied = [sample for sample in measured if len(sample.contrasts)]
    least_sigma = max(0.6, LEAST_SIGMA * diameter)
    if not isinstance(method, str):
        return Threshold(least_sigma, step, 0, method, 0.0, 0.0)
    if not occupied:
        return None

    contrasts = np.concatenate([sample.contrasts for sample in occupied])
    contrast = weighted_median(contrasts, np.sqrt(contrasts))
    noise = float(np.median([sample.noise for sample in occupied]))
    grain = float(np.median([sample.grain for sample in occupied]))
    smoothing_gain = 2 * math.sqrt(math.pi)  # A Gaussian divides white noise by this times its sigma.
    sigma = max(least_sigma, min(CLEAN_CONTRAST * grain / contrast / smoothing_gain, diameter / 5))
    # An opening runs along the troughs of the noise, about two standard deviations below its mean.
    margin = noise * (NOISE_MARGIN * step / sigma + 2 / COARSE_SIGMA) / smoothing_gain
    if method == "auto":
        floor = max(FAINTEST * contrast, min(margin, 0.6 * contrast))
        return Threshold(sigma, step, window, 0.0, floor, EDGE_HEIGHT)
    floor = max(EDGE_HEIGHT * contrast, min(margin, 0.6 * contrast))
    if method == "adaptive":
        return Threshold(sigma, step, window, 0.0, floor, 0.0)
    return Threshold(sigma, step, 0, float(np.median([sample.background for sample in occupied])), floor, 0.0)


@dataclass(frozen=True)
class _Sample:
    contrasts: Plane  # Of each blob, above its background.
    background: float  # Under the blobs.
    noise: float  # Of a typical coarse pixel.
    grain: float  # The noise of a full-resolution pixel inside the blobs.


def _measure(image: Plane, diameter: float, step: int, window: int) -> _Sample:
    coarse = shrink(image, step)
    noise = noise_level(coarse)
    blobs = find_blobs(coarse, diameter / step, noise)
    smooth = blur(coarse, COARSE_SIGMA)
    background = opening(smooth, window)
    contrasts = (smooth - background)[blobs.y, blobs.x]
    # Shading responds more at each coarser scale, and a hot pixel at each finer one.
    real = (blobs.coarser < 1.3 * blobs.response) & (blobs.finer < 2.0 * blobs.response) & (contrasts > 0)
    if not real.any():
        return _Sample(contrasts[real], 0.0, noise, noise)
    places = blobs.y[real], blobs.x[real]
    grain = math.sqrt(np.median(blur(shrink(roughness(image), step), COARSE_SIGMA)[places]))
    return _Sample(contrasts[real], float(np.median(background[places])), noise, grain)
