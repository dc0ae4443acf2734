"""Focus and saturation: a field's as CellProfiler's MeasureImageQuality defines them, and a slide's from patches."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SCALE = 20
"""The side of the local focus score's tiles and the distance of the correlation, in pixels."""
_GREY_LEVELS = 8
_SHARPNESS_ROWS = 256
VISIBLE = 0.05
"""Power under this share of the noise cannot be told from it."""


class FieldQuality(NamedTuple):
    """One channel's measures. Where one is not defined, as on a blank field, it is NaN."""

    PowerLogLogSlope: float
    """The slope of the power spectrum on log-log axes. Blur makes it steeper."""
    FocusScore: float
    """The pixels' variance over their mean."""
    LocalFocusScore: float
    """The variance of the tiles' focus scores over their median."""
    Correlation: float
    """Between pixels `SCALE` apart along a row, in eight grey levels."""
    PercentMaximal: float
    """Of the pixels, those with the field's greatest value."""
    PercentMinimal: float
    Sharpness: float
    """Not CellProfiler's: log10 of the power at periods of 4 to 8 px over that at 16 to 64 px, both less noise.

    Where noise hides the finer detail, it is the most that the ratio could be.
    """
    NoiseShare: float
    """Not CellProfiler's: how much of the power at periods of 4 to 8 px is noise, from 0 to about 1."""
    MeanOverSD: float = math.nan
    """Not CellProfiler's: the pixels' mean over their standard deviation, which blur raises. Older studies lack it."""


class SlideQuality(NamedTuple):
    """One channel's measures in some patches of a slide. CellProfiler's are of a whole image, so are not among them."""

    Sharpness: float
    NoiseShare: float
    PatchPercentMaximal: float
    """Of the patches' pixels, those with the greatest value in any of them."""


def quality_column(measure: str, channel: str) -> str:
    """CellProfiler's name for it.

    >>> quality_column("Correlation", "DNA"), quality_column("FocusScore", "DNA")
    ('ImageQuality_Correlation_DNA_20', 'ImageQuality_FocusScore_DNA')
    """
    scale = f"_{SCALE}" if measure in ("LocalFocusScore", "Correlation") else ""
    return f"ImageQuality_{measure}_{channel}{scale}"


def field_quality(plane: NDArray[Any]) -> FieldQuality:
    """The measures of one (y, x) plane of raw pixels. Unsigned integers count from 0 to 1.

    A plane with NaN or infinite pixels has none.
    """
    from phenolens.features.pixels import full_scale

    low, high = plane.min(), plane.max()
    if not np.isfinite([low, high]).all():
        return FieldQuality(*[math.nan] * len(FieldQuality._fields))
    maximal, minimal = (100 * np.count_nonzero(plane == end) / plane.size for end in (high, low))
    scale = full_scale(plane.dtype)
    above = np.subtract(plane, low, dtype=np.float32)  # Sums of squares are more exact without the pedestal.
    focus, local_focus = _focus_scores(above, float(low))
    if low == high:
        return FieldQuality(math.nan, focus, math.nan, math.nan, maximal, minimal, math.nan, math.nan)
    correlation = _correlation(above, float(high) - float(low))
    level = float(above.mean(dtype=np.float64))
    slope, mean = _power_slope(above - level), level + float(low)
    ratio = math.copysign(math.sqrt(mean / focus), mean) if mean * focus > 0 else math.nan
    return FieldQuality(
        slope, focus / scale, local_focus / scale, correlation, maximal, minimal, *_sharpness(above), ratio
    )


def slide_quality(patches: Sequence[NDArray[Any]]) -> SlideQuality:
    """The measures of (y, x) patches of one width. Sharpness is taken along rows, so their seams do not count.

    >>> slide_quality([np.array([[1, 9]]), np.array([[2, 3]])]).PatchPercentMaximal
    25.0
    """
    rows = np.vstack(patches)
    if not np.isfinite(rows).all():
        return SlideQuality(math.nan, math.nan, math.nan)
    return SlideQuality(*_sharpness(rows.astype(np.float32)), 100 * float(np.mean(rows == rows.max())))


