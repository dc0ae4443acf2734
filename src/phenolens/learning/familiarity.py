"""Whether new rows lie where a model's training rows did. Elsewhere its probabilities mean little."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import counted, listing
from phenolens.learning.matrix import Matrix

_TAIL = 0.005
_LEAST_SHIFT = 0.25  # The share of new rows outside a feature's usual range that is worth a warning.
_FALSE_ALARMS = 0.01
_STRANGE_FEATURES = 0.05
_STRANGE_ROWS = 0.01
_SHRUNKEN = 0.02


@dataclass(frozen=True)
class Ranges:
    """For each feature, the least training value, the 0.5 and 99.5 percentiles, and the greatest.

    A feature that did not vary has no range, since the model ignores it.
    """

    limits: list[tuple[float, float, float, float] | None]
    missing: list[float]
    """The share of training rows that lacked each feature."""
    rows: int

    @classmethod
    def fit(cls, matrix: Matrix) -> "Ranges":
        limits: list[tuple[float, float, float, float] | None] = []
        for column in matrix.T:
            known = np.sort(column[~np.isnan(column)])
            tail, varies = int(_TAIL * len(known)), len(known) and known[0] < known[-1]
            limits.append(tuple(known[[0, tail, -1 - tail, -1]].tolist()) if varies else None)
        return cls(limits, np.isnan(matrix).mean(axis=0).tolist(), len(matrix))

    @cached_property
    def columns(self) -> Matrix:
        """The limits as (4, features), with NaN for none."""
        return np.array([each or [np.nan] * 4 for each in self.limits], np.float32).T

    def strange(self, matrix: Matrix) -> NDArray[np.bool_]:
        """The rows that lie beyond the training range by its own width, in at least 5% of the features."""
        least, _, _, greatest = self.columns
        far = (matrix < 2 * least - greatest) | (matrix > 2 * greatest - least)
        return np.asarray(far.sum(axis=1) >= _STRANGE_FEATURES * np.isfinite(least).sum())


@dataclass(frozen=True)
class Drift:
    """How some new rows compare with `Ranges`. The arrays have an element for each feature."""

    rows: int
    strange: int
    outside: NDArray[np.intp]
    missing: NDArray[np.intp]
    least: Matrix
    greatest: Matrix

    @classmethod
    def of(cls, matrix: Matrix, ranges: Ranges) -> "Drift":
        _, low, high, _ = ranges.columns
        outside, missing = ((matrix < low) | (matrix > high)).sum(axis=0), np.isnan(matrix).sum(axis=0)
        strange = int(ranges.strange(matrix).sum())
        return cls(len(matrix), strange, outside, missing, np.fmin.reduce(matrix), np.fmax.reduce(matrix))

    @classmethod
    def together(cls, parts: Sequence["Drift"]) -> "Drift":
        rows, strange, outside, missing, least, greatest = zip(*map(astuple, parts), strict=True)
        counts = np.sum(outside, axis=0), np.sum(missing, axis=0)
        return cls(sum(rows), sum(strange), *counts, np.fmin.reduce(least), np.fmax.reduce(greatest))

    def warnings(self, ranges: Ranges, names: Sequence[str]) -> list[str]:
        """What differs by more than chance would make it, given how many rows and features there are."""
        _, low, high, _ = ranges.columns
        used = ~np.isnan(low)
        outside = self.outside / self.rows - 1 / np.sqrt(self.rows)  # Few new rows give a noisy share.
        if (shifted := outside > _LEAST_SHIFT).any():
            from scipy.special import betaincinv

            # Few training rows leave much outside their range by chance.
            shifted &= outside > betaincinv(2, max(ranges.rows - 1, 1), 1 - _FALSE_ALARMS / used.sum())
        lost = used & (self.missing / self.rows - ranges.missing > _LEAST_SHIFT)
        # In other units, such as 0 to 1 for 0 to 65,535, all new values fit inside the old range.
        shrunken = self.greatest - self.least < _SHRUNKEN * (high - low)
        # One such feature alone may be a marker that these cells lack.
        if self.rows >= 30 and (shifted.any() or shrunken.sum() > max(used.sum() / 4, 1) or shrunken[used].all()):
            shifted |= shrunken
        warnings = []
        if shifted.any():
            warnings.append(
                f"These cells lie outside what the model was trained on in {counted(int(shifted.sum()), 'feature')}: "
                f"{listing(compress(names, shifted))}. Check the staining and units, or label some and train again."
            )
        elif self.strange > _STRANGE_ROWS * self.rows:
            warnings.append(
                f"{self.strange:,} of {counted(self.rows, 'cell')} lie far outside what the model was trained on. "
                "Look at some, or label them and train again."
            )
        if lost.any():
            warnings.append(
                f"Many cells have no value for {listing(compress(names, lost))}, so the median in training stood in. "
                "Measure these, or train a model without them."
            )
        return warnings
