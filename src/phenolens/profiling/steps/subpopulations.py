"""Profiles that say what fraction of a well's cells lies in each subpopulation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from phenolens.formats.tables.reading import as_text
from phenolens.profiling.parts import Part
from phenolens.profiling.sources import CellSource
from phenolens.profiling.steps.aggregating import Aggregate, Summary
from phenolens.profiling.steps.step import Context, Reference, State
from phenolens.profiling.table import Profiles
from phenolens.tasks.runner import Runner


class Subpopulations(Summary):
    """Fractions of `k` clusters, by k-means or a Gaussian mixture; or of the classes in the column `labels`.

    Cells with no class, or with a missing feature, are not counted. Put `impute` or `pca` first to count the latter.
    """

    name: ClassVar[str] = "subpopulations"
    per_cell: ClassVar[bool] = True
    method: Literal["kmeans", "mixture"] = "kmeans"
    k: Annotated[int, Field(ge=2)] = 10
    on: Reference = "all"
    labels: str | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        if self.labels:
            return {}
        from phenolens.learning.clustering import fit_clusters

        values, method = (
            context.reference_values(self, data, self.on, least=self.k),
            self.method.replace("mixture", "em"),
        )
        found = fit_clusters(values, self.k, method=method, names=data.features, seed=context.seed)
        for note in found.notes:
            context.ledger.note(self.name, "clusters", note)
        return {"model": np.array(found.model.model_dump_json())}

    def prepare(self, data: Profiles, state: State, context: Context) -> Profiles:
        """A column for each class, which is 1 for its cells."""
        if self.labels:
            classes = as_text(data.column(self.labels))
            names = classes.drop_nulls().unique().sort().to_list()
            codes = classes.replace_strict(names, range(len(names)), default=-1).to_numpy()
        else:
            from phenolens.learning.clustering import Clustering

            model = Clustering.model_validate_json(str(state["model"]))
            codes, names = model.place(data.to_frame()).clusters, [f"cluster_{n + 1}" for n in range(self.k)]
        context.ledger.cells(
            self.name, data.metadata.filter(codes < 0), "has no class" if self.labels else "lacks a value"
        )
        members = (np.arange(len(names))[:, None] == codes).T.astype(np.float64)
        return data.with_values(members, [f"Fraction_{name}" for name in names]).take(codes >= 0)

    def summarise(self, cells: CellSource, context: Context) -> Profiles:
        return self.joined([self._mean.summarise(replace(cells, absent=0), context)])

    def independent(self, parts: Sequence[Part], context: Context, runner: Runner) -> list[list[Part]]:
        return self._mean.independent(parts, context, runner)

    def joined(self, summaries: Sequence[Profiles]) -> Profiles:
        """A class that some of them lack has no cells there."""
        fractions = super().joined(summaries)
        fractions = fractions.with_values(np.nan_to_num(fractions.values))
        return fractions.with_features(sorted(fractions.features)) if self.labels else fractions

    @property
    def _mean(self) -> Aggregate:
        return Aggregate(level=self.level, by=self.by, statistics=("mean",))
