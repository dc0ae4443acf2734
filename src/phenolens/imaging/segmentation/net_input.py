"""How an image is brought to the brightness and the size that the nucleus network knows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.filters import Plane, Scaling, enlarge, shrink

SMALLEST, LARGEST = 13.0, 32.0  # The network is shown typical nuclei between these diameters, in pixels.
USUAL = 20.0  # It tells their size as the base-2 logarithm of its ratio to this.


def fit_brightness(samples: Sequence[NDArray[Any]]) -> Scaling:
    """Takes the dark background to 0 and the brightest nuclei to about 1.

    The levels are read from means of 4 x 4 pixels, which hot pixels and stray ions hardly move.
    """
    rough = Scaling.fit(samples)
    means = np.concatenate([shrink(rough.apply(sample), 4).ravel() for sample in samples])
    dark, bright, brightest = np.quantile(means, [0.02, 0.998, 1]).tolist()
    # In a nearly empty field the quantile lies in the background.
    span = max(bright - dark, (brightest - dark) / 8)
    return Scaling(rough.offset + dark * rough.span, span * rough.span or 1.0)


def compress(plane: Plane) -> Plane:
    """A signed root, so that dim nuclei show beside bright ones. Unlike a logarithm it rounds the same anywhere.

    >>> compress(np.float32([-1, 0, 1, 3])).tolist()
    [-2.0, 0.0, 2.0, 4.0]
    """
    return np.asarray(np.copysign(np.sqrt(8 * np.abs(plane) + 1) - 1, plane), np.float32)


def zoom_for(diameter: float) -> float:
    """The power of two, at most 2, that brings nuclei of this diameter to a size that the network knows.

    >>> [zoom_for(diameter) for diameter in (6, 20, 50, 80)]
    [2.0, 1.0, 0.5, 0.25]
    """
    return 2.0 if diameter < SMALLEST else 0.5 ** max(0, math.ceil(math.log2(diameter / LARGEST)))


def zoomed(plane: Plane, zoom: float, shape: tuple[int, ...] | None = None) -> Plane:
    """Resample by a power of two. An enlarged plane is cut to `shape`."""
    if zoom <= 1:
        return shrink(plane, round(1 / zoom))
    return enlarge(plane, round(zoom), shape or tuple(round(zoom * length) for length in plane.shape))
