"""Repeated cross-validation, and how sure its scores are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.display import Described
from phenolens.errors import InputError
from phenolens.learning.classifier import encode_labels
from phenolens.learning.estimators import DEFAULT_KIND, Kind
from phenolens.learning.folds import Folds, make_folds
from phenolens.learning.matrix import Features, feature_matrix
from phenolens.learning.scores import SCORE_TITLES, SCORES, Roc, averaged_roc, confusion_matrix
from phenolens.learning.validation import Validation, matrix_hold_out, validate
from phenolens.stats.assay_quality import wilson_interval

_MOST_BUNDLES = 100


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def wilson(share: float, count: float) -> Estimate:
    """Wilson's 95% interval of a share of so many.

    >>> str(wilson(1, 10))
    '1.000 (0.722 to 1.000)'
    """
    low, high = wilson_interval(share, count)
    return Estimate(share, float(low), float(high))


@dataclass(frozen=True, eq=False)
class Assessment(Described):
    """Cross-validations of the same rows, dealt into folds in different ways."""

    repeats: Sequence[Validation]

    @property
    def first(self) -> Validation:
        return self.repeats[0]

    @cached_property
    def confusion(self) -> NDArray[np.intp]:
        """Summed over the repeats."""
        return np.asarray(np.sum([each.confusion for each in self.repeats], axis=0))

    def score(self, name: str) -> Estimate:
        """One of `SCORES`, over all repeats.

        The interval is a jackknife that leaves out whole groups, with Student's t, so few groups give a wide one.
        It is never narrower than Wilson's on the rows, since a jackknife sees no doubt in a perfect score.
        """
        from scipy.special import stdtrit

        value, rows = SCORES[name](self.confusion), len(self.first.truth)
        without = np.array([SCORES[name](self.confusion - part) for part in self._by_bundle])
        reach = stdtrit(len(without) - 1, 0.975) * np.sqrt((len(without) - 1) * without.var())
        least = wilson(value, rows)
        low, high = np.clip([min(value - reach, least.low), max(value + reach, least.high)], 0, 1).tolist()
        return Estimate(value, low, high)

    def facts(self) -> dict[str, str]:
        return self.first.facts() | {title: str(self.score(name)) for name, title in SCORE_TITLES.items()}

    def roc(self, code: int) -> Roc:
        """Of one class against all others."""
        return averaged_roc(self.first.truth == code, np.array([each.probabilities[:, code] for each in self.repeats]))

    def merged(self, names: Sequence[str]) -> "Assessment":
        """With each class renamed, and the probabilities of those that then share a name added up."""
        classes, codes = np.unique(names, return_inverse=True)
        sums = np.eye(len(classes), dtype=np.float32)[codes]
        merged = tuple(classes.tolist()), codes[self.first.truth]
        return Assessment([Validation(*merged, each.probabilities @ sums, each.folds) for each in self.repeats])

    @cached_property
    def _by_bundle(self) -> list[NDArray[np.intp]]:
        """The confusion of each group; or, where there are very many, of each bundle of groups."""
        truth, units = self.first.truth, self.first.folds.units % _MOST_BUNDLES
        calls, size = [each.called for each in self.repeats], len(self.first.classes)
        bundles = (np.flatnonzero(units == bundle) for bundle in np.unique(units))
        return [np.sum([confusion_matrix(truth[own], each[own], size) for each in calls], axis=0) for own in bundles]


def repeated_folds(
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    folds: int = 5,
    repeats: int = 3,
    seed: int = 0,
) -> list[Folds]:
    """`make_folds` for each repeat; only once if every group is a fold, as there is then no other way to deal."""
    if repeats < 1:
        raise InputError(f"Cross-validation needs at least 1 repeat, not {repeats}.")
    dealt: list[Folds] = []
    for repeat in range(repeats):
        dealt.append(make_folds(labels, groups=groups, positions=positions, folds=folds, seed=seed + repeat))
        if dealt[0].units.max() < folds:
            break
    return dealt


def assess(
    features: Features,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    kind: Kind = DEFAULT_KIND,
    folds: int = 5,
    repeats: int = 3,
    seed: int = 0,
) -> Assessment:
    """`cross_validate`, repeated."""
    matrix, _ = feature_matrix(features)
    classes, truth = encode_labels(labels, len(matrix))
    texts = np.take(classes, truth)
    dealt = repeated_folds(texts, groups=groups, positions=positions, folds=folds, repeats=repeats, seed=seed)
    return Assessment(validate(matrix_hold_out(matrix, truth, kind, seed), classes, truth, dealt))
