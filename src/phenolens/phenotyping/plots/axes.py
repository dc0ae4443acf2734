"""The scale and limits on which a feature is plotted. They come from all cells, so they hold still."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.phenotyping.cells import Floats, Rows
from phenolens.phenotyping.scales import SCALES, ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.robust import finite

STEPS = 1000
"""Places along an axis are whole numbers from 0 to this, and -1 for a missing value."""
_SAMPLE = 50_000
_TAIL = 0.001
_MARGIN = 0.15


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are on the scale. Cells beyond them are plotted, and selected, at the ends."""

    feature: str
    scale: ScaleName
    low: float
    high: float

    def fractions(self, values: Floats) -> Floats:
        return ((SCALES[self.scale].forward(values) - self.low) / (self.high - self.low)).clip(0, 1)

    def places(self, values: Floats) -> list[int]:
        return list(np.nan_to_num(np.rint(self.fractions(values) * STEPS), nan=-1).astype(int).tolist())


class Binned(NamedTuple):
    axis: Axis
    numbers: NDArray[np.uint8]

    def counts(self, rows: Rows) -> list[int]:
        from phenolens.stats.histograms import histogram

        return list(histogram(self.numbers, rows).tolist())


def axis_of(now: Snapshot, feature: str, scale: ScaleName | None = None, *, skewed: ScaleName = "log") -> Axis:
    """On `scale`, or else on the one that suits the values.

    That is `skewed`, except that values around zero stay linear, since a mirrored root would split their peak
    in two, and that small values get the root, since log(1 + x) would leave them as they are.
    """
    return binned(now, feature, scale, skewed=skewed).axis


def binned(now: Snapshot, feature: str, scale: ScaleName | None = None, *, skewed: ScaleName = "log") -> Binned:
    def compute() -> Binned:
        from phenolens.stats.histograms import bin_numbers

        values = now.values(feature)
        known = finite(values)
        sample = known[:: 1 + len(known) // _SAMPLE] if known.size else np.zeros(1)
        chosen = scale or ("linear" if feature in now.cells.derived else _suited(sample, skewed))
        ends = [known.min(), known.max()] if known.size else [0, 0]
        lowest, highest, low, high = SCALES[chosen].forward(np.r_[ends, np.quantile(sample, [_TAIL, 1 - _TAIL])])
        margin = _MARGIN * (high - low) or np.inf
        low, high = max(lowest, low - margin / 3), min(highest, high + margin)
        axis = Axis(feature, chosen, float(low), float(high if high > low else low + max(1, abs(low))))
        return Binned(axis, bin_numbers(axis.fractions(values)))

    return now.per_feature(feature, ("binned", scale or ("suited", skewed)), compute)


def places(now: Snapshot, axis: Axis, rows: Rows) -> list[int]:
    return axis.places(now.values(axis.feature)[rows])


def _suited(sample: Floats, skewed: ScaleName) -> ScaleName:
    if np.mean(sample < 0) > 0.01:
        return "linear"
    return skewed if np.quantile(sample, 1 - _TAIL) > 10 else "sqrt"
