"""The four-parameter logistic curve, and whether the data has one at all."""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # Its modules load on first use, so the workbench starts without them.
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_SLOPES = np.geomspace(0.3, 10, 60)
_BEYOND = math.log(100)  # How far outside the tested doses an EC50 is looked for.
_SIGNIFICANCE = 0.01
_EXPLAINED = 0.8  # The least share of the differences between doses that a curve must account for.


@dataclass(frozen=True)
class Curve:
    """`start` is the response with no dose and `end` with an endless one; `slope` is always positive."""

    start: float
    end: float
    ec50: float
    slope: float
    ec50_low: float
    ec50_high: float
    """The 95% profile-likelihood interval."""
    r_squared: float
    residual_sd: float


def logistic(doses: ArrayLike, start: float, end: float, ec50: float, slope: float) -> Floats:
    """The response at each dose.

    >>> logistic([0, 2, 6], 10, 110, 2, 2).round(6).tolist()
    [10.0, 60.0, 100.0]
    """
    return np.asarray(start + (end - start) * scipy.special.expit(slope * (_logarithm(doses) - math.log(ec50))))


def fit_curve(doses: ArrayLike, responses: ArrayLike, *, least_change: float = 0) -> Curve | str:
    """The least-squares curve through a response for each well, or the reason why there is none.

    The EC50 is in the doses' unit. A dose may be 0. A curve must rise or fall by `least_change` over the doses.

    >>> doses = [0.01, 0.1, 0.3, 1, 3, 10, 100]
    >>> round(fit_curve(doses, logistic(doses, 0, 100, 2, 1.5)).ec50, 3)
    2.0
    >>> fit_curve(doses, [1, -1, 0, 2, -2, 1, 0])
    'no steady effect of the dose'
    """
    dose, response = np.asarray(doses, np.float64), np.asarray(responses, np.float64)
    known = np.isfinite(dose) & np.isfinite(response) & (dose >= 0)
    x, y = _logarithm(dose[known]), response[known]
    levels, level_of = np.unique(x, return_inverse=True)
    if len(levels) < 4 or len(x) < 5:
        return "fewer than 4 doses or 5 wells"
    if not np.ptp(y):
        return "no steady effect of the dose"
    mean, unit = y.mean(), y.std()
    y, freedom = (y - mean) / unit, len(y) - 4
    lowest, highest = levels[np.isfinite(levels)][[0, -1]]
    middles = np.linspace(lowest - _BEYOND, highest + _BEYOND, 61)
    scan = np.array([_squares(x, y, middle, _SLOPES) for middle in middles])
    row, column = np.unravel_index(scan.argmin(), scan.shape)
    bounds = [middles[0], _SLOPES[0]], [middles[-1], _SLOPES[-1]]
    best = scipy.optimize.least_squares(lambda at: _line(x, y, *at)[2], [middles[row], _SLOPES[column]], bounds=bounds)
    middle, slope = best.x
    start, rise, residuals = _line(x, y, middle, slope)
    left, total = max(float(residuals @ residuals), 1e-12), len(y)

    chance = scipy.special.fdtrc(3, freedom, max(total - left, 0) / 3 / (left / freedom))
    if chance > _SIGNIFICANCE or np.ptp(y - residuals) * unit < least_change:
        return "no steady effect of the dose"
    if total - left < _EXPLAINED * (np.bincount(level_of, y) ** 2 / np.bincount(level_of)).sum():
        return "not a sigmoid"

    def excess(at: float) -> float:
        allowed = left * (1 + scipy.special.fdtri(1, freedom, 0.95) / freedom)
        return float(_squares(x, y, at, np.append(_SLOPES, slope)).min() - allowed)

    if not lowest <= middle <= highest or min(excess(middles[0]), excess(middles[-1])) <= 0:
        return "no plateau within the doses"
    low, high = (math.exp(scipy.optimize.brentq(excess, middle, end)) for end in middles[[0, -1]])
    ends = float(mean + unit * start), float(mean + unit * (start + rise))
    return Curve(*ends, math.exp(middle), float(slope), low, high, 1 - left / total, unit * math.sqrt(left / freedom))


def _logarithm(doses: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(doses, np.float64))


def _line(x: Floats, y: Floats, middle: float, slope: float) -> tuple[float, float, Floats]:
    """With the middle and the slope given, the start and the rise are a straight line's. `y` has a mean of 0."""
    share = scipy.special.expit(slope * (x - middle))
    centred = share - share.mean()
    rise = centred @ y / max(centred @ centred, 1e-200)
    return -rise * share.mean(), rise, y - rise * centred


def _squares(x: Floats, y: Floats, middle: float, slopes: Floats) -> Floats:
    """The sum of `_line`'s squared residuals, for many slopes at once."""
    shares = scipy.special.expit(slopes[:, None] * (x - middle))
    shares -= shares.mean(axis=1, keepdims=True)
    return np.asarray(y @ y - (shares @ y) ** 2 / np.maximum((shares**2).sum(axis=1), 1e-20))
