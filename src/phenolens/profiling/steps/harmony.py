"""Harmony (Korsunsky et al. 2019), through harmonypy."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from phenolens.columns import PLATE
from phenolens.errors import InputError
from phenolens.profiling.steps.step import Context, Count, State, Step
from phenolens.profiling.table import Floats, Indices, Profiles


class Harmony(Step):
    """Cluster the rows softly, and move the batches together within each cluster. Best after `pca`.

    Other rows than those of the fit are moved onto those, which stay where they are.
    """

    name: ClassVar[str] = "harmony"
    theta: NonNegativeFloat = 2
    """How hard each cluster is pushed to hold all batches."""
    clusters: Count | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        batches = self._batches(data, context)
        if not batches.any():
            raise InputError(f"{self.name} needs two batches or more. Name their column as the batch, or leave it out.")
        return {"before": data.values, "after": self._harmonised(data.values, batches, context)[0]}

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        reference = state["after"]
        if np.array_equal(data.values, state["before"]):
            return data.with_values(reference)
        batches = np.concatenate([np.zeros(len(reference), np.intp), self._batches(data, context) + 1])
        moved, shares = self._harmonised(np.vstack([reference, data.values]), batches, context)
        old, new = np.split(shares, [len(reference)])
        drift = old.T @ (moved[: len(reference)] - reference) / old.sum(axis=0).clip(1e-6)[:, None]
        return data.with_values(moved[len(reference) :] - new @ drift)

    def _batches(self, data: Profiles, context: Context) -> Indices:
        if np.isnan(data.values).any():
            raise InputError(f"{self.name} cannot take missing values. Put pca or impute before it.")
        return data.groups([context.batch or PLATE])[1]

    def _harmonised(self, values: Floats, batches: Indices, context: Context) -> tuple[Floats, Floats]:
        """The corrected rows, and each one's share in each cluster."""
        from harmonypy import run_harmony

        clusters = min(self.clusters or min(100, max(2, round(len(values) / 30))), len(values))
        options = {"theta": self.theta, "nclust": clusters, "random_state": context.seed, "ncores": 1, "verbose": False}
        found = run_harmony(np.ascontiguousarray(values), {"batch": batches}, "batch", **options)
        return np.asarray(found.Z_corr, np.float64), np.asarray(found.R, np.float64)
