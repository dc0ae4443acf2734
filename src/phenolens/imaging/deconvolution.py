"""Colour deconvolution of brightfield images (Ruifrok and Johnston 2001).

Stains absorb independently, so a pixel's optical density in red, green and blue is a weighted sum of theirs.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError

STAINS = HEMATOXYLIN, EOSIN, DAB = "hematoxylin", "eosin", "DAB"
HED = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78))
"""The relative optical densities of `STAINS` in red, green and blue."""

_DARKEST = 1 / 255  # A black pixel counts as this share of white, since its density would be infinite.


def deconvolve(rgb: NDArray[Any], stains: ArrayLike = HED, *, white: float | None = None) -> NDArray[np.float32]:
    """How much of each of three stains lies on each pixel: (3, y, x) in, and optical densities (log10) out.

    `stains` has a row for each, of any length. `white` is the value of bare glass: by default an integer
    type's largest, and 1 for floats. A colour that the stains cannot mix gives a negative amount.

    >>> blue = 10 ** -(0.8 * np.array(HED[0]) / np.linalg.norm(HED[0]))
    >>> np.abs(deconvolve(blue.reshape(3, 1, 1))).ravel().astype(float).round(3).tolist()
    [0.8, 0.0, 0.0]
    """
    if rgb.ndim != 3 or len(rgb) != 3:
        raise InputError(f"Colour deconvolution needs red, green and blue as (3, y, x), not the shape {rgb.shape}.")
    colours = np.asarray(stains, np.float64)
    unmixing = np.linalg.inv(colours / np.linalg.norm(colours, axis=1, keepdims=True)).astype(np.float32)
    amounts = np.zeros(rgb.shape, np.float32)
    # Plane by plane, since a matrix product may round a pixel differently in another tile.
    for plane, weights in zip(rgb, unmixing, strict=True):
        density = -np.log10(np.maximum(plane.astype(np.float32) / np.float32(white or _white(rgb)), _DARKEST))
        amounts += weights[:, None, None] * density
    return amounts


def is_brightfield(rgb: NDArray[Any]) -> bool:
    """Whether much of a (3, y, x) image is light in all three colours, as fluorescence saved in colour is not.

    Pure black is ignored: scanners fill with it what they did not scan.
    """
    darkest = rgb.min(axis=0)[rgb.any(axis=0)]
    return bool(np.count_nonzero(darkest > 0.35 * _white(rgb)) > darkest.size / 3)


def _white(rgb: NDArray[Any]) -> float:
    return float(np.iinfo(rgb.dtype).max) if rgb.dtype.kind in "iu" else 1.0
