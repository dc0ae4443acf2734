"""Proposing the threshold between a marker's negative and positive cells."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.stats.robust import finite

Floats = NDArray[np.float64]
Basis = Literal["valley", "tail", "sparse", "broad", "none"]

FEWEST = 20
SPARSE = 0.2  # With this share of cells at exactly the lowest value, negatives have no peak to measure.
LEAST_NEGATIVE = 0.1  # A smaller share of dim cells is more likely lost tissue than the negatives.
DEEPEST_VALLEY = 0.7  # Of the lower of the two peaks.
SPREADS = 3.0
BROAD = 5.0  # Negatives alone rarely differ so many times between their lowest and highest tenth.
SPECKS = 0.001  # This share of the brightest cells may be debris, which must not pull a cut up.
_BINS = 400
_HALF_WIDTH_TO_SD = 0.8493


class Proposal(NamedTuple):
    threshold: float
    basis: Basis
    """`valley`: between two peaks. `tail`: the values above the only peak were split in two, at least three
    standard deviations from it. `sparse`: most negatives are zero, and the other values were split in two.
    `broad`: the only peak is too wide to be all negative, and was split in two. `none`: no cells stand out."""


def propose_gate(values: ArrayLike) -> Proposal | None:
    """A starting point for a person, in the values' own units, whatever these are. None if all are missing.

    >>> rng = np.random.default_rng(0)
    >>> gate = propose_gate(np.r_[rng.normal(100, 10, 900), rng.normal(400, 50, 100)])
    >>> gate.basis, 130 < gate.threshold < 270
    ('valley', True)
    """
    known = np.sort(finite(values))
    if not known.size:
        return None
    raised = known[known > known[0]]
    if len(known) < FEWEST or not raised.size:
        return Proposal(float(known[-1]), "none")
    if len(raised) <= (1 - SPARSE) * len(known):
        return Proposal(_split_roots(raised, known[0]), "sparse")
    # Nearly a logarithm, which makes most negatives symmetric, but linear across any noise around zero.
    below_zero = -known[known < 0]
    cofactor = max(np.median(np.abs(raised)) / 5, 4 * np.median(below_zero) if below_zero.size else 0)
    cut, basis, peak = _split(np.arcsinh(raised / cofactor))
    threshold, peak = (cofactor * np.sinh([cut, peak])).tolist()
    dim, bright = np.quantile(raised, [0.1, 0.9])
    if basis == "none" and bright > BROAD * dim > 0:
        return Proposal(_split_roots(raised, known[0]), "broad")
    if basis == "tail":
        # Negatives that touch a positive cell get some of its signal, and form a shoulder far above their peak.
        brighter = raised[raised > peak]
        threshold = max(threshold, _split_roots(brighter.clip(max=np.quantile(brighter, 1 - SPECKS)), peak))
    return Proposal(threshold, basis)


def _split(ordered: Floats) -> tuple[float, Basis, float]:
    """The threshold, its basis, and the place of the highest peak."""
    places, counts, noise = _smoothed_counts(ordered)
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    shares = np.searchsorted(ordered, places) / len(ordered)
    significant = np.sqrt(rims) - np.sqrt(counts) > 3 * noise
    valleys = significant & (counts < DEEPEST_VALLEY * rims) & (shares >= LEAST_NEGATIVE)
    peak = float(places[np.argmax(counts)])
    if valleys.any():
        # Of several valleys, the one that parts the most cells; in it, the middle of the floor.
        labels = np.cumsum(np.diff(valleys, prepend=False)) * valleys
        best = labels == labels[np.argmax((rims - counts) * valleys)]
        floor = best & (np.sqrt(counts) <= np.sqrt(counts[best].min()) + 2 * noise)
        return float(np.median(places[floor])), "valley", peak
    # Positives widen the peak's upper side, and lost cells its lower one, so the narrower side is measured.
    halves = np.abs(places[counts <= counts.max() / 2] - peak)
    threshold = peak + SPREADS * _HALF_WIDTH_TO_SD * halves.min(initial=np.ptp(places))
    return float(threshold), "tail" if np.mean(ordered > threshold) > 0.01 else "none", peak


def _smoothed_counts(ordered: Floats) -> tuple[Floats, Floats, float]:
    """Places, the smoothed count at each, and the standard error of a count's square root."""
    low, lower, upper, high = np.quantile(ordered, [0.0002, 0.25, 0.75, 0.9998])
    spread = min(ordered.std(), (upper - lower) / 1.349) or ordered.std() or 1.0
    # Silverman's rule, but never so narrow as to resolve the steps between whole numbers.
    steps = np.diff(ordered[len(ordered) // 20 : len(ordered) // 2])
    step = np.median(steps[steps > 0]) if steps.any() else 0.0
    bandwidth = max(0.9 * spread * len(ordered) ** -0.2, step)
    counts, edges = np.histogram(ordered, _BINS, (low - 3 * bandwidth, high + 3 * bandwidth))
    places = (edges[1:] + edges[:-1]) / 2
    weights = np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2)
    return places, weights @ counts, 0.5 * float(np.sqrt((weights[_BINS // 2] ** 2).sum() / weights[_BINS // 2].sum()))


def _split_roots(ordered: Floats, floor: float) -> float:
    """Otsu's cut, with the most variance between its two sides, of the roots of the heights above `floor`."""
    if ordered[0] == ordered[-1]:
        return float(floor + ordered[0]) / 2
    roots, lower = np.sqrt(ordered - floor), np.arange(1, len(ordered))
    cut = int(np.argmax(np.cumsum(roots - roots.mean())[:-1] ** 2 / (lower * lower[::-1])))
    return float(ordered[cut : cut + 2].mean())
