"""Statistics of many features in many groups of rows at once. Missing and infinite values are passed over."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.table import Floats, Indices

MAD_TO_SD = 1.4826  # To the digits that pycytominer uses.
_MANY_ROWS, _LONG_RUN = 10_000, 100


class Grouping:
    """Rows put in the order of their groups, which are numbered from 0 without a gap."""

    def __init__(self, codes: Indices) -> None:
        self.sizes = np.bincount(codes)
        self.order = np.argsort(codes.astype(np.min_scalar_type(len(self.sizes))), kind="stable")  # A radix sort.
        self.bounds = np.concatenate([[0], np.cumsum(self.sizes)])
        self.large = len(codes) >= max(_MANY_ROWS, _LONG_RUN * len(self.sizes))
        """Whether a kernel for medians repays loading it. Short runs are sorted as fast."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(codes))
        self._places = places if (np.diff(codes) < 0).any() else slice(None)  # Most tables come well by well.

    def gather(self, columns: Iterable[NDArray[Any]], count: int) -> "Grouped":
        """Copy `count` columns into that order. Reading each from end to end is much faster than picking."""
        block = np.empty((count, len(self.order)))
        for column, own in zip(columns, block, strict=True):
            own[self._places] = column.astype(np.float64, copy=False)
        return Grouped(block, self)


class Grouped:
    """Each statistic is an array of (features, groups).

    >>> grouped(np.array([[1], [9], [2], [np.nan], [4]]), np.array([0, 1, 0, 1, 0])).median()
    array([[2., 9.]])
    """

    def __init__(self, block: Floats, grouping: Grouping) -> None:
        self._block, self.grouping = block, grouping
        self.starts = grouping.bounds[:-1]

    @cached_property
    def ordered(self) -> Floats:
        """(features, rows), rising within each group, with missing values last."""
        block, bounds = self._block, self.grouping.bounds
        for start, stop in pairwise(bounds.tolist()):
            block[:, start:stop].sort()
        if np.isinf(self._at(0)).any() or np.isinf(self._at(self._counts() - 1)).any():
            block[np.isinf(block)] = np.nan
            return Grouped(block, self.grouping).ordered
        return block

    @cached_property
    def counts(self) -> Indices:
        _ = self.ordered
        return self._counts()

    def quantile(self, share: float) -> Floats:
        """Linear between the two nearest values."""
        place = (self.counts - 1) * share
        low, high = self._at(np.floor(place).astype(np.intp)), self._at(np.ceil(place).astype(np.intp))
        return np.asarray(low + (high - low) * (place % 1))

    def median(self) -> Floats:
        if not self.grouping.large:
            return self.quantile(0.5)
        from phenolens.profiling.steps.medians import run_medians

        return run_medians(self._block, self.grouping.bounds)

    def bootstrap_median(self) -> Floats:
        """The mean of the median over all resamples, with no need to draw any (Harrell and Davis 1982).

        It is steadier than the median where cells are few or their values are whole numbers.
        """
        from scipy.special import betainc

        counts = np.repeat(self.counts, self.grouping.sizes, axis=1).clip(min=1)
        ranks, half = np.arange(counts.shape[1]) - np.repeat(self.starts, self.grouping.sizes), (counts + 1) / 2
        low, high = (betainc(half, half, np.minimum((ranks + step) / counts, 1)) for step in (0, 1))
        sums = np.add.reduceat(np.nan_to_num(self.ordered) * (high - low), self.starts, axis=1)
        return np.where(self.counts > 0, sums, np.nan)

    def mad(self) -> Floats:
        """Scaled to be the standard deviation of normal values."""
        return MAD_TO_SD * Grouped(np.abs(self._deviations(self.median())), self.grouping).median()

    def iqr(self) -> Floats:
        return self.quantile(0.75) - self.quantile(0.25)

    def mean(self) -> Floats:
        return self._average(self._block, 0)

    def sd(self, ddof: int = 1) -> Floats:
        return np.sqrt(self._average(self._deviations(self.mean()) ** 2, ddof))

    def _deviations(self, centres: Floats) -> Floats:
        return self._block - np.repeat(centres, self.grouping.sizes, axis=1)

    def _average(self, block: Floats, ddof: int) -> Floats:
        with np.errstate(invalid="ignore"):
            sums, counts = np.add.reduceat(block, self.starts, axis=1), self.grouping.sizes
        if not np.isfinite(sums).all():
            known = np.isfinite(block)
            sums = np.add.reduceat(np.where(known, block, 0), self.starts, axis=1)
            counts = np.add.reduceat(known, self.starts, axis=1, dtype=np.intp)
        return np.asarray(sums / np.where(counts > ddof, counts - ddof, np.nan))

    def _at(self, places: Indices | int) -> Floats:
        return np.take_along_axis(self._block, np.atleast_2d(self.starts + np.maximum(places, 0)), axis=1)

    def _counts(self) -> Indices:
        """Of sorted groups. Only the features in which one ends in a missing value are looked through."""
        counts = np.tile(self.grouping.sizes, (len(self._block), 1))
        patchy = np.isnan(self._at(counts - 1)).any(axis=1)
        counts[patchy] = np.add.reduceat(~np.isnan(self._block[patchy]), self.starts, axis=1, dtype=np.intp)
        return counts


def grouped(values: Floats, codes: Indices | None = None) -> Grouped:
    """Of a matrix of (rows, features). Without `codes`, all rows are one group."""
    grouping = Grouping(np.zeros(len(values), np.intp) if codes is None else codes)
    return Grouped(values.T.copy() if codes is None else values.T.take(grouping.order, axis=1, mode="clip"), grouping)


def varies(spread: Floats, centre: Floats) -> NDArray[np.bool_]:
    """Whether a spread is more than the rounding error of values near `centre`."""
    return np.asarray(spread > 1e-12 * np.abs(centre))
