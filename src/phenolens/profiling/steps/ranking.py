"""Keeping the features that rank highest: by their part in the leading components, or in a random forest."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from phenolens.errors import InputError
from phenolens.profiling.steps.correlations import unit_columns
from phenolens.profiling.steps.covariance import principal_axes
from phenolens.profiling.steps.selecting import Selection
from phenolens.profiling.steps.step import Context, Count, Discriminating, State
from phenolens.profiling.table import Floats, Profiles


class Ranking(Selection):
    keep: Count = 50

    @abstractmethod
    def merits(self, values: Floats, data: Profiles, context: Context) -> Floats:
        """One for each feature. In `values` they are centred and equally spread, with each gap at the mean."""

    def fit(self, data: Profiles, context: Context) -> State:
        context.reference_values(self, data, "all", least=3)
        merits = self.merits(np.nan_to_num(unit_columns(data.values)).T, data, context)
        ranks = np.argsort(np.argsort(-merits, kind="stable"))
        return {"reasons": np.where(ranks < self.keep, "", f"is not among the best {self.keep}")}


class SelectLoadings(Ranking):
    """Keep the features that have most of their variance in the first principal `components`."""

    name: ClassVar[str] = "select_loadings"
    components: Count = 2

    def merits(self, values: Floats, data: Profiles, context: Context) -> Floats:
        lengths, directions = (each[: self.components] for each in principal_axes(values))
        return np.asarray(lengths**2 @ directions**2)


class SelectForest(Ranking, Discriminating):
    """Keep the features that a random forest relies on most to tell the treatments and the controls apart."""

    name: ClassVar[str] = "select_forest"

    def merits(self, values: Floats, data: Profiles, context: Context) -> Floats:
        from sklearn.ensemble import RandomForestClassifier

        codes = context.classes(data)
        rows = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)
        if len(np.unique(codes[rows])) < 2:
            raise InputError(f"{self.name} needs two classes or more, with replicates. Use select, which needs none.")
        forest = RandomForestClassifier(class_weight="balanced", random_state=context.seed)
        return np.asarray(forest.fit(values[rows], codes[rows]).feature_importances_)
