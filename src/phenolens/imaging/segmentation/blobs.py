"""Bright spots of a given size that stand out from noise and shading: the evidence that there are nuclei."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.filters import Plane, Scaling, blur, local_maximum, shrink

# In standard deviations of the noise.
LIKELY = 4.0  # Noise makes few such blobs.
CERTAIN = 8.0  # A whole slide of noise makes none.
_PLENTY = 0.1  # Likely blobs that cover this share of an image are certain together.
_SCALE_RATIO = 1.6  # Between the two Gaussians of a difference, which then resembles a Laplacian.
_SYMMETRY = 0.025  # The quantile skewness up to which a histogram counts as symmetric.
_LEAST_ROUNDNESS = 0.2
_LEAST_CORRELATION = 0.2  # Of grain with brightness, in tissue.
_ROUNDING = 1e-4  # Of the intensity range: what is left of noise in an image that has none.


@dataclass(frozen=True)
class Blobs:
    """Each blob's place in the coarse image, and its response at its own, a finer and a coarser scale."""

    y: NDArray[np.intp]
    x: NDArray[np.intp]
    response: Plane
    finer: Plane
    coarser: Plane
    certain: NDArray[np.bool_]


def coarse_step(diameter: float) -> int:
    """The binning that leaves a nucleus about six pixels across."""
    return max(1, round(diameter / 6))


def roughness(image: Plane) -> Plane:
    """The squared mixed second difference, scaled so that its mean is the variance of white noise.

    It is blind to ramps and nearly so to edges.
    """
    second = np.array([1, -2, 1], np.float32)
    return np.square(cv2.sepFilter2D(image, cv2.CV_32F, second, second / 6), dtype=np.float32)


def noise_level(image: Plane) -> float:
    """The standard deviation of the noise in a typical part of the image.

    Variances of blocks, unlike a median of pixels, hold for sparse counts. Flat blocks are padding.
    """
    variances = shrink(roughness(image), 12)
    variances = variances[variances > 1e-14]
    return max(math.sqrt(np.median(variances)), _ROUNDING) if len(variances) else _ROUNDING


def find_blobs(coarse: Plane, diameter: float) -> Blobs:
    """Likely maxima of a difference of Gaussians that is tuned to discs of `diameter` coarse pixels."""
    sigma = 0.28 * diameter
    levels = [blur(coarse, sigma * _SCALE_RATIO**power) for power in range(-1, 3)]
    response = levels[1] - levels[2]
    spread = noise_level(coarse) * 0.147 / sigma  # The root of the sum of the filter's squared weights.
    # Nuclei skew the histogram, even when packed tight. Noise does not, however it was smoothed.
    sparse = response[::2, ::2]
    if (
        _is_symmetric(sparse)
        and _is_symmetric(levels[0][::2, ::2] - levels[3][::2, ::2])
        and not _has_shot_noise(coarse, response)
    ):
        spread = max(spread, float(np.ptp(np.quantile(sparse, [0.25, 0.75]))) / 1.349)
    y, x = np.nonzero((response > LIKELY * spread) & (response == local_maximum(response, 1)))
    roundness = _roundness(response, y, x)
    # Noise on a stripe or an edge makes maxima too, so the weaker curvature must be significant by itself.
    significance = roundness * response[y, x] / spread
    kept = (roundness > _LEAST_ROUNDNESS) & (significance > LIKELY)
    y, x = y[kept], x[kept]
    finer, coarser = levels[0][y, x] - levels[1][y, x], levels[2][y, x] - levels[3][y, x]
    plentiful = len(y) >= 5 and len(y) * diameter**2 > _PLENTY * coarse.size
    return Blobs(y, x, response[y, x], finer, coarser, (significance[kept] > CERTAIN) | plentiful)


def shows_blobs(samples: Sequence[NDArray[Any]], diameter: float) -> bool:
    """Whether any of these raw images has bright or dark spots of about this size that noise would not explain.

    Learned methods ask first, as they see each field at full contrast and may find shapes in its noise.
    """
    step = coarse_step(diameter)
    coarse = (shrink(Scaling.fit([sample]).apply(sample), step) for sample in samples)
    return any(find_blobs(sign * image, diameter / step).certain.any() for image in coarse for sign in (1, -1))


def _is_symmetric(values: Plane) -> bool:
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(abs(high + low - 2 * middle) < _SYMMETRY * (high - low))


def _has_shot_noise(coarse: Plane, response: Plane) -> bool:
    """Whether bright spots are grainier than dark ones, which tells tissue in a crop that is symmetric by chance.

    Only about one pixel in four is an independent sample of the grain. An empty field's own shot noise shows
    the effect too, but faintly.
    """
    grain = np.sqrt(roughness(coarse))
    products = (grain - grain.mean()) * (response - response.mean())
    chance = LIKELY * np.sqrt(4 * np.square(products).mean() / products.size)
    return bool(abs(products.mean()) > max(chance, _LEAST_CORRELATION * grain.std() * response.std()))


def _roundness(response: Plane, y: NDArray[np.intp], x: NDArray[np.intp]) -> Plane:
    """Each maximum's weaker curvature over its mean curvature: 1 on a disc, 0 on a ridge."""
    padded = np.pad(response, 1, "edge")
    above, row, below = ([padded[y + down, x + across] for across in range(3)] for down in range(3))
    xx, yy = row[0] + row[2] - 2 * row[1], above[1] + below[1] - 2 * row[1]
    xy = (above[0] + below[2] - above[2] - below[0]) / 4
    return np.asarray(1 - np.hypot(xx - yy, 2 * xy) / np.maximum(-xx - yy, 1e-12))


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    """The smallest value at or below which half of the weight lies.

    >>> weighted_median(np.array([1, 2, 9]), np.array([1, 1, 3]))
    9.0
    """
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
