"""Cross-validation: every row is predicted by a model that saw neither it nor its group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.learning.classifier import encode_labels, train_classifier
from phenolens.learning.estimators import DEFAULT_KIND, Kind
from phenolens.learning.folds import Folds, make_folds
from phenolens.learning.matrix import Features, feature_matrix


@dataclass(frozen=True, eq=False)
class Validation:
    """Out-of-fold probabilities of (rows, classes), with each row's true class as a position in `classes`."""

    classes: tuple[str, ...]
    truth: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    folds: Folds

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts of (true class, predicted class)."""
        size = len(self.classes)
        pairs = self.truth * size + self.probabilities.argmax(axis=1)
        return np.bincount(pairs, minlength=size * size).reshape(size, size)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.truth))

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        confusion = self.confusion
        return float(np.mean(confusion.diagonal() / confusion.sum(axis=1)))

    @property
    def macro_f1(self) -> float:
        confusion = self.confusion
        return float(np.mean(2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))))

    def summary(self) -> dict[str, object]:
        """The scores and how they were got, in JSON's types."""
        return {
            "held_out": self.folds.scheme,
            "folds": len(self.folds),
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "macro_f1": self.macro_f1,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }


def cross_validate(
    features: Features,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    kind: Kind = DEFAULT_KIND,
    names: Sequence[str] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Validation:
    """Run `train_classifier`, scaling included, inside each fold of `make_folds`.

    A class that lies wholly in one fold cannot be learned there, and counts as missed.
    """
    matrix, names = feature_matrix(features, names)
    classes, truth = encode_labels(labels, len(matrix))
    texts = np.array(classes)[truth]
    dealt = make_folds(texts, groups=groups, positions=positions, folds=folds, seed=seed)
    probabilities = np.zeros((len(matrix), len(classes)), np.float32)
    for fold in range(len(dealt)):
        held = dealt.of_row == fold
        seen = np.unique(truth[~held])
        if len(seen) == 1:
            probabilities[held, seen[0]] = 1
        else:
            model = train_classifier(matrix[~held], texts[~held], kind=kind, names=names, seed=seed)
            probabilities[np.ix_(held, seen)] = model.probabilities(matrix[held])
    return Validation(classes, truth, probabilities, dealt)
