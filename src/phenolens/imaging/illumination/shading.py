"""An illumination function as a polynomial surface, which is a few numbers whatever the field's size."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from phenolens.imaging.tiling import FIELD_PIXELS, Box

Floats = NDArray[np.float64]
Plane = NDArray[np.float32]

DEGREE = 4
POWERS = [(total - across, across) for total in range(DEGREE + 1) for across in range(total + 1)]
"""The degrees in y and in x of each Legendre term, the constant first. The others average 0 over the field."""
DIMMEST = 0.1
"""No place is taken to get less of the mean light than this, so nothing is amplified beyond reason."""


class Correction(Protocol):
    """How one channel is corrected."""

    def light(self, bounds: Box, box: Box | None = None) -> Plane:
        """The illumination on a `box` of the field, or on all of it. Its mean over the field is 1."""

    def apply(self, plane: NDArray[Any], bounds: Box | None = None, box: Box | None = None) -> Plane:
        """Corrected pixels, in the raw ones' units. `plane` is a whole field, or covers `box` of its `bounds`."""


@dataclass(frozen=True)
class Shading:
    """A pixel becomes `(pixel - offset) / light + offset`: what the camera adds is not light, and is not scaled.

    `coefficients` weigh the terms of `POWERS` after the constant, which is 1. `shape` describes them in words.

    >>> Shading((0, 0.5), offset=100).apply(np.array([[175, 225]])).tolist()
    [[200.0, 200.0]]
    """

    coefficients: tuple[float, ...] = ()
    offset: float = 0.0
    shape: str = ""

    def light(self, bounds: Box, box: Box | None = None) -> Plane:
        box = box or bounds
        if bounds.width * bounds.height <= FIELD_PIXELS:
            return _field_light(self.coefficients, bounds)[box.slices()]
        return _light(self.coefficients, bounds, box)

    def apply(self, plane: NDArray[Any], bounds: Box | None = None, box: Box | None = None) -> Plane:
        if not self.coefficients:
            return plane.astype(np.float32)
        corrected: Plane = np.subtract(plane, self.offset, dtype=np.float32)
        corrected /= self.light(bounds or Box(0, 0, *plane.shape[::-1]), box)
        corrected += np.float32(self.offset)
        return corrected


def centres(count: int) -> Floats:
    """The middles of `count` equal parts of a field's side, which runs from -1 to 1."""
    return (np.arange(count) + 0.5) * (2 / count) - 1


def terms(x: Floats, y: Floats) -> Floats:
    """The value of each term of `POWERS` at each point, as (point, term)."""
    down, across = np.transpose(POWERS)
    return np.asarray(legendre.legvander(y, DEGREE)[:, down] * legendre.legvander(x, DEGREE)[:, across])


def _light(coefficients: tuple[float, ...], bounds: Box, box: Box) -> Plane:
    """Horner's rule works pixel by pixel, so a pixel's light does not depend on the box that it is asked in."""
    weights = np.zeros((DEGREE + 1, DEGREE + 1))
    for powers, weight in zip(POWERS, (1, *coefficients), strict=False):
        weights[powers] = weight
    rows, columns = box.slices()
    surface = legendre.leggrid2d(centres(bounds.height)[rows], centres(bounds.width)[columns], weights)
    return np.maximum(surface, DIMMEST, dtype=np.float32)


@lru_cache(maxsize=16)
def _field_light(coefficients: tuple[float, ...], bounds: Box) -> Plane:
    light = _light(coefficients, bounds, bounds)
    light.flags.writeable = False
    return light
