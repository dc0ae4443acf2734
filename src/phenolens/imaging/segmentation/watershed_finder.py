"""Finding nuclei without a trained model: threshold, then cut at necks and dark seams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.declumping import Mask, basins, depth_inside, fill_holes, touching
from phenolens.imaging.segmentation.filters import Plane, Scaling, blur, blur_reach, enlarge, shrink
from phenolens.imaging.segmentation.seams import seam_depth
from phenolens.imaging.segmentation.segmenter import widest_object
from phenolens.imaging.segmentation.thresholds import Threshold, fit_threshold

# Lengths, in typical diameters.
HOLE = 0.4  # Holes up to this wide are nucleoli, not gaps between nuclei.
SEARCH = 0.7  # How far a peak looks for higher ground to join.
SEAM_SIGMA = 0.1
CROWD_SIGMA = 0.7
RELIEF_SIGMA = 0.06

SEAM_SMOOTHING = 1.3  # Curvature feels noise more than brightness does, so its blur is wider by this factor.
DIP = 0.1  # Two peaks are two nuclei if the relief between them drops by this share of the lower.
# Dark lines in a lone nucleus are texture, and in a crowd they are borders. So the weight of seams rises with
# the share of the surroundings that is foreground, from `SPARSE` up.
SPARSE = 0.4
SPARSE_SEAMS, CROWDED_SEAMS = 0.7, 7.0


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
        seams = max(blur_reach(self._seam_sigma) + 1, (blur_reach(self._crowd_sigma) + 2) * self.step)
        relief = self._pixels(HOLE) + 2 + self._radius + blur_reach(self._relief_sigma)
        # A nucleus takes in the peaks within one search of it, and each of those looks one search further.
        return self.threshold.reach + seams + relief + 2 * self._pixels(SEARCH)

    def find(self, image: NDArray[Any]) -> NDArray[np.uint32]:
        height, needed = self.threshold.heights(self.scaling.apply(image))
        foreground = height > needed
        seams = seam_depth(height, self._seam_sigma, smoothed=self.threshold.sigma)
        bodies = height - self._seam_weights(foreground) * seams > needed
        foreground, bodies = (fill_holes(mask, self._pixels(HOLE)) for mask in (foreground, bodies))
        # The bodies decide where the summits are. The foreground's own depth leads the seams up to them.
        relief = depth_inside(bodies, self._radius)
        relief += 0.2 * depth_inside(foreground, self._radius)
        relief *= np.sqrt(np.maximum(height, needed))  # Favours cuts through dim places.
        relief = blur(relief, self._relief_sigma)
        relief *= foreground
        return touching(basins(relief, DIP, self._pixels(SEARCH), self._radius), height > self.threshold.haze)

    def _seam_weights(self, foreground: Mask) -> Plane:
        covered = blur(shrink(foreground.astype(np.float32), self.step), self._crowd_sigma)
        crowding = np.clip((covered - SPARSE) / (1 - SPARSE), 0, 1)
        return enlarge(SPARSE_SEAMS + (CROWDED_SEAMS - SPARSE_SEAMS) * crowding, self.step, foreground.shape)

    @property
    def _radius(self) -> int:
        return self.extent // 2

    @property
    def _crowd_sigma(self) -> float:
        return CROWD_SIGMA * self.diameter / self.step

    @property
    def _seam_sigma(self) -> float:
        return max(0.9, SEAM_SIGMA * self.diameter, SEAM_SMOOTHING * self.threshold.sigma)

    @property
    def _relief_sigma(self) -> float:
        return max(0.75, RELIEF_SIGMA * self.diameter)

    def _pixels(self, diameters: float) -> int:
        return math.ceil(diameters * self.diameter)


def fit_finder(
    samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float = "auto", largest: float = 0
) -> WatershedFinder | None:
    """A finder that leaves room for nuclei up to `largest` across; None if the samples show no nuclei."""
    diameter, scaling = float(diameter), Scaling.fit(samples)
    extent = widest_object(diameter, largest)  # Anything wider is background.
    method = threshold if isinstance(threshold, str) else (float(threshold) - scaling.offset) / scaling.span
    fitted = fit_threshold([scaling.apply(sample) for sample in samples], diameter, extent, method)
    return WatershedFinder(diameter, extent, scaling, fitted) if fitted else None
