"""Bright spots of a given size that stand out from noise and shading: the evidence that there are nuclei."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.filters import Plane, blur, local_maximum, shrink

SIGNIFICANCE = 8.0  # In standard deviations of the noise: beyond what a whole slide of noise reaches.
_SCALE_RATIO = 1.6  # Between the two Gaussians of a difference, which then resembles a Laplacian.
_ROUNDING = 1e-4  # Of the intensity range: what is left of noise in an image that has none.


@dataclass(frozen=True)
class Blobs:
    """Each blob's place in the coarse image, and its response at its own, a finer and a coarser scale."""

    y: NDArray[np.intp]
    x: NDArray[np.intp]
    response: Plane
    finer: Plane
    coarser: Plane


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


def find_blobs(coarse: Plane, diameter: float, noise: float) -> Blobs:
    """Significant maxima of a difference of Gaussians that is tuned to discs of `diameter`."""
    sigma = 0.28 * diameter
    levels = [blur(coarse, sigma * _SCALE_RATIO**power) for power in range(-1, 3)]
    response = levels[1] - levels[2]
    response_noise = noise * 0.147 / sigma  # The root of the sum of the filter's squared weights.
    y, x = np.nonzero((response > SIGNIFICANCE * response_noise) & (response == local_maximum(response, 1)))
    return Blobs(y, x, response[y, x], levels[0][y, x] - levels[1][y, x], levels[2][y, x] - levels[3][y, x])


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    """The smallest value at or below which half of the weight lies.

    >>> weighted_median(np.array([1, 2, 9]), np.array([1, 1, 3]))
    9.0
    """
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
