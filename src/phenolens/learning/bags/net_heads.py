"""Heads that are small networks on the cells' codes. Torch is imported only when one is used."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.codes import Codes

if TYPE_CHECKING:
    from phenolens.nets.pooling import Pooling

_STEPS = 150
_CELLS = 128  # Drawn from each bag in a step.


class _NetHead(NamedTuple):
    factors: Floats
    parameters: Floats
    classes: Positions

    @classmethod
    @abstractmethod
    def untrained(cls, features: int, classes: int, seed: int = 0) -> "Pooling": ...

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        from phenolens.nets.pooling import train_on_bags
        from phenolens.nets.training import Schedule
        from phenolens.nets.vectors import as_vector

        variances = codes.cells.values.var(axis=0)
        # Half whitened, so that neither the first components nor the noise in the last decide.
        factors = 1 / np.sqrt(variances + variances.mean())
        net = cls.untrained(len(factors), classes.max() + 1, seed)
        schedule = Schedule(_STEPS, seed=seed, learning_rate=1e-2, weight_decay=1)
        bags = codes.cells.holding(codes.cells.values * factors)
        means = bags.means()
        shifts = means - np.array([means[classes == code].mean(axis=0) for code in range(classes.max() + 1)])[classes]
        train_on_bags(net, bags.parts(), classes, schedule, _CELLS, shifts=shifts)
        return cls(factors, as_vector(net), np.unique(classes))

    def scores(self, codes: Codes) -> Floats:
        net = self._net()
        return np.stack([net.score_bag(part * self.factors) for part in codes.cells.parts()])

    def cell_probabilities(self, codes: Codes) -> Floats:
        net = self._net()
        return np.concatenate([net.score_cells(part * self.factors) for part in codes.cells.parts()])

    def _net(self) -> "Pooling":
        from phenolens.nets.vectors import with_vector

        return with_vector(self.untrained(len(self.factors), len(self.classes)), self.parameters)


class Attention(_NetHead):
    @classmethod
    def untrained(cls, features: int, classes: int, seed: int = 0) -> "Pooling":
        from phenolens.nets.pooling import GatedAttention

        return GatedAttention(features, classes, seed)


class TopK(_NetHead):
    @classmethod
    def untrained(cls, features: int, classes: int, seed: int = 0) -> "Pooling":
        from phenolens.nets.pooling import TopCells

        return TopCells(features, classes, seed)
