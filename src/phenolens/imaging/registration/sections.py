"""One of the two images, as registration reads it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.registration.signals import SURROUND, Planes, amounts
from phenolens.imaging.registration.transform import Transform
from phenolens.imaging.resampling import ArrayImage, Pyramid, centres, covers, read_at
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import TissueMask

_HALF_DENSITY = np.float32(0.1)


class Section:
    """An image in its tissue mask's channels, with the overview as its last level.

    Coarse work then never decodes a slide again, even one that has no pyramid.
    """

    def __init__(self, image: Pyramid, tissue: TissueMask) -> None:
        self._image, self._overview, self.tissue = image, ArrayImage(tissue.overview), tissue
        self.channels = tuple(image.channels[index] for index in tissue.channels)
        self.dtype, self.bounds, self.pixel_size = image.dtype, image.bounds, image.pixel_size
        self.levels = [*(one for one in image.levels if one[0] > tissue.mask.shape[1]), *self._overview.levels]

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        if level == len(self.levels) - 1:
            return self._overview.read(region, channels=channels)
        chosen = self.tissue.channels if channels is None else [self.tissue.channels[index] for index in channels]
        return self._image.read(region, level=level, channels=chosen)

    @property
    def extent(self) -> Box:
        """The box around the tissue."""
        rows, columns = (np.flatnonzero(self.tissue.mask.any(axis=axis)) for axis in (1, 0))
        return Box(*(round(edge * self.tissue.scale) for edge in (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)))

    def stain(self, transform: Transform, box: Box, scale: float) -> tuple[Planes, NDArray[np.bool_]]:
        """The `amounts` in a box as seen through a transform, and which of its pixels the image covers.

        Densities level off, since neighbouring sections agree on where tissue is more than on how dark it is.
        """
        x, y = transform.positions(box, scale)
        stain = amounts(read_at(self, x, y, scale * transform.zoom), self.tissue)
        return stain / (stain + _HALF_DENSITY) if self.tissue.brightfield else stain, covers(self.bounds, x, y)

    def interior(self, box: Box, scale: float) -> NDArray[np.uint8]:
        """1 where a pixel's detail owes nothing to the tissue's outline. Narrow gaps and the image's edge are none."""
        import cv2

        x, y = (np.clip(along, 0, size - 1) for along, size in zip(centres(box, scale), self.bounds[2:], strict=True))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(5 * SURROUND) | 1,) * 2)
        closed = cv2.morphologyEx(self.tissue.at(x, y[:, None]).astype(np.uint8), cv2.MORPH_CLOSE, disc)
        return np.asarray(cv2.erode(closed, disc))
