"""The scales on which a feature is plotted and gated."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ScaleName = Literal["linear", "sqrt", "log"]


class Scale(NamedTuple):
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]


def _mirrored(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Background-subtracted values can be negative, and keep their sign."""
    return lambda values: np.copysign(function(np.abs(values)), values)


SCALES: dict[ScaleName, Scale] = {
    "linear": Scale(np.asarray, np.asarray),
    "sqrt": Scale(_mirrored(np.sqrt), _mirrored(np.square)),
    "log": Scale(_mirrored(np.log1p), _mirrored(np.expm1)),
}
"""`log` is the natural logarithm of 1 + x, as scimap's gates use."""
