"""Putting features on one scale: a transform, then the 0.1th to 99.9th percentiles to 0..1."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from phenolens.learning.matrix import Matrix

Transform = Literal["log", "asinh", "linear"]

PERCENTILES = (0.1, 99.9)
MOST_NOT_POSITIVE = 0.05  # A few zeros are cells at an image's edge; more are a signal that a logarithm would lose.
LEAST_RAW_PEAK = 20.0  # Logarithms, z-scores and fractions stay below this.

TRANSFORMS: dict[Transform, Callable[[Matrix], Matrix]] = {"log": np.log10, "asinh": np.arcsinh, "linear": np.asarray}
WORDS: dict[Transform, str] = {
    "log": "log10, then the 0.1th to 99.9th percentiles to 0..1",
    "asinh": "asinh(value / median size), then the 0.1th to 99.9th percentiles to 0..1",
    "linear": "the 0.1th to 99.9th percentiles to 0..1",
}


class Scale(BaseModel):
    """Of one feature, in its own units. Values are held between `low` and `high`, and divided by `unit`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    transform: Transform
    unit: float = Field(gt=0)
    low: float
    high: float

    @classmethod
    def fit(cls, values: Matrix, transform: Transform) -> Self:
        """`values` must vary, and hold no NaN.

        >>> scale = Scale.fit(np.repeat(np.float32([1, 100]), 9), "log")
        >>> scale.apply(np.float32([0, 10, 1000])).round(3).tolist()
        [0.0, 0.5, 1.0]
        """
        ordered = np.sort(values)
        positive = ordered[ordered > 0]
        if transform == "log" and not (len(positive) and positive[0] < positive[-1]):
            transform = "linear"  # Present or absent: there is nothing to compress.
        ordered = positive if transform == "log" else ordered
        low, high = _percentiles(ordered)
        if low == high:  # The feature marks fewer than one cell in a thousand.
            low, high = ordered[[0, -1]].tolist()
        unit = float(np.median(np.abs(ordered[ordered != 0]))) if transform == "asinh" else 1.0
        return cls(transform=transform, unit=unit, low=low, high=high)

    def apply(self, values: Matrix) -> Matrix:
        transform, limits = TRANSFORMS[self.transform], np.array([self.low, self.high], np.float32)
        low, high = transform(limits / self.unit)
        return np.asarray((transform(values.clip(*limits) / self.unit) - low) / ((high - low) or 1))


def choose_transform(matrix: Matrix) -> tuple[Transform, str]:
    """Facetto's logarithm for raw intensities, or else what suits the values, and the reason.

    Compressing scaled values again would magnify the noise near zero. Asinh is linear there, so it takes zeros
    and negative values, and still compresses a long bright tail.
    """
    if matrix.min() > 0 and matrix.max() < 1:
        return "log", "the values are fractions of a camera's range"
    if np.median(matrix.max(axis=0)) < LEAST_RAW_PEAK and matrix.min() >= 0:
        return "linear", "the values are already scaled"
    if (matrix <= 0).mean(axis=0).max() > MOST_NOT_POSITIVE:
        return "asinh", "the values include many zeros or negatives"
    return "log", "the values are raw intensities"


def _percentiles(ordered: Matrix) -> list[float]:
    places = np.array(PERCENTILES) / 100 * (len(ordered) - 1)
    below, above = (ordered[rounded(places).astype(np.intp)].astype(np.float64) for rounded in (np.floor, np.ceil))
    return [float(value) for value in below + (above - below) * (places % 1)]
