"""Whether a slide looks like those that a model was trained on. Elsewhere its scores do not hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import listing
from phenolens.staining.stain import Pixels, density

_TRAITS = (
    ("paler", "darker", 0.25),
    ("redder", "less red", 0.15),
    ("bluer", "yellower", 0.15),
    ("blurrier or more magnified", "grainier or less magnified", 0.25),
)
"""What too little and too much of each trait is called, and how far its logarithm may pass the training range."""
_STAINED = 0.05  # In optical density.


def traits(tiles: Sequence[Pixels]) -> NDArray[np.float64]:
    """For each RGB tile that has stain, logarithms of its density, of red's and blue's to green's, and of sharpness."""
    rows = []
    for tile in tiles:
        colours = density(tile)
        grey = colours.mean(axis=0)
        if np.count_nonzero(stained := grey > _STAINED) > 100:
            red, green, blue = (plane[stained].mean() + 1e-3 for plane in colours)
            near, far = (np.abs(grey[gap:] - grey[:-gap]).sum() + 1e-3 for gap in (1, 4))
            rows.append([grey[stained].mean(), red / green, blue / green, near / far])
    return np.log(np.reshape(rows, (-1, len(_TRAITS))), dtype=np.float64)


@dataclass(frozen=True)
class Appearance:
    """The range of each trait over the middle 96% of the training tiles."""

    ranges: tuple[tuple[float, float], ...]

    @classmethod
    def fit(cls, tiles: Sequence[Pixels]) -> "Appearance":
        seen = traits(tiles)
        return cls(tuple(map(tuple, np.quantile(seen, [0.02, 0.98], axis=0).T.tolist())) if len(seen) else ())

    def has_sharpness_of(self, seen: NDArray[np.float64]) -> bool:
        """Whether the median of some tiles' `traits` is as sharp as the training tiles, as at their magnification."""
        if not len(seen) or not self.ranges:
            return True
        low, high = self.ranges[-1]
        return bool(low <= np.median(seen[:, -1]) <= high)

    def warning(self, seen: NDArray[np.float64]) -> str | None:
        """How some tiles differ, if the median of their `traits` lies clearly outside."""
        if not len(seen) or not self.ranges:
            return None
        found = {
            less if trait < low else more: True
            for trait, (low, high), (less, more, slack) in zip(np.median(seen, 0), self.ranges, _TRAITS, strict=True)
            if not low - slack <= trait <= high + slack
        }
        return f"unlike the model's training slides: {listing(found)}" if found else None
