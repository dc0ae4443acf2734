"""Refining one pair of tiles after registration: the shift that is left, and how well they then match."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.registration.peaks import peaks, surface
from phenolens.imaging.registration.signals import amounts, detail, evened, mixed, plain_weights, shared_weights
from phenolens.imaging.tissue import TissueMask


class Match(NamedTuple):
    """What the fixed piece shows at (x, y), the moving image shows at (x + dx, y + dy)."""

    dx: float
    dy: float
    correlation: float
    """Of their shared detail, up to 1. It is 0 if either is blank, or if the best fit is at the search's limit."""


def refine_tile(
    fixed: NDArray[Any], moving: NDArray[Any], fixed_tissue: TissueMask, moving_tissue: TissueMask
) -> Match:
    """The shift that is left between a tile and its warped twin, and how well they then match.

    Each has its tissue mask's `channels`, in that order. `moving` has a margin all round, which limits the shift:
    `read_warped(image, transform, box.padded(margin), scale, channels=moving_tissue.channels)`.
    Unrelated tiles of 128 pixels or more correlate below about 0.2.
    """
    one, other = (
        np.stack([detail(plane) for plane in amounts(pixels, tissue)])
        for pixels, tissue in ((fixed, fixed_tissue), (moving, moving_tissue))
    )

    def match(first: NDArray[np.float64], second: NDArray[np.float64]) -> Match:
        shift, correlation = peaks(surface(evened(mixed(one, first)), evened(mixed(other, second))))
        return Match(float(shift[0]), float(shift[1]), float(correlation))

    rough = match(plain_weights(one), plain_weights(other))
    (height, width), (outer_height, outer_width) = one.shape[1:], other.shape[1:]
    left, top = round((outer_width - width) / 2 + rough.dx), round((outer_height - height) / 2 + rough.dy)
    return match(*shared_weights(one, other[:, top : top + height, left : left + width]))
