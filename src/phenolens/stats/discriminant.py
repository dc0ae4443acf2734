"""The linear score of a cell whose mean over a well best separates two kinds of wells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Floats = NDArray[np.float64]

_FEATURES = 30  # A few wells cannot show how hundreds of features drift, so only those that part cells best are used.


@dataclass(frozen=True)
class WellSample:
    """A well: the mean of its features, how many cells that is of, and some of those cells."""

    positive: bool
    plate: str
    mean: Floats
    count: int
    cells: Matrix


@dataclass(frozen=True)
class Discriminant:
    """Scores the negative wells that it learned from 0 on average, and the positive ones 1. It has no bounds."""

    weights: Floats
    centre: Floats
    """The negative wells' mean, which also stands in for a missing value."""

    def score(self, cells: Matrix) -> Floats:
        centred = cells - self.centre.astype(np.float32)
        centred[np.isnan(centred)] = 0
        return np.asarray(centred @ self.weights.astype(np.float32), np.float64)


def fit_discriminant(wells: Sequence[WellSample], others: Sequence[WellSample] = ()) -> Discriminant | None:
    """Fisher's discriminant for wells rather than cells, since Z' is about wells. None if no feature can be used.

    A well's mean varies because it is of a few cells, and because whole wells differ. The first covariance is
    estimated from the cells, and shrunk (Ledoit and Wolf 2004); the second from like wells of one plate. A feature
    that is the same throughout each well describes the well and not its cells, and gets no weight.

    If no two of `wells` are alike and share a plate, the `others` show how wells differ. They may be of any kind.
    """
    from sklearn.covariance import ledoit_wolf

    means, positive = np.array([well.mean for well in wells]), np.array([well.positive for well in wells])
    within = np.nan_to_num(np.concatenate([well.cells - well.mean for well in wells]))
    spread = within.std(axis=0)
    usable = np.isfinite(means).all(axis=0) & (spread > 1e-5 * np.abs(means).max(axis=0))
    if not usable.any() or positive.all() or not positive.any():
        return None
    scaled = means[:, usable] / spread[usable]
    plates = np.unique([well.plate for well in wells], return_inverse=True)[1]
    groups = np.unique(2 * plates + positive, return_inverse=True)[1]
    between = _about_groups(scaled, groups)
    between /= np.sqrt(max(len(wells) - groups.max() - 1, 1))
    # Within plates, so that a plate with more of one kind of control does not lend it its own offset.
    contrast = _about_groups(positive[:, None].astype(np.float64), plates)[:, 0]
    contrast = contrast if contrast.any() else positive - positive.mean()
    difference = contrast @ scaled / (contrast @ contrast)
    if groups.max() + 1 == len(wells) and others:
        between = _sideways(others, usable, spread, difference)
    separation = np.abs(difference) / np.sqrt(1 + (between**2).sum(axis=0))
    best = np.argsort(-separation, kind="stable")[: max(_FEATURES, len(wells) // 2)]
    chosen, difference, between = np.flatnonzero(usable)[best], difference[best], between[:, best]
    sampling = ledoit_wolf(within[:, chosen] / spread[chosen], assume_centered=True)[0] + 1e-6 * np.eye(len(best))
    noise = sampling * np.mean([1 / well.count for well in wells]) + between.T @ between
    direction = np.linalg.solve(noise, difference)
    if not (window := direction @ difference):
        return None
    weights = np.zeros(means.shape[1])
    weights[chosen] = direction / window / spread[chosen]
    return Discriminant(weights, np.nan_to_num(means[~positive].mean(axis=0)))


def _sideways(wells: Sequence[WellSample], usable: NDArray[np.bool_], spread: Floats, difference: Floats) -> Floats:
    """How wells differ within their plates, less each one's move along `difference`. The squares add up to a variance.

    The move is the median over the features that differ most, so that a few which drift do not set it.
    """
    plates = np.unique([well.plate for well in wells], return_inverse=True)[1]
    means = np.array([well.mean for well in wells])[:, usable] / spread[usable]
    centred = np.nan_to_num(_about_groups(means, plates))
    sizes = np.abs(difference)
    leading = np.argsort(-sizes, kind="stable")[: min(_FEATURES, np.count_nonzero(sizes > sizes.max() / 10))]
    if len(leading):
        centred -= np.median(centred[:, leading] / difference[leading], axis=1, keepdims=True) * difference
    return np.asarray(centred / np.sqrt(max(len(wells) - plates.max() - 1, 1)))


def _about_groups(values: Floats, groups: NDArray[np.intp]) -> Floats:
    members = np.eye(groups.max() + 1)[groups]
    return np.asarray(values - (members.T @ values / members.sum(axis=0)[:, None])[groups])
