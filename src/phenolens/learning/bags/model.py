"""A model of bags: its heads, blended and calibrated on scores that they gave to bags which they had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.calibration import Logistic
from phenolens.learning.bags.cell_heads import ChosenCells, EveryCell, Subset
from phenolens.learning.bags.codes import Codes
from phenolens.learning.bags.net_heads import Attention, TopK
from phenolens.learning.bags.pooled import Mean, Spread, Voting
from phenolens.learning.bags.statistics import placements
from phenolens.learning.folds import make_folds


class Head(Protocol):
    """Named arrays, which it is saved as. It learns from classes numbered from 0, each of which occurs."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self: ...

    def scores(self, codes: Codes) -> Floats:
        """(bags, classes) on any scale; higher is likelier."""

    def _asdict(self) -> dict[str, Any]: ...


@runtime_checkable
class ScoresCells(Protocol):
    def cell_probabilities(self, codes: Codes) -> Floats:
        """(cells, classes): that the cell is one of those which set the class apart."""


SUBSET, EVERY_CELL = "subset", "every cell"
BAG_MODELS: dict[str, Mapping[str, type[Head]]] = {
    "auto": {"mean": Mean, "spread": Spread, SUBSET: Subset, EVERY_CELL: EveryCell},
    "icellcnn": {"forest": Voting},
    "naive": {EVERY_CELL: EveryCell},
    "chosen": {"chosen cells": ChosenCells},
    "attention": {"attention": Attention},
    "top-k": {"top-k": TopK},
}
"""The heads of each kind of model. Of those that score cells, the first is preferred for that."""

_INNER_FOLDS = 4
_CLEARLY_BETTER = 0.1  # In AUC. A small lead of a head that compares patients may be their stain.


class Blend(NamedTuple):
    """Each array is of (heads, classes)."""

    centres: Floats
    deviations: Floats
    aucs: Floats

    @classmethod
    def fit(cls, scores: Floats, classes: Positions) -> "Blend":
        """From held-out (bags, heads, classes) scores."""
        aucs = [
            [placements(head[:, code], classes == code)[0].mean() for code in range(head.shape[1])]
            for head in scores.swapaxes(0, 1)
        ]
        return cls(scores.mean(axis=0), scores.std(axis=0) + 1e-6, np.array(aucs))

    @property
    def weights(self) -> Floats:
        """They rise steeply with the AUC. Fitted weights would follow the noise of a few dozen patients."""
        merits = (2 * self.aucs - 1).clip(min=0) ** 4 + 1e-6
        return np.asarray(merits / merits.sum(axis=0))

    def of(self, scores: Floats) -> Floats:
        return np.asarray(((scores - self.centres) / self.deviations * self.weights).sum(axis=1))


@dataclass(frozen=True, eq=False)
class BagModel:
    """Probabilities are those for a cohort with equally many bags of each class, and the likeliest is the call.

    >>> from phenolens.learning.bags import Bags, Reduction
    >>> cells = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
    >>> cells[300::10, 0] += 8
    >>> bags, classes = Bags(cells, np.full(12, 50)), np.arange(12) // 6
    >>> codes = Reduction.fit(bags).codes(bags)
    >>> np.flatnonzero(BagModel.fit("auto", codes, classes).cell_probabilities(codes)[:, 1] > 0.5)[:4].tolist()
    [300, 310, 320, 330]
    """

    heads: dict[str, Head]
    blend: Blend
    alone: Logistic
    with_covariates: Logistic

    @classmethod
    def fit(
        cls,
        kind: str,
        codes: Codes,
        classes: Positions,
        covariates: Floats | None = None,
        seed: int = 0,
        *,
        calibrating: Positions | None = None,
    ) -> "BagModel":
        """`kind` is a key of `BAG_MODELS`. Each class needs two bags.

        If the codes were learned from some bags' classes, `calibrating` names the others, whose scores alone are fair.
        """
        held_out = np.empty((len(codes), len(BAG_MODELS[kind]), classes.max() + 1))
        folds = make_folds(classes, folds=_INNER_FOLDS, seed=seed).of_row
        for fold in np.unique(folds):
            seen, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            held_out[held] = _scores(_fit_heads(kind, codes.take(seen), classes[seen], seed), codes.take(held))
        fair = slice(None) if calibrating is None else calibrating
        blend = Blend.fit(held_out[fair], classes[fair])
        blended = blend.of(held_out[fair])
        alone = both = Logistic.of_scores(blended, np.empty((len(blended), 0)), classes[fair])
        if covariates is not None and covariates.size:
            both = Logistic.of_scores(blended, covariates[fair], classes[fair])
        return cls(_fit_heads(kind, codes, classes, seed), blend, alone, both)

    def probabilities(self, codes: Codes, covariates: Floats | None = None) -> Floats:
        """(bags, classes). With no covariates, from the cells alone."""
        blended = self.blend.of(_scores(self.heads, codes))
        if covariates is None:
            return self.alone.probabilities(blended)
        return self.with_covariates.probabilities(np.hstack([blended, covariates]))

    @property
    def explainers(self) -> list[str]:
        """For each class, the head that scores its cells: the first that can, unless another is clearly better."""
        able = np.array([isinstance(head, ScoresCells) for head in self.heads.values()])
        merits = np.where(able[:, None], self.blend.aucs, -np.inf)
        merits[able.argmax()] += _CLEARLY_BETTER
        return [list(self.heads)[best] for best in merits.argmax(axis=0)]

    def cell_probabilities(self, codes: Codes) -> Floats:
        """(cells, classes): that the cell is one of those which set the class apart. They need not add up to 1."""
        scored = {
            name: head.cell_probabilities(codes) for name, head in self.heads.items() if isinstance(head, ScoresCells)
        }
        return np.column_stack([scored[name][:, code] for code, name in enumerate(self.explainers)])


def ranking_scores(kind: str, seen: Codes, classes: Positions, held: Codes, seed: int) -> Floats:
    """Scores of the held bags that are good for an AUC. A lone head needs no inner folds for that."""
    if len(BAG_MODELS[kind]) == 1:
        scores = _scores(_fit_heads(kind, seen, classes, seed), held)[:, 0]
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))
    return BagModel.fit(kind, seen, classes, seed=seed).probabilities(held)


def _fit_heads(kind: str, codes: Codes, classes: Positions, seed: int) -> dict[str, Head]:
    return {name: head.fit(codes, classes, seed) for name, head in BAG_MODELS[kind].items()}


def _scores(heads: Mapping[str, Head], codes: Codes) -> Floats:
    return np.stack([head.scores(codes) for head in heads.values()], axis=1)