def _focus_scores(above: NDArray[np.float32], pedestal: float) -> tuple[float, float]:
    """Tiles share the field evenly, so they are at most `SCALE` wide. Those whose mean is 0 have no score."""
    import cv2

    edges = []
    for side in above.shape:
        count = -(-side // SCALE)
        edges.append(-(-np.arange(count + 1) * side // count))
    integrals = cv2.integral2(above, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
    sums, squares = (np.diff(np.diff(integral[np.ix_(*edges)], axis=0), axis=1) for integral in integrals)
    areas = np.outer(*map(np.diff, edges))

    def scores(sums: Any, squares: Any, areas: Any) -> NDArray[np.float64]:
        means = np.ravel(sums / areas)
        variances = np.maximum(np.ravel(squares / areas) - means**2, 0)
        lit = means + pedestal != 0
        return np.asarray(variances[lit] / (means[lit] + pedestal))

    whole, local = scores(sums.sum(), squares.sum(), areas.sum()), scores(sums, squares, areas)
    median = np.median(local) if local.size else 0
    return float(whole[0]) if whole.size else math.nan, float(local.var() / median) if median > 0 else math.nan


def _correlation(above: NDArray[np.float32], span: float) -> float:
    """Haralick's third feature, from the counts of pairs of levels."""
    import cv2

    if above.shape[1] <= SCALE:
        return math.nan
    levels = np.minimum((above / np.float32(span / _GREY_LEVELS)).astype(np.uint8), _GREY_LEVELS - 1)
    pairs = levels[:, :-SCALE] * np.uint8(_GREY_LEVELS) + levels[:, SCALE:]
    counts = cv2.calcHist([pairs], [0], None, [_GREY_LEVELS**2], [0, _GREY_LEVELS**2]).ravel()
    (left, both), (_, right) = np.cov(np.divmod(np.arange(len(counts)), _GREY_LEVELS), aweights=counts, bias=True)
    return float(both / math.sqrt(left * right)) if left * right > 0 else math.nan


def _sharpness(above: NDArray[np.float32]) -> tuple[float, float]:
    """From the spectra of some rows. Periods under 2.5 px are taken for noise, which is equal at all periods.

    Steps between neighbours are transformed, not pixels, because a row's ends would meet in a sharp edge.
    """
    rows = above[:: max(1, len(above) // _SHARPNESS_ROWS)]
    if rows.shape[1] < 32:
        return math.nan, math.nan
    frequencies = np.fft.rfftfreq(rows.shape[1])[1:]
    spectra = np.fft.rfft(np.diff(rows, append=rows[:, -1:]))[:, 1:]
    power = np.square(np.abs(spectra), dtype=np.float64).mean(axis=0) / np.sin(np.pi * frequencies) ** 2
    coarse, fine, noise = (
        power[(frequencies >= 1 / longest) & (frequencies <= 1 / shortest)].mean()
        for shortest, longest in ((16, 64), (4, 8), (2, 2.5))
    )
    if coarse <= 2 * noise or noise == 0:
        return math.nan, noise / fine if fine else math.nan
    return math.log10(max(fine - noise, VISIBLE * noise) / (coarse - noise)), noise / fine


def _power_slope(centred: NDArray[np.float32]) -> float:
    """Power is summed in rings, from the second up to an eighth of the shorter side.

    Only those frequencies are transformed down the columns, and a real image needs only half of them.
    """
    reach = min(centred.shape) // 8
    if reach < 4:
        return math.nan
    rows, rings, mirrored_rings = _rings(centred.shape[0], reach)
    # The slope is the same at any scale, and only a scaled transform stays in single precision, at half the time.
    along_rows = np.fft.rfft(centred, axis=1, norm="forward")[:, : reach + 1]
    spectrum = np.fft.fft(along_rows, axis=0, norm="forward")[rows]
    power = spectrum.real.astype(np.float64) ** 2 + spectrum.imag.astype(np.float64) ** 2
    sums = np.bincount(rings.ravel(), power.ravel())[:reach]
    sums += np.bincount(mirrored_rings.ravel(), power[:, 1:].ravel())[:reach]
    radii = np.flatnonzero(sums[2:] > 0) + 2
    return float(np.polyfit(np.log(radii), np.log(sums[radii]), 1)[0]) if len(radii) > 1 else math.nan


@lru_cache(maxsize=4)
def _rings(height: int, reach: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The rows of the spectrum that matter, the ring of each frequency there, and that of its mirror image.

    CellProfiler measures from the nearest corner of the array, so frequency -k lies at k - 1. Rings count from 1.
    """
    down, across = np.arange(-reach, reach + 1)[:, None], np.arange(reach + 1)

    def ring(y: NDArray[np.intp], x: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.asarray(np.sqrt(np.maximum(y, -y - 1) ** 2 + np.maximum(x, -x - 1) ** 2).astype(np.intp) + 1)

    return down.ravel() % height, ring(down, across), ring(-down, -across[1:])
