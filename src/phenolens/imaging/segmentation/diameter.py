"""How large the nuclei are, from the images alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import trace
from phenolens.imaging.segmentation.blobs import coarse_step, find_blobs, weighted_median
from phenolens.imaging.segmentation.filters import Plane, Scaling, shrink
from phenolens.imaging.segmentation.segmenter import equivalent_diameters
from phenolens.imaging.segmentation.settings import SMALLEST_DIAMETER
from phenolens.imaging.segmentation.watershed_finder import fit_finder

CANDIDATES = 4.5 * 2 ** (np.arange(11) / 2)  # 4.5 to 144 pixels.
ROUNDS = 2  # Of segmenting and measuring.


def estimate_diameter(samples: Sequence[NDArray[Any]]) -> float | None:
    """The diameter of a typical nucleus in these (y, x) images, in pixels; None if they show no nuclei.

    The scale with the most blobs gives a first guess. Segmenting at that scale and measuring refines it.
    """
    if not len(samples):
        return None
    scaling = Scaling.fit(samples)
    evidence = np.sum([_evidence(scaling.apply(sample)) for sample in samples], axis=0)
    if not evidence.any():
        return None
    diameter = float(CANDIDATES[evidence.argmax()])
    for _ in range(ROUNDS):
        sizes = np.concatenate([_sizes(sample, diameter) for sample in samples])
        if not len(sizes):  # What is found at the first guess, but not again at its own measured size, was noise.
            return None
        fruitful, diameter = diameter, max(weighted_median(sizes, sizes), SMALLEST_DIAMETER)
    return diameter if any(len(_sizes(sample, diameter)) for sample in samples) else fruitful


def _evidence(image: Plane) -> NDArray[np.float64]:
    """For each candidate diameter, the weight of the blobs that respond to it more than to its neighbours."""
    evidence = np.zeros(len(CANDIDATES))
    for index, diameter in enumerate(CANDIDATES[min(image.shape) > CANDIDATES]):
        step = coarse_step(diameter)
        coarse = shrink(image, step)
        blobs = find_blobs(coarse, diameter / step)
        responses = blobs.response[blobs.certain & (blobs.response >= np.maximum(blobs.finer, blobs.coarser))]
        # The strongest may be an artefact. By count, specks would win; by area, colonies would.
        weights = responses**1.5
        evidence[index] = (weights.sum() - 0.99 * weights.max(initial=0)) * diameter**1.4
    return evidence


def _sizes(sample: NDArray[Any], diameter: float) -> NDArray[np.float64]:
    """Of the nuclei that are found at this diameter, without the specks."""
    finder = fit_finder([sample], diameter)
    sizes = equivalent_diameters(trace(finder.find(sample))) if finder else np.empty(0)
    return sizes[sizes > diameter / 3]
