"""What colour alone says about a stain: each channel as a linear function of the same pixel's H&E densities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.staining.patches import Patch
from phenolens.staining.stain import Pixels, Stain, density


@dataclass(frozen=True)
class Baseline:
    weights: tuple[tuple[float, float, float, float], ...]
    """For each channel: of red, green and blue, and a constant."""

    @classmethod
    def fit(cls, patches: Sequence[Patch], stain: Stain) -> "Baseline":
        """By least squares."""
        squares, products = np.zeros((4, 4)), np.zeros((4, len(stain.channels)))
        for patch in patches:
            colours = density(patch.source[:, ::4, ::4]).reshape(3, -1)
            terms = np.vstack([colours, np.ones(colours.shape[1])])
            squares += terms @ terms.T
            products += terms @ stain.values(patch.target[:, ::4, ::4]).reshape(len(stain.channels), -1).T
        return cls(tuple(map(tuple, np.linalg.lstsq(squares, products)[0].T.tolist())))

    def predict(self, source: Pixels, stain: Stain) -> Pixels:
        weights = np.array(self.weights, np.float32)
        return stain.pixels(np.tensordot(weights[:, :3], density(source), 1) + weights[:, 3, None, None])
