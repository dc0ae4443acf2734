"""One profile for each treatment, from those of its replicates."""

from typing import ClassVar, Literal

import numpy as np
import polars as pl

from phenolens.columns import TIME
from phenolens.errors import InputError
from phenolens.profiling.steps.aggregating import describe
from phenolens.profiling.steps.correlations import Correlation, correlations
from phenolens.profiling.steps.grouped import grouped
from phenolens.profiling.steps.step import Context, Names, Share, State, Step
from phenolens.profiling.table import CELL_COUNT, Floats, Profiles, group_rows

REPLICATES = "Metadata_Replicate_Count"
_WEIGHT_DECIMALS = 4  # As the Connectivity Map and pycytominer round them.


class Consensus(Step):
    """The median or mean of the replicates, or MODZ: their mean weighted by agreement (Subramanian et al. 2017).

    Rows are grouped by `by`, or else by treatment and time. A single replicate is its own consensus.
    """

    name: ClassVar[str] = "consensus"
    method: Literal["median", "mean", "modz"] = "median"
    by: Names | None = None
    correlation: Correlation = "spearman"
    min_weight: Share = 0.01

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        if not self.by and not context.treatment_columns:
            raise InputError("consensus needs to know which wells are replicates. Give the treatment's columns.")
        keys, codes = data.groups(self.by or [*context.treatment_columns, *{TIME} & set(data.metadata.columns)])
        if self.method == "modz":
            values = np.array([self._modz(data.values[rows]) for rows in group_rows(codes)])
        else:
            replicates = grouped(data.values, codes)
            values = (replicates.median() if self.method == "median" else replicates.mean()).T
        metadata = describe(data.metadata, keys, codes).drop({CELL_COUNT} - set(data.metadata.columns))
        return Profiles(metadata.with_columns(pl.Series(REPLICATES, np.bincount(codes))), values, data.features)

    def _modz(self, replicates: Floats) -> Floats:
        """A missing value's weight goes to the other replicates."""
        if len(replicates) == 1:
            return np.asarray(replicates[0])
        agreement = correlations(replicates.T, self.correlation).clip(0)
        np.fill_diagonal(agreement, np.nan)
        weights = np.fmax(grouped(agreement).mean()[:, 0], self.min_weight)
        weights = weights if weights.any() else np.ones(len(weights))
        weights = (weights / weights.sum()).round(_WEIGHT_DECIMALS)
        present = weights @ ~np.isnan(replicates)
        return np.asarray(weights @ np.nan_to_num(replicates) * weights.sum() / np.where(present > 0, present, np.nan))
