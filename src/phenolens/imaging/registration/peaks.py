"""Correlation surfaces: how well a patch fits at each shift, and where it fits best."""

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.registration.signals import Planes


def surface(patch: Planes, surroundings: Planes) -> Planes:
    """The normalised cross-correlation at each place in `surroundings`. It is 0 where either is blank."""
    import cv2

    return np.asarray(cv2.matchTemplate(surroundings, patch, cv2.TM_CCORR_NORMED))


def peaks(surfaces: Planes, penalty: Planes | None = None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The (x, y) of the highest point of each of (..., y, x) surfaces, from its middle, and its height.

    A parabola through the neighbours gives the fraction of a pixel. `penalty` has a say only in which peak is
    taken. A highest point on the rim is no peak, and has a height of 0.

    >>> shift, height = peaks(np.array([[0, 0.2, 0], [0.25, 0.75, 0.75 - 1e-6], [0, 0.2, 0]], np.float32))
    >>> shift.round(2).tolist(), float(height)
    ([0.5, 0.0], 0.75)
    """
    *stack, height, width = surfaces.shape
    flat = surfaces.reshape(-1, height, width)
    best = (surfaces if penalty is None else surfaces - penalty).reshape(len(flat), -1).argmax(axis=1)
    row, column = np.clip(best // width, 1, height - 2), np.clip(best % width, 1, width - 2)
    each = np.arange(len(flat))
    top = flat[each, row, column].astype(np.float64)
    shifts = []
    for place, size, down, across in ((column, width, 0, 1), (row, height, 1, 0)):
        before, after = flat[each, row - down, column - across], flat[each, row + down, column + across]
        fraction = (after - before) / (2 * np.maximum(2 * top - before - after, 1e-6))
        shifts.append(place - (size - 1) / 2 + np.clip(fraction, -1, 1))
    top = np.where(best == row * width + column, np.clip(top, 0, 1), 0)
    return (np.stack(shifts, axis=-1) * (top > 0)[:, None]).reshape(*stack, 2), top.reshape(stack)
