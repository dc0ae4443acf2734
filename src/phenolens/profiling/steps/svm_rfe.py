"""Recursive feature elimination with support vector machines (Guyon et al. 2002; Loo et al. 2007)."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from phenolens.errors import InputError
from phenolens.profiling.steps.correlations import unit_columns
from phenolens.profiling.steps.selecting import Selection
from phenolens.profiling.steps.step import Context, Count, Discriminating, State
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, group_rows
from phenolens.stats.sampling import thinned

_KEPT_EACH_ROUND = 0.75
_MOST_TREATMENTS, _MOST_WELLS = 300, 200
_TOLERATED_LOSS = 0.01


class SelectSvm(Selection, Discriminating):
    """Train a linear SVM for each treatment against the controls, drop the quarter that they weigh least, and repeat.

    It stops at `keep` features. Without that, it stops where the accuracy on a third of the wells begins to fall.
    """

    name: ClassVar[str] = "select_svm"
    keep: Count | None = None

    def fit(self, data: Profiles, context: Context) -> State:
        controls, codes = (
            thinned(np.flatnonzero(context.is_control(data.metadata)), _MOST_WELLS),
            context.treatments(data),
        )
        context.require(self, ["the table"], np.array([len(controls)]), 3, "controls")
        rng, every = np.random.default_rng(context.seed), group_rows(codes + 1)[1:]
        treatments = [rng.permutation(every[each])[:_MOST_WELLS] for each in rng.permutation(len(every))]
        values = np.nan_to_num(unit_columns(data.values)).T * np.sqrt(len(data))
        if not treatments:
            raise InputError(f"{self.name} needs treated wells. Check the treatment's columns.")
        keep = self.keep or self._fewest(values, rng.permutation(controls), treatments)
        *_, (kept, _, _) = _eliminations(values, controls, treatments[:_MOST_TREATMENTS], keep)
        return {"reasons": np.where(kept, "", "does little to tell treatments from controls")}

    def _fewest(self, values: Floats, controls: Indices, treatments: list[Indices]) -> int:
        treatments = [rows for rows in treatments if len(rows) > 1][:_MOST_TREATMENTS]
        if not treatments:
            raise InputError(f"{self.name} needs replicates to judge when to stop. Give the number to keep.")
        trained = [np.delete(rows, slice(None, None, 3)) for rows in (controls, *treatments)]
        accuracy = {}
        for kept, weights, offsets in _eliminations(values, trained[0], trained[1:], 1):
            called = values[:, kept] @ weights.T + offsets > 0
            found = np.mean([called[rows[::3], own].mean() for own, rows in enumerate(treatments)])
            accuracy[int(kept.sum())] = (found + 1 - called[controls[::3]].mean()) / 2
        return min(count for count, own in accuracy.items() if own >= max(accuracy.values()) - _TOLERATED_LOSS)


def _eliminations(
    values: Floats, controls: Indices, treatments: list[Indices], fewest: int
) -> Iterator[tuple[Mask, Floats, Floats]]:
    """In each round: the features that are left, and each treatment's weights and offset."""
    from sklearn.svm import SVC

    kept = np.ones(values.shape[1], bool)
    while True:
        left = values[:, kept]
        weights, offsets = np.empty((len(treatments), left.shape[1])), np.empty(len(treatments))
        for number, rows in enumerate(treatments):
            own = left[np.concatenate([controls, rows])]
            model = SVC(kernel="precomputed", class_weight="balanced")
            model.fit(own @ own.T, np.arange(len(own)) >= len(controls))
            weights[number], offsets[number] = model.dual_coef_[0] @ own[model.support_], model.intercept_[0]
        yield kept, weights, offsets
        if kept.sum() <= fewest:
            return
        # Each treatment gets one vote, or the weakest, whose weights are longest, would decide.
        votes = (weights**2 / (weights**2).sum(axis=1, keepdims=True).clip(1e-12)).sum(axis=0)
        best = np.argsort(-votes, kind="stable")[: max(fewest, int(_KEPT_EACH_ROUND * kept.sum()))]
        kept = np.isin(np.arange(len(kept)), np.flatnonzero(kept)[best])
