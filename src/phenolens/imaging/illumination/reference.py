"""Prospective correction, from pictures of an even sample (flat) and of no light (dark)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError
from phenolens.imaging.illumination.shading import DIMMEST, Plane
from phenolens.imaging.tiling import Box

_MOST_UNLIT = 0.01


@dataclass(frozen=True, eq=False)
class FlatField:
    """A pixel becomes `(pixel - dark) / light`, where the light is `flat - dark` over its mean.

    >>> FlatField.of([[110, 130]], 100).apply(np.array([[105, 115]])).tolist()
    [[10.0, 10.0]]
    """

    lit: Plane
    dark: Plane

    @classmethod
    def of(cls, flat: ArrayLike, dark: ArrayLike = 0) -> "FlatField":
        """`dark` is a plane or one number. The few pixels that are dead in `flat` are not scaled."""
        black = np.broadcast_to(np.asarray(dark, np.float32), np.shape(flat))
        light = np.asarray(flat, np.float32) - black
        typical = np.median(light[np.isfinite(light)]) if np.isfinite(light).any() else 0
        lit = np.isfinite(light) & (light > DIMMEST * typical)
        if typical <= 0 or lit.mean() < 1 - _MOST_UNLIT:
            raise InputError("The flat reference is not brighter than the dark one throughout. Are the two swapped?")
        return cls(np.where(lit, light / light[lit].mean(dtype=np.float64), 1).astype(np.float32), black)

    def light(self, bounds: Box, box: Box | None = None) -> Plane:
        return self.lit[(box or bounds).slices()]

    def apply(self, plane: NDArray[Any], bounds: Box | None = None, box: Box | None = None) -> Plane:
        window = box.slices() if box else (slice(None), slice(None))
        corrected: Plane = np.subtract(plane, self.dark[window], dtype=np.float32)
        corrected /= self.lit[window]
        return corrected
