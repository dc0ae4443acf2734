"""Finding nuclei without a trained model: threshold, then cut at necks and dark seams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.declumping import basins, depth_inside, fill_holes
from phenolens.imaging.segmentation.filters import Scaling, blur, blur_reach
from phenolens.imaging.segmentation.thresholds import Threshold, fit_threshold

# Lengths, in typical diameters.
HOLE = 0.4
DEEPEST = 0.8
RELIEF_SIGMA = 0.06
SEARCH = 0.8
WIDEST = 4.0

DIP = 0.1  # Two peaks are two nuclei if the relief between them drops by this share of the lower.
BRIGHTNESS_POWER = 0.5


@dataclass(frozen=True)
class WatershedFinder:
    """The `NucleusFinder` of `--segmenter watershed`."""

    diameter: float
    extent: int
    scaling: Scaling
    threshold: Threshold

    @property
    def step(self) -> int:
        return self.threshold.step

    @property
    def reach(self) -> int:
        relief = self._pixels(HOLE) + 2 + self._pixels(DEEPEST) + blur_reach(self._relief_sigma)
        # A nucleus takes in the peaks within one search of it, and each of those looks one search further.
        return self.threshold.reach + relief + 2 * self._pixels(SEARCH)

    def find(self, image: NDArray[Any]) -> NDArray[np.uint32]:
        height, needed = self.threshold.heights(self.scaling.apply(image))
        mask = fill_holes(height > needed, self._pixels(HOLE))
        # Depth falls at a neck and brightness at a seam, so their product finds either.
        relief = depth_inside(mask, self._pixels(DEEPEST))
        if self.threshold.floor:
            relief *= np.maximum(height, needed) ** BRIGHTNESS_POWER
        relief = blur(relief, self._relief_sigma)
        relief *= mask
        return basins(relief, DIP, self._pixels(SEARCH), self.extent // 2)

    @property
    def _relief_sigma(self) -> float:
        return max(0.7, RELIEF_SIGMA * self.diameter)

    def _pixels(self, diameters: float) -> int:
        return math.ceil(diameters * self.diameter)


def fit_finder(
    samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float = "auto", largest: float = 0
) -> WatershedFinder | None:
    """A finder that leaves room for nuclei up to `largest` across; None if the samples show no nuclei."""
    scaling = Scaling.fit(samples)
    extent = math.ceil(max(WIDEST * diameter, 1.1 * largest))
    method = threshold if isinstance(threshold, str) else (float(threshold) - scaling.offset) / scaling.span
    fitted = fit_threshold([scaling.apply(sample) for sample in samples], diameter, extent, method)
    return WatershedFinder(diameter, extent, scaling, fitted) if fitted else None
