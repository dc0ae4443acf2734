"""Weights for the features: by how well they keep groups together, by how many others say the same, or by size."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from phenolens.errors import InputError
from phenolens.profiling.steps.correlations import pearson
from phenolens.profiling.steps.step import Context, Share, State, Step, Supervised
from phenolens.profiling.table import Profiles, group_rows


class Weighting(Step):
    """A step whose `fit` gives `weights`, one for each feature."""

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        return data.with_values(data.values * state["weights"])


class Balance(Weighting):
    """Scale each group of correlated features so that together they count as one. Normalise first.

    In a group, every pair correlates by `min_correlation` or more, either way. Their squared weights add up to 1.
    """

    name: ClassVar[str] = "balance"
    min_correlation: Share = 0.9

    def fit(self, data: Profiles, context: Context) -> State:
        from scipy.cluster.hierarchy import complete, fcluster

        if len(data.features) == 1:
            return {"weights": np.ones(1)}
        pairs = np.nan_to_num(pearson(data.values)[np.triu_indices(len(data.features), 1)])
        groups = fcluster(complete((1 - np.abs(pairs)).clip(min=0)), 1 - self.min_correlation, "distance")
        return {"weights": 1 / np.sqrt(np.bincount(groups)[groups])}


class Cap(Weighting):
    """Scale down any feature that would count for more than `max_weight` average ones. Normalise first.

    A feature counts by its mean square, and the average is taken after the capping. One that is saturated in the
    controls has almost no spread to be divided by, and would otherwise decide every similarity.
    """

    name: ClassVar[str] = "cap"
    max_weight: Annotated[float, Field(gt=1)] = 30

    def fit(self, data: Profiles, context: Context) -> State:
        known = np.maximum((~np.isnan(data.values)).sum(axis=0), 1)
        squares = np.nansum(data.values**2, axis=0) / known
        rest = np.sort(squares[squares > 0]).tolist()
        room = float(len(rest))  # In average features, of which each capped one takes up `max_weight`.
        while room > self.max_weight and rest[-1] > self.max_weight * sum(rest) / room:
            rest.pop()
            room -= self.max_weight
        limit = self.max_weight * sum(rest) / room if rest else 1
        return {"weights": np.sqrt(limit / np.maximum(squares, limit))}

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        for name, weight in zip(data.features, state["weights"].tolist(), strict=True):
            if weight < 1:
                context.ledger.note(self.name, name, f"was multiplied by {weight:.2g}, so as not to swamp the rest")
        return super().apply(data, state, context)


class Weigh(Weighting, Supervised):
    """Scale the features so that replicates, or the rows of each class in the column `labels`, are alike by any metric.

    A feature's weight is the share of its variance that lies between the groups (the intraclass correlation, at least
    0), over its spread within them. Rows with a gap or with no group, or alone in theirs, teach nothing.
    """

    name: ClassVar[str] = "weigh"
    labels: str | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        codes = Context(context.controls, [self.labels] if self.labels else context.treatment).treatments(data)
        codes[np.isnan(data.values).any(axis=1)] = -1
        parts = [data.values[rows] for rows in group_rows(codes + 1)[1:] if len(rows) > 1]
        if len(parts) < 2:
            raise InputError(f"{self.name} needs two groups with two complete profiles each. Impute, or leave it out.")
        sizes, means = np.array([len(part) for part in parts]), np.array([part.mean(axis=0) for part in parts])
        inside = sum(part.var(axis=0) * len(part) for part in parts) / (sizes - 1).sum()
        between = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / (len(parts) - 1)
        usual_size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(parts) - 1)
        signal = np.maximum(between - inside, 0) / usual_size
        total = np.where(signal > 0, signal + inside, 1)
        # A feature that is constant within groups would otherwise be the only one to count.
        return {"weights": signal / total / np.sqrt(np.maximum(inside, 0.01 * total))}
