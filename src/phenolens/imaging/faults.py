"""Which of a plate's fields are blurred, saturated or blank, judged against the others."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.quality import VISIBLE, FieldQuality
from phenolens.stats.robust import finite, robust_spread

FEWEST_FIELDS = 8

_LEAST_SOFTENING, _LEAST_STEEPENING, _SPREADS = 0.7, 0.4, 3.5
_NOISE_SLOPE, _MOSTLY_NOISE = -0.5, 1 - 2 * VISIBLE
LEAST_SATURATED = 0.25
"""The percentage of pixels at the greatest value that chance does not explain."""
_TIMES_USUAL = 4


def field_faults(
    fields: Sequence[Sequence[FieldQuality]],
    channels: Sequence[str],
    *,
    nuclear: str | None = None,
    colour: bool = False,
) -> list[list[str]]:
    """For each field, given each channel's `field_quality`, what is wrong with it in words. Most must be good.

    Blurred: the sharpness is under the plate's median by 0.7 and by 3.5 robust standard deviations. Where noise
    hides fine detail, the power spectrum's slope counts too, from 0.4 on; it also moves with how cells are spread.
    A phenotype can change a channel's texture, so where the `nuclear` one is known, the others must fall further:
    1.5 times as far in sharpness, and twice as far in slope.

    Saturated: over 0.25% of the pixels, and four times the plate's median, have the field's greatest value.
    Never in a `colour` picture, whose white is bare glass.
    """
    faults: list[list[str]] = [[] for _ in fields]
    for channel, rows in zip(channels, zip(*fields, strict=True), strict=True):
        measures = dict(zip(FieldQuality._fields, np.array(rows).T, strict=True))
        blurred = _blurred(measures, steady=nuclear in (None, channel))
        for index, fault in (*dict(blurred).items(), *_saturated(measures["PercentMaximal"], colour=colour)):
            faults[index].append(f"{channel} {fault}")
    return faults


def _blurred(measures: dict[str, NDArray[np.float64]], *, steady: bool) -> Iterator[tuple[int, str]]:
    """Where noise is what a measure usually shows, a field that departs from it is only brighter."""
    judged_by_detail = usual(measures["NoiseShare"]) < _MOSTLY_NOISE
    shows_detail = judged_by_detail & (measures["NoiseShare"] < _MOSTLY_NOISE)
    if usual(measures["PowerLogLogSlope"]) < _NOISE_SLOPE:
        steep = _fallen("slope", measures["PowerLogLogSlope"], _LEAST_STEEPENING, 1 if steady else 2)
        yield from ((index, fault) for index, fault in steep if not shows_detail[index])
    if judged_by_detail:
        yield from _fallen("sharpness", measures["Sharpness"], _LEAST_SOFTENING, 1 if steady else 1.5)


def _fallen(name: str, values: NDArray[np.float64], least: float, leeway: float) -> Iterator[tuple[int, str]]:
    typical = usual(values)
    sharper = values[values >= typical] - typical  # Blurred fields hardly widen this side.
    fall = leeway * max(least, _SPREADS * robust_spread([*sharper, *-sharper]))
    for index in np.flatnonzero(values < typical - fall).tolist():
        yield index, f"is blurred ({name} {values[index]:.2f}, usually {typical:.2f})"


def _saturated(maximal: NDArray[np.float64], *, colour: bool) -> Iterator[tuple[int, str]]:
    faulty = maximal == 100 if colour else maximal > max(LEAST_SATURATED, _TIMES_USUAL * usual(maximal))
    for index in np.flatnonzero(faulty).tolist():
        yield index, "is blank" if maximal[index] == 100 else f"is saturated ({maximal[index]:.3g}% of its pixels)"


def usual(values: NDArray[np.float64]) -> float:
    """The median of the finite values; NaN if there are none."""
    known = finite(values)
    return float(np.median(known)) if known.size else np.nan
