"""The linear score of a cell whose mean over a well best separates two kinds of wells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phenolens.stats.shrinkage import shrunk_covariance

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

    def centred(self, features: NDArray[np.intp] | slice) -> Floats:
        """The cells less the well's mean, and 0 where a value is missing."""
        centred = self.cells[:, features] - self.mean[features]
        centred[np.isnan(centred)] = 0
        return centred

    @cached_property
    def sums(self) -> Floats:
        """Of the centred cells and of their squares. Every fold needs these, but few features of the cells."""
        centred = self.centred(slice(None))
        return np.array([centred.sum(axis=0), np.einsum("ij,ij->j", centred, centred)])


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

    def of_features(self, features: NDArray[np.intp]) -> "Discriminant":
        return Discriminant(self.weights[features], self.centre[features])


def fit_discriminant(wells: Sequence[WellSample], others: Sequence[WellSample] = ()) -> Discriminant | None:
    """Fisher's discriminant for wells rather than cells, since Z' is about wells. None if no feature can be used.

    A well's mean varies because it is of a few cells, and because whole wells differ. The first covariance is
    estimated from the cells, and shrunk (Ledoit and Wolf 2004); the second from like wells of one plate. A feature
    that is the same throughout each well describes the well and not its cells, and gets no weight.

    If no two of `wells` are alike and share a plate, the `others` show how wells differ. They may be of any kind.
    """
    means, positive = np.array([well.mean for well in wells]), np.array([well.positive for well in wells])
    average, square = np.sum([well.sums for well in wells], axis=0) / sum(len(well.cells) for well in wells)
    spread = np.sqrt(np.maximum(square - average**2, 0))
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
    within = np.concatenate([well.centred(chosen) for well in wells]) / spread[chosen]
    sampling = shrunk_covariance(within) + 1e-6 * np.eye(len(best))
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
