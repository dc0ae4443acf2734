"""Which of a plate's fields are blurred, saturated or blank, judged against the others."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.quality import FieldQuality
from phenolens.stats.robust import finite, robust_spread

FEWEST_FIELDS = 8

_LEAST_STEEPENING = 0.4
_SPREADS = 3.5
_NOISE_SLOPE = -0.5
"""A channel whose usual slope is flatter than this shows mostly noise, and anything that appears in it steepens it."""
_LEAST_SATURATED = 0.25
_TIMES_USUAL = 4


def field_faults(
    fields: Sequence[Sequence[FieldQuality]], channels: Sequence[str], *, nuclear: str | None = None
) -> list[list[str]]:
    """For each field, given each channel's `field_quality`, what is wrong with it in words. Most must be good.

    Blurred: the power spectrum's slope is steeper than the plate's median by 0.4 and by 3.5 robust standard
    deviations. A phenotype can change another channel's texture that much, so where the `nuclear` one is
    known, the others must go twice as far. Saturated: over 0.25% of the pixels, and four times the plate's
    median, have the field's greatest value.
    """
    faults: list[list[str]] = [[] for _ in fields]
    for channel, measures in zip(channels, zip(*fields, strict=True), strict=True):
        slopes = np.array([each.PowerLogLogSlope for each in measures])
        maximal = np.array([each.PercentMaximal for each in measures])
        leeway = 1 if nuclear in (None, channel) else 2
        for index, fault in (*_blurred(slopes, leeway), *_saturated(maximal)):
            faults[index].append(f"{channel} {fault}")
    return faults


def _blurred(slopes: NDArray[np.float64], leeway: float) -> Iterator[tuple[int, str]]:
    known = finite(slopes)
    usual = np.median(known) if known.size else 0
    if usual < _NOISE_SLOPE:
        sharper = known[known >= usual] - usual  # Blurred fields, however many, do not widen this side.
        steepening = max(_LEAST_STEEPENING, _SPREADS * robust_spread([*sharper, *-sharper]))
        for index in np.flatnonzero(slopes < usual - leeway * steepening).tolist():
            yield index, f"is blurred (slope {slopes[index]:.2f}, usually {usual:.2f})"


def _saturated(maximal: NDArray[np.float64]) -> Iterator[tuple[int, str]]:
    known = finite(maximal)
    usual = np.median(known) if known.size else 100
    for index in np.flatnonzero(maximal > max(_LEAST_SATURATED, _TIMES_USUAL * usual)).tolist():
        yield index, "is blank" if maximal[index] == 100 else f"is saturated ({maximal[index]:.3g}% of its pixels)"
