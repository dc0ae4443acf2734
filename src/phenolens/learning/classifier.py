"""A trained classifier, which carries its classes, its features and their scaling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.learning.estimators import DEFAULT_KIND, TITLES, Kind, new_estimator
from phenolens.learning.fitting import Estimator
from phenolens.learning.matrix import Features, feature_matrix

_BLOCK = 16_384  # Rows at a time, so that an estimator's own arrays stay small.
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises each feature. A missing value becomes the feature's median in training.

    A feature that was constant or always missing in training has a factor of 0, so it can sway nothing later.
    """

    medians: NDArray[np.float32]
    factors: NDArray[np.float32]

    @classmethod
    def fit(cls, matrix: NDArray[np.float32]) -> "Scaling":
        medians, factors = np.zeros((2, matrix.shape[1]), np.float32)
        varying = np.flatnonzero(np.fmin.reduce(matrix, initial=np.inf) < np.fmax.reduce(matrix, initial=-np.inf))
        for block in np.array_split(varying, 1 + matrix.size // _VALUES_AT_ONCE):
            # Missing values sort last. This is many times faster than `nanmedian`, or a median of each column.
            columns = np.sort(matrix.T[block])
            counts, places = np.count_nonzero(~np.isnan(columns), axis=1), np.arange(len(block))
            medians[block] = columns[places, (counts - 1) // 2] / 2 + columns[places, counts // 2] / 2
            factors[block] = 1 / columns.std(axis=1, dtype=np.float64, where=~np.isnan(columns))
        return cls(medians, factors)

    def apply(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = matrix - self.medians
        scaled *= self.factors
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass(frozen=True, eq=False)
class Classifier(Described):
    """What `train_classifier` gives. Classes are text, in sorted order."""

    kind: str
    classes: tuple[str, ...]
    features: tuple[str, ...]
    scaling: Scaling
    estimator: Estimator
    seed: int = 0

    def facts(self) -> dict[str, str]:
        title = TITLES.get(self.kind, self.kind)
        return {"Model": title, "Classes": listing(self.classes), "Features": listing(self.features)}

    def probabilities(self, features: Features) -> NDArray[np.float32]:
        """(rows, classes). A table's columns are found by name; an array's must be in the order of `features`."""
        matrix, _ = feature_matrix(features, self.features)
        if not len(matrix):
            return np.empty((0, len(self.classes)), np.float32)
        blocks = np.split(matrix, range(_BLOCK, len(matrix), _BLOCK))
        return np.concatenate([self.estimator.predict_proba(self.scaling.apply(each)) for each in blocks], dtype="f4")

    def predict(self, features: Features) -> NDArray[np.str_]:
        """Each row's likeliest class; of tied ones, the first."""
        return np.asarray(np.take(self.classes, self.probabilities(features).argmax(axis=1)))


def train_classifier(
    features: Features,
    labels: ArrayLike,
    *,
    kind: Kind = DEFAULT_KIND,
    names: Sequence[str] | None = None,
    seed: int = 0,
) -> Classifier:
    """Learn one label a row from a table or an array. `names` picks a table's columns, or names an array's.

    `kind` is a key of `CLASSIFIERS`, or your own function from a seed to an `Estimator`.

    >>> model = train_classifier([[1], [2], [8], [9]], ["small", "small", "large", "large"], kind="logistic")
    >>> model.predict([[0], [10]]).tolist()
    ['small', 'large']
    """
    matrix, names = feature_matrix(features, names)
    classes, codes = encode_labels(labels, len(matrix))
    scaling = Scaling.fit(matrix)
    if not scaling.factors.any():
        raise InputError(f"No feature varies among the labelled rows: {listing(names)}. Choose other features.")
    name, estimator = new_estimator(kind, seed)
    estimator.fit(scaling.apply(matrix), codes)
    return Classifier(name, classes, names, scaling, estimator, seed)


def encode_labels(labels: ArrayLike, rows: int) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    """The classes, and each label's position among them. There must be a label a row, and two classes."""
    values = np.asarray(labels)
    if values.shape != (rows,):
        raise InputError(f"There are {counted(rows, 'row')} but {counted(values.size, 'label')}. Give one label a row.")
    if unlabelled := count_missing(values):
        raise InputError(f"The label is missing in {counted(unlabelled, 'row')}. Leave those out.")
    classes, codes = np.unique(values.astype(str), return_inverse=True)
    if len(classes) < 2:
        held = f"only '{classes[0]}'" if len(classes) else "none"
        raise InputError(
            f"A classifier needs two classes, but the labels hold {held}. Label examples of another class."
        )
    return tuple(classes.tolist()), codes


def count_missing(values: NDArray[np.generic]) -> int:
    """How many are None or NaN, which would otherwise become the texts 'None' and 'nan'."""
    if values.dtype.kind not in "fO":
        return 0
    return sum(value is None or value != value for value in values.tolist())
