"""Positive cells: one detector for real and virtual stains, and the matching of what it finds in the two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.resampling import blurred
from phenolens.staining.stain import Pixels, Planes, Stain

Points = NDArray[np.intp]

# Both are Gaussians' standard deviations, in cell diameters. The wider one makes a stained membrane one spot.
_NUCLEUS_BLUR, _CELL_BLUR = 0.15, 0.25


@dataclass(frozen=True)
class Detector:
    """A cell is a peak of the nuclear stain, and is positive if a marker's signal around it passes a threshold.

    Where no nuclei are stained, a positive cell is a peak of the marker's own signal.
    """

    diameter: float
    """Of a cell, in pixels."""
    thresholds: tuple[float, ...]
    """For each marker."""
    nuclear_threshold: float | None = None

    @classmethod
    def fit(cls, tiles: Sequence[Pixels], stain: Stain, diameter: float) -> "Detector":
        """Otsu's thresholds on tiles of the real stain: of pixels for the nuclei, and of cells for the markers."""
        nuclear, root = None, 1 if stain.brightfield else 2
        if stain.shows_nuclei:
            planes = (blurred(stain.nuclei(tile), _NUCLEUS_BLUR * diameter) for tile in tiles)
            nuclear = _otsu(np.concatenate([plane[::4, ::4].ravel() for plane in planes]), root)
        unfitted, samples = cls(diameter, (), nuclear), []
        for tile in tiles:
            signals, nuclei = unfitted._signals(tile, stain), unfitted._nuclei(tile, stain)
            samples.append(signals[:, ::4, ::4].reshape(len(signals), -1) if nuclei is None else signals[:, *nuclei.T])
        thresholds = [_otsu(sample, root) for sample in np.concatenate(samples, axis=1)]
        if nuclear is not None and stain.nuclear_marker is not None:
            thresholds[stain.nuclear_marker] = nuclear
        return cls(diameter, tuple(thresholds), nuclear)

    @property
    def sigma(self) -> float:
        return _CELL_BLUR * self.diameter

    def find(self, pixels: Pixels, stain: Stain) -> list[Points]:
        """For each marker, the (row, column) of each positive cell."""
        nuclei = self._nuclei(pixels, stain)
        return [
            self._peaks(signal, signal > threshold) if nuclei is None else nuclei[signal[*nuclei.T] > threshold]
            for signal, threshold in zip(self._signals(pixels, stain), self.thresholds, strict=True)
        ]

    def matched(self, real: Points, virtual: Points) -> int:
        """The most pairs that can be made, one to one, of cells whose centres lie within a cell's radius.

        >>> Detector(10, ()).matched(np.array([[0, 0], [6, 0]]), np.array([[2, 0], [-4, 0], [1, 1], [30, 0]]))
        2
        """
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        if not len(real) or not len(virtual):
            return 0
        near = np.hypot(real[:, :1] - virtual[:, 0], real[:, 1:] - virtual[:, 1]) <= self.diameter / 2
        return int(np.count_nonzero(maximum_bipartite_matching(csr_array(near)) >= 0))

    def _signals(self, pixels: Pixels, stain: Stain) -> Planes:
        return np.stack([blurred(plane, self.sigma) for plane in stain.signal(pixels)])

    def _nuclei(self, pixels: Pixels, stain: Stain) -> Points | None:
        if self.nuclear_threshold is None:
            return None
        plane = stain.nuclei(pixels)
        near, far = (blurred(plane, times * _NUCLEUS_BLUR * self.diameter) for times in (1, 2))
        # The difference of the two parts nuclei that touch.
        return self._peaks(near - far, (near > self.nuclear_threshold) & (near > far))

    def _peaks(self, plane: Planes, allowed: NDArray[np.bool_]) -> Points:
        """The highest points within half a cell's width. A flat top is one peak."""
        import cv2

        side = 2 * max(1, round(self.sigma)) + 1
        tops = allowed & (plane >= cv2.dilate(plane, np.ones((side, side), np.uint8)))
        return np.rint(cv2.connectedComponentsWithStats(tops.astype(np.uint8))[3][1:, ::-1]).astype(np.intp)


def _otsu(values: Planes, root: int) -> float:
    """The cut that leaves the least variance on its two sides (Otsu 1979), of a root of the values.

    Fluorescence takes the square root, or a few bright clusters would put the cut above all dim cells.
    """
    import cv2

    low, high = map(float, np.quantile(values, [0, 0.9999])) if len(values) else (0, 0)
    span = high - low or 1
    levels = np.append(255 * np.clip((values - low) / span, 0, 1) ** (1 / root), 0).astype(np.uint8)
    return float(low + ((cv2.threshold(levels[None], 0, 1, cv2.THRESH_OTSU)[0] + 1) / 255) ** root * span)
