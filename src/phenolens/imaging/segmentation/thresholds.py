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

EDGE_HEIGHT = 0.38  # An outline lies this far up from the background to the brightest point near it.
FAINTEST = 0.2  # Of a typical nucleus's contrast: nothing below it is foreground.
HAZE = 0.3  # Of the same: what nowhere rises above it is stained cytoplasm or dirt.
NOISE_MARGIN = 3.0  # Foreground is at least so many standard deviations above the background.
CLEAN_CONTRAST = 18.0  # Smoothing goes on until the contrast is so many times the noise inside nuclei.
PEAK_RADIUS = 2  # In coarse pixels, so a third of a nucleus.
COARSE_SIGMA = 0.7  # In coarse pixels.
LEAST_SIGMA = 0.03  # In diameters.
# Contrast x diameter / grain, which is about 3.5 times the root of the number of ions in a blob.
LIKELY_SIGNAL, CERTAIN_SIGNAL = 8.0, 14.0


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
    edge_height: float = 0.0
    """The least height as a share of the brightest point nearby."""
    haze: float = 0.0
    """The height that some pixel of a nucleus must exceed."""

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


def fit_threshold(samples: Sequence[Plane], diameter: float, widest: float, method: str | float) -> Threshold | None:
    """The threshold for nuclei of about `diameter` and at most `widest`; None if the samples show none.

    `method` is one of `THRESHOLD_METHODS`, or a scaled intensity.
    """
    step = coarse_step(diameter)
    sigma = max(0.6, LEAST_SIGMA * diameter)
    if not isinstance(method, str):
        floor = max(method, 0.05)  # Declumping needs heights that are positive.
        return Threshold(sigma, step, window=0, background=method - floor, floor=floor)
    window, grey_level = math.ceil(widest / 2 / step), _grey_level(samples)
    measured = [_measure(sample, diameter, step, window, grey_level) for sample in samples]
    occupied = [sample for sample in measured if len(sample.contrasts)]
    if not occupied:
        return None

    contrasts = np.concatenate([sample.contrasts for sample in occupied])
    weights = np.sqrt(contrasts)  # Neither many specks nor one bright artefact should count as typical.
    contrast = weighted_median(contrasts, weights)
    grain = weighted_median(np.concatenate([sample.grains for sample in occupied]), weights)
    noise = float(np.median([sample.noise for sample in occupied]))
    smoothing_gain = 2 * math.sqrt(math.pi)  # A Gaussian divides white noise by this times its sigma.
    sigma = max(sigma, min(CLEAN_CONTRAST * grain / contrast / smoothing_gain, diameter / 6))
    # An opening runs along the troughs of the noise, about two standard deviations below its mean.
    margin = min(noise * (NOISE_MARGIN * step / sigma + 2 / COARSE_SIGMA) / smoothing_gain, 0.6 * contrast)
    if method == "auto":
        return Threshold(sigma, step, window, 0.0, max(FAINTEST * contrast, margin), EDGE_HEIGHT, HAZE * contrast)
    floor = max(EDGE_HEIGHT * contrast, margin)
    if method == "adaptive":
        return Threshold(sigma, step, window, 0.0, floor)
    background = weighted_median(np.concatenate([sample.backgrounds for sample in occupied]), weights)
    return Threshold(sigma, step, 0, background, floor)


@dataclass(frozen=True)
class _Sample:
    contrasts: Plane  # Of each blob, above its background.
    backgrounds: Plane
    grains: Plane  # The noise of a full-resolution pixel inside each blob.
    noise: float  # Of a typical coarse pixel.


def _measure(image: Plane, diameter: float, step: int, window: int, grey_level: float) -> _Sample:
    coarse = shrink(image, step)
    blobs = find_blobs(coarse, diameter / step)
    smooth = blur(coarse, COARSE_SIGMA)
    places = blobs.y, blobs.x
    backgrounds = opening(smooth, window)[places]
    contrasts = smooth[places] - backgrounds
    grains = np.sqrt(blur(shrink(roughness(image), step), COARSE_SIGMA)[places])
    brightest = local_maximum(image, step)[::step, ::step][places]
    real = (
        (blobs.coarser < 1.3 * blobs.response)  # Shading responds more at each coarser scale.
        & (contrasts > blobs.response)  # The corner of a bright region does not rise above that region.
        & (contrasts < 10 * blobs.response)  # A slope that ends at the image's edge is all height.
        & (contrasts * diameter > LIKELY_SIGNAL * grains)  # A hot pixel or a few stray ions are all grain.
        & (brightest - backgrounds > 2.5 * grey_level)  # Rounding turns smooth shading into terraces.
    )
    # It takes a certain blob to show that there are nuclei, but only the brightest nuclei may be certain.
    real &= (real & blobs.certain & (contrasts * diameter > CERTAIN_SIGNAL * grains)).any()
    return _Sample(contrasts[real], backgrounds[real], grains[real], noise_level(coarse))


def _grey_level(samples: Sequence[Plane]) -> float:
    """The smallest step between intensities; 0 if there are so few that the steps are the signal."""
    steps = np.diff(np.unique(np.concatenate([sample[::5, ::5].ravel() for sample in samples])))
    return float(steps.min()) if len(steps) > 2 else 0.0
