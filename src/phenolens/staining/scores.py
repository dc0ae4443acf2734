"""How well a virtual stain agrees with the real one, with intervals from resampling whole groups."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.staining.detector import Detector
from phenolens.staining.stain import Pixels, Planes, Stain
from phenolens.stats.ranks import ranks
from phenolens.stats.sampling import resampled

Floats = NDArray[np.float64]

SCORES = ("pearson", "spearman", "precision", "recall", "f1", "ssim", "psnr")
RESAMPLES = 1000


class Comparison(NamedTuple):
    """One marker in one tile. An array of them has these fields along its last axis."""

    real_mean: float
    virtual_mean: float
    real_cells: int
    virtual_cells: int
    matched_cells: int
    ssim: float
    squared_error: float
    """The mean over pixels, whose range counts as 1."""


class Score(NamedTuple):
    """A value and its 95% interval. What cannot be computed is None."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @property
    def alone(self) -> str:
        return _shown(self.value)

    def __str__(self) -> str:
        return self.alone if self.low is None else f"{self.alone} ({_shown(self.low)} to {_shown(self.high)})"


def _shown(number: float | None) -> str:
    return "–" if number is None else f"{number:.{1 if abs(number) > 1 else 3}f}"


Scores = dict[str, dict[str, Score]]
"""By marker, and then by the names in `SCORES`."""


def in_brief(scores: Scores, baseline: Scores) -> dict[str, str]:
    """A line for each marker."""
    return {
        marker: f"tile Pearson {own['pearson']}, baseline {baseline[marker]['pearson'].alone}; "
        f"cell precision {own['precision'].alone}, recall {own['recall'].alone}"
        for marker, own in scores.items()
    }


def compare(
    real: Pixels, virtuals: Sequence[Pixels], stain: Stain, detector: Detector, tops: Sequence[float]
) -> Floats:
    """A (virtual, marker) array of `Comparison`s for one tile. `tops` are the markers' ranges, for SSIM and PSNR.

    Those two compare the colour pictures of a brightfield stain, and each channel of a fluorescent one.
    """
    found = np.empty((len(virtuals), len(stain.markers), len(Comparison._fields)))
    signals, cells = stain.signal(real), detector.find(real, stain)
    for rows, virtual in zip(found, virtuals, strict=True):
        for marker, (signal, guessed) in enumerate(
            zip(stain.signal(virtual), detector.find(virtual, stain), strict=True)
        ):
            shown = slice(None) if stain.brightfield else slice(marker, marker + 1)
            one, other = (pixels[shown].astype(np.float32) / np.float32(tops[marker]) for pixels in (real, virtual))
            rows[marker] = Comparison(
                real_mean=signals[marker].mean(),
                virtual_mean=signal.mean(),
                real_cells=len(cells[marker]),
                virtual_cells=len(guessed),
                matched_cells=detector.matched(cells[marker], guessed),
                ssim=fmean(map(ssim, one, other)),
                squared_error=float(np.square(one - other).mean()),
            )
    return found


def ssim(one: Planes, other: Planes) -> float:
    """Structural similarity (Wang et al. 2004) of two planes whose range is 1, in Gaussian windows of 11 pixels."""
    import cv2

    mean, other_mean, squares, products = (
        cv2.GaussianBlur(plane, (11, 11), 1.5)[5:-5, 5:-5] for plane in (one, other, one**2 + other**2, one * other)
    )
    shared, own = 2 * mean * other_mean, mean**2 + other_mean**2
    light, structure = (
        (shared + 0.01**2) / (own + 0.01**2),
        (2 * products - shared + 0.03**2) / (squares - own + 0.03**2),
    )
    return float((light * structure).mean())


def pooled(tiles: Floats) -> dict[str, float]:
    """The `SCORES` of one marker's `Comparison`s. NaN where one is undefined.

    >>> found = pooled(np.array([[1, 2, 4, 2, 2, 1, 0.01], [2, 4, 4, 2, 1, 1, 0.01], [3, 9, 0, 0, 0, 1, 0.01]]))
    >>> {name: round(value, 2) for name, value in found.items()}
    {'pearson': 0.97, 'spearman': 1.0, 'precision': 0.75, 'recall': 0.38, 'f1': 0.5, 'ssim': 1.0, 'psnr': 20.0}
    """
    real, virtual, matched, similarity, error = tiles[:, 2:].mean(axis=0).tolist()
    return {
        "pearson": _correlation(tiles[:, 0], tiles[:, 1]),
        "spearman": _correlation(*ranks(tiles[:, :2].T)),
        "precision": matched / virtual if virtual else math.nan,
        "recall": matched / real if real else math.nan,
        "f1": 2 * matched / (real + virtual) if real + virtual else math.nan,
        "ssim": similarity,
        "psnr": -10 * math.log10(error) if error else math.nan,
    }


def with_intervals(tiles: Floats, markers: Sequence[str], groups: Sequence[str], seed: int) -> Scores:
    """The scores of (tile, marker) `Comparison`s, with percentile intervals. One group alone gives no interval."""
    names, codes = np.unique(groups, return_inverse=True)
    members = [np.flatnonzero(codes == code) for code in range(len(names))]
    scores = {}
    for marker, own in zip(markers, tiles.swapaxes(0, 1), strict=True):
        again = [pooled(own[rows]) for rows in resampled(members, RESAMPLES if len(names) > 1 else 0, seed)]
        scores[marker] = {name: _score(value, [one[name] for one in again]) for name, value in pooled(own).items()}
    return scores


def _score(value: float, again: Sequence[float]) -> Score:
    known = [each for each in again if not math.isnan(each)]
    if math.isnan(value):
        return Score(None)
    return Score(value, *np.quantile(known, [0.025, 0.975]).tolist()) if known else Score(value)


def _correlation(one: NDArray[Any], other: NDArray[Any]) -> float:
    """Any two points lie on a line, so it takes three."""
    if len(one) < 3 or not np.ptp(one) or not np.ptp(other):
        return math.nan
    one, other = one - one.mean(), other - other.mean()
    return min(1.0, max(-1.0, float(one @ other / math.sqrt((one @ one) * (other @ other)))))
