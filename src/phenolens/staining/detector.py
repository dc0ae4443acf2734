"""Positive cells: one detector for real and virtual stains, and the matching of what it finds in the two."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.staining.stain import Planes

Points = NDArray[np.float64]


@dataclass(frozen=True)
class Detector:
    """A positive cell is a peak of a marker's signal, once blurred so that a stained membrane becomes one spot."""

    diameter: float
    """Of a cell, in pixels."""
    thresholds: tuple[float, ...]
    """For each marker, on the blurred signal."""

    @classmethod
    def fit(cls, signals: Iterable[Planes], diameter: float) -> "Detector":
        """Otsu's thresholds on (marker, y, x) tiles of the real stain."""
        blur = cls(diameter, ()).blurred
        samples = [np.stack([blur(plane)[::4, ::4].ravel() for plane in planes]) for planes in signals]
        return cls(diameter, tuple(map(_otsu, np.concatenate(samples, axis=1))))

    @property
    def sigma(self) -> float:
        return self.diameter / 4

    def blurred(self, plane: Planes) -> Planes:
        import cv2

        return np.asarray(cv2.GaussianBlur(plane, (0, 0), self.sigma))

    def find(self, plane: Planes, marker: int) -> Points:
        """The (x, y) of each cell. A flat top is one cell."""
        import cv2

        smooth, side = self.blurred(plane), 2 * max(1, round(self.sigma)) + 1
        tops = (smooth > self.thresholds[marker]) & (smooth >= cv2.dilate(smooth, np.ones((side, side), np.uint8)))
        return np.asarray(cv2.connectedComponentsWithStats(tops.astype(np.uint8))[3][1:], np.float64)

    def matched(self, real: Points, virtual: Points) -> int:
        """The most pairs that can be made, one to one, of cells whose centres lie within a cell's radius.

        >>> Detector(10, ()).matched(np.array([[0.0, 0], [6, 0]]), np.array([[2.0, 0], [-4, 0], [1, 1], [30, 0]]))
        2
        """
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        if not len(real) or not len(virtual):
            return 0
        near = np.linalg.norm(real[:, None] - virtual, axis=2) <= self.diameter / 2
        return int(np.count_nonzero(maximum_bipartite_matching(csr_array(near)) >= 0))


def _otsu(values: Planes) -> float:
    """The cut that leaves the least variance on its two sides (Otsu 1979). Hot spots cannot be one of them."""
    import cv2

    low, high = map(float, np.quantile(values, [0, 0.9999]))
    levels = np.clip((values - low) / (high - low or 1) * 255, 0, 255).astype(np.uint8)
    return low + (cv2.threshold(levels[None], 0, 1, cv2.THRESH_OTSU)[0] + 1) / 255 * (high - low or 1)
