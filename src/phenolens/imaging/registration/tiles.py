"""Finding one piece of the fixed image in its surroundings in the moving one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.registration.signals import (
    Planes,
    amounts,
    detail,
    evened,
    mixed,
    plain_weights,
    shared_weights,
)
from phenolens.imaging.tissue import TissueMask


class Match(NamedTuple):
    """What the fixed piece shows at (x, y), the moving image shows at (x + dx, y + dy)."""

    dx: float
    dy: float
    correlation: float
    """Of their shared detail, up to 1. It is 0 if either is blank, or if the best fit is at the search's limit."""


def best_match(patch: Planes, surroundings: Planes) -> Match:
    """The peak of the normalised cross-correlation, to a fraction of a pixel, from the middle of `surroundings`."""
    import cv2

    scores = cv2.matchTemplate(surroundings, patch, cv2.TM_CCOEFF_NORMED)
    lowest, peak, _, (column, row) = cv2.minMaxLoc(scores)
    height, width = scores.shape
    if not (0 < row < height - 1 and 0 < column < width - 1 and peak > max(lowest, 0)):
        return Match(0.0, 0.0, 0.0)
    dx = column - (width - 1) / 2 + _vertex(*scores[row, column - 1 : column + 2].tolist())
    dy = row - (height - 1) / 2 + _vertex(*scores[row - 1 : row + 2, column].tolist())
    return Match(dx, dy, min(peak, 1.0))


def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    bend = 2 * peak - before - after
    return (after - before) / (2 * bend) if bend > 0 else 0.0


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
        return best_match(evened(mixed(one, first), 1), evened(mixed(other, second), 1))

    rough = match(plain_weights(one), plain_weights(other))
    (height, width), (outer_height, outer_width) = one.shape[1:], other.shape[1:]
    left, top = round((outer_width - width) / 2 + rough.dx), round((outer_height - height) / 2 + rough.dy)
    return match(*shared_weights(one, other[:, top : top + height, left : left + width]))
