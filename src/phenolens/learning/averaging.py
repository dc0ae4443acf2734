"""The mean of estimators that each see their own columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import Codes, Estimator
from phenolens.learning.matrix import Matrix


@dataclass
class Averaged:
    """Each member is an estimator, with its first column and the one after its last.

    Unlike descriptions of a cell make unlike mistakes, which the mean evens out. In one model, a thousand columns
    of one would drown a hundred of the other.
    """

    members: list[tuple[Estimator, int, int]]

    def fit(self, features: Matrix, classes: Codes) -> Self:
        for member, start, stop in self.members:
            member.fit(features[:, start:stop], classes)
        return self

    def predict_proba(self, features: Matrix) -> NDArray[np.floating]:
        each = [member.predict_proba(features[:, start:stop]) for member, start, stop in self.members]
        return np.asarray(np.mean(each, axis=0))
