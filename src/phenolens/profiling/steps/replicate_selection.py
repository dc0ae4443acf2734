"""Choosing features by how well replicates agree on them. These steps learn from the treatments."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from phenolens.errors import InputError
from phenolens.profiling.steps.correlations import unit_columns
from phenolens.profiling.steps.selecting import Selection
from phenolens.profiling.steps.step import Context, Count, State, Supervised
from phenolens.profiling.table import Floats, Indices, Profiles

Correlation = Annotated[float, Field(ge=-1, le=1)]


class ReplicateSelection(Selection, Supervised):
    def replicates(self, data: Profiles, context: Context) -> tuple[Floats, Indices]:
        """The treated wells that have a replicate, as unit columns of (features, wells); and each treatment's count."""
        codes = context.treatments(data)
        sizes = np.bincount(codes[codes >= 0])
        if (sizes > 1).sum() < 3:
            raise InputError(
                f"{self.name} needs three treatments or more with replicates. Use select, which needs none."
            )
        rows = np.flatnonzero((codes >= 0) & (sizes[codes] > 1))
        return np.nan_to_num(unit_columns(data.values[rows[np.argsort(codes[rows], kind="stable")]])), sizes[sizes > 1]


def replicate_correlations(centred: Floats, sizes: Indices) -> Floats:
    """Of each row, over all pairs of replicates, with each well counting equally. -1 for a row that is constant.

    >>> replicate_correlations(np.array([[-1.0, -1, 1, 1], [-1, 1, -1, 1]]), np.array([2, 2])).tolist()
    [1.0, -1.0]
    """
    starts = np.cumsum(sizes) - sizes
    sums, squares = (np.add.reduceat(values, starts, axis=1) for values in (centred, centred**2))
    total = squares.sum(axis=1)
    return np.where(total > 1e-10, ((sums**2 - squares) / (sizes - 1)).sum(axis=1) / total.clip(1e-10), -1)


class SelectReplicating(ReplicateSelection):
    """Keep the features on which replicates correlate at `min_correlation` or more, and at most the best `keep`."""

    name: ClassVar[str] = "select_replicating"
    min_correlation: Correlation = 0.3
    keep: Count | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        found = replicate_correlations(*self.replicates(data, context))
        ranks = np.argsort(np.argsort(-found, kind="stable"))
        reasons = np.where(ranks < (self.keep or len(found)), "", f"is not among the {self.keep} that replicate best")
        weak = f"has a replicate correlation below {self.min_correlation:g}"
        return {"reasons": np.where(found < self.min_correlation, weak, reasons)}


class SelectResidual(ReplicateSelection):
    """Add the feature whose residual, given those chosen so far, replicates best (Fischer et al. 2015).

    It stops at `keep`, or once no residual has a replicate correlation of `min_correlation`.
    """

    name: ClassVar[str] = "select_residual"
    keep: Count = 100
    min_correlation: Annotated[float, Field(ge=0, le=1)] = 0.2

    def fit(self, data: Profiles, context: Context) -> State:
        residuals, sizes = self.replicates(data, context)
        chosen = np.zeros(len(residuals), bool)
        while chosen.sum() < self.keep:
            found = replicate_correlations(residuals, sizes)
            if found.max() < self.min_correlation:
                break
            chosen[best := found.argmax()] = True
            direction = residuals[best] / np.linalg.norm(residuals[best])
            residuals -= np.outer(residuals @ direction, direction)
        return {"reasons": np.where(chosen, "", "adds little that replicates to the chosen features")}


class SelectMrmr(ReplicateSelection):
    """Minimum redundancy, maximum relevance (Peng et al. 2005), with the mutual information of normal values.

    Each round adds the feature with the most information between replicates, less its mean with those chosen so far.
    """

    name: ClassVar[str] = "select_mrmr"
    keep: Count = 50

    def fit(self, data: Profiles, context: Context) -> State:
        units, sizes = self.replicates(data, context)
        relevance = _information(replicate_correlations(units, sizes).clip(0))
        redundancy, chosen = np.zeros(len(units)), np.zeros(len(units), bool)
        for count in range(min(self.keep, int((relevance > 0).sum()))):
            best = np.where(chosen | (relevance == 0), -np.inf, relevance - redundancy / max(count, 1)).argmax()
            chosen[best] = True
            redundancy += _information(units @ units[best])
        return {"reasons": np.where(chosen, "", "is less relevant or more redundant than the chosen features")}


def _information(correlations: Floats) -> Floats:
    return np.asarray(-0.5 * np.log1p(-np.minimum(correlations**2, 1 - 1e-9)))
