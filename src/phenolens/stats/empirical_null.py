"""One-sided p-values against noise whose width and tails are learned from the data, since wells are seldom normal."""

import numpy as np
import scipy  # Its modules load on first use, so the workbench starts without them.
from numpy.typing import ArrayLike, NDArray

from phenolens.stats.robust import finite

Floats = NDArray[np.float64]

_FREEDOMS = 1 / np.linspace(0.005, 0.36, 24)  # From as good as normal to, with the caution below, 2.
_PRIOR_TAIL = 0.15  # The mean of 1 / freedom before any data.
_CAUTION = 1.4  # On tail weight and lean: the bulk decides the fit, and tails are longer than it suggests.
_BINS_PER_UNIT = 200
_GRID = 400
_TWENTIETH = 1.6448536269514722  # The normal distribution's 95th percentile.
_BULK = 5.0
_LEAN_ERROR = 1.5  # Over the root of the count, the lean that chance alone gives.


def tail_probabilities(statistics: ArrayLike, noise: ArrayLike, *, freedom: float | None = None) -> Floats:
    """The chance that a new draw of the noise, which is symmetric about 0, exceeds each statistic.

    The noise is Student's t of unknown width and tail weight. The chance is averaged over all that fit `noise`, so a
    small sample gives cautious values. `freedom` is how many independent values it is worth, if fewer than it has.

    >>> normal = np.random.default_rng(0).normal(size=5000)
    >>> tail_probabilities([0, 1.645], normal).round(2).tolist()
    [0.5, 0.05]
    """
    values, sizes = np.asarray(statistics, np.float64), np.sort(np.abs(finite(noise)))
    known = np.isfinite(values)
    if not sizes.any() or not known.any():
        return np.full(values.shape, np.nan)
    weights, freedoms, widths = _posterior(sizes, freedom or len(sizes))
    # The curve is smooth, so any number of statistics is read off a few hundred points of it.
    reach = np.arcsinh(np.abs(values) / widths.min())
    grid = np.linspace(0, reach[known].max(), _GRID)
    beyond = scipy.special.stdtr(freedoms / _CAUTION, -np.sinh(grid)[:, None] * widths.min() / widths) @ weights
    tail = np.exp(np.interp(reach, grid, np.log(np.maximum(beyond, 1e-300))))
    return np.where(known, np.where(values < 0, 1 - tail, tail), np.nan)


def mirrored_probabilities(statistics: ArrayLike, among: ArrayLike) -> Floats:
    """`tail_probabilities` where the noise is the side below 0 of `among`, in which no hit lies.

    `among` is in rough standard deviations. If its bulk leans upwards, as counts and intensities do, both sides are
    first straightened as for a log-normal.
    """
    values, others = np.asarray(statistics, np.float64), finite(among)
    bulk = others[np.abs(others) < _BULK * np.quantile(np.abs(others), 0.68)] if others.size else others
    if len(bulk) < 10:
        return np.full(values.shape, np.nan)
    low, centre, high = np.quantile(bulk, [0.05, 0.5, 0.95])
    if not low < centre < high:
        return np.full(values.shape, np.nan)
    width = (high - low) / (2 * _TWENTIETH)
    doubt = _LEAN_ERROR / np.sqrt(len(bulk))
    lean = max(_CAUTION * (np.log((high - centre) / (centre - low)) / _TWENTIETH - doubt), 1e-9)
    below, above = (centre - others[others < centre]) / width, (values - centre) / width
    straight = np.where(above > 0, np.log1p(lean * np.abs(above)) / lean, above)
    return tail_probabilities(straight, below * (1 + lean * np.minimum(below, _BULK) / 2))


def _posterior(sizes: Floats, freedom: float) -> tuple[Floats, Floats, Floats]:
    """The weight, degrees of freedom and width of each likely t distribution, given sorted absolute values."""
    typical = np.quantile(sizes, 0.68) or sizes[-1]
    bins = np.unique(np.round(np.arcsinh(sizes / typical) * _BINS_PER_UNIT), return_counts=True)
    squares, counts = (np.sinh(bins[0] / _BINS_PER_UNIT) * typical) ** 2, bins[1] * freedom / len(sizes)
    span = 0.45 + 5 / freedom**0.5
    widths = typical * np.exp(np.linspace(-span, span, 121) - 0.15)
    logs = np.empty((len(_FREEDOMS), len(widths)))
    for row, nu in zip(logs, _FREEDOMS, strict=True):
        constant = scipy.special.gammaln((nu + 1) / 2) - scipy.special.gammaln(nu / 2) - np.log(nu) / 2 - np.log(widths)
        fit = np.log1p(squares / (nu * widths[:, None] ** 2)) @ counts
        row[:] = freedom * constant - (nu + 1) / 2 * fit - 1 / (nu * _PRIOR_TAIL)
    weights = np.exp(logs - logs.max())
    which, width = np.nonzero(weights > 1e-7)
    return weights[which, width] / weights[which, width].sum(), _FREEDOMS[which], widths[width]
