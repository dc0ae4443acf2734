"""From any description of cells to the codes that all heads learn from. No class is needed for this."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.learning.bags.bags import Bags, Floats, Positions
from phenolens.learning.classifier import Scaling
from phenolens.learning.fitting import tamed
from phenolens.learning.matrix import Matrix

_MOST_COMPONENTS = 128
_LEAST_VARIANCE = 0.02  # Of a standardised feature. It keeps a direction that hardly varied from making cells novel.
_PRIOR_CELLS = 2  # A bag's variance is drawn towards the usual one as by so many cells, so that one cell has a spread.


@dataclass(frozen=True, eq=False)
class Codes:
    cells: Bags
    """Each cell's principal components."""
    means: Floats
    spreads: Floats
    """Of (bags, features): the mean of the standardised feature, and the logarithm of its variance."""
    chosen: NDArray[np.bool_]
    """The cells that a person has marked as diseased."""

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def variances(self) -> Floats:
        """Of each component, about 0."""
        return np.asarray(np.einsum("ij,ij->j", self.cells.values, self.cells.values) / len(self.cells.values))

    def take(self, bags: Positions) -> "Codes":
        return Codes(
            self.cells.take(bags), self.means[bags], self.spreads[bags], self.chosen[self.cells.cells_of(bags)]
        )


class Reduction(NamedTuple):
    """Standardises the features, draws in their far outliers, and finds their principal components."""

    medians: Matrix
    factors: Matrix
    centre: Matrix
    axes: Matrix
    variances: Matrix
    """Along each axis and, last, the mean along the directions that were left out."""
    within: Matrix
    """The usual variance of each feature within a bag."""

    @classmethod
    def fit(cls, bags: Bags) -> "Reduction":
        scaling = Scaling.fit(bags.values)
        if not scaling.factors.any():
            raise InputError("All cells look the same, so there is nothing to learn from. Check the images or table.")
        scaled = tamed(scaling.apply(bags.values))
        centre = scaled.mean(axis=0)
        scaled -= centre
        kept = min(_MOST_COMPONENTS, int(np.count_nonzero(scaling.factors)))
        variances, axes = _principal_axes(scaled, kept)
        rest = variances[kept:].sum() / max(len(centre) - kept, 1)
        variances = np.append(variances[:kept], rest).clip(min=_LEAST_VARIANCE)
        within = np.mean([part.var(axis=0) for part in bags.holding(scaled).parts()], axis=0).clip(min=_LEAST_VARIANCE)
        return cls(scaling.medians, scaling.factors, centre, axes.copy(), variances, within)

    def codes(self, bags: Bags, chosen: NDArray[np.bool_] | None = None) -> Codes:
        scaled = bags.holding(self._scaled(bags.values))
        squares = np.stack([part.var(axis=0) * len(part) for part in scaled.parts()])
        spreads = np.log((squares + _PRIOR_CELLS * self.within) / (bags.sizes[:, None] - 1 + _PRIOR_CELLS))
        chosen = np.zeros(len(bags.values), np.bool_) if chosen is None else chosen
        return Codes(bags.holding(scaled.values @ self.axes), scaled.means(), spreads.astype(np.float32), chosen)

    def novelty(self, bags: Bags) -> Floats:
        """For each bag, how far its median cell is from the training cells: about 1 for those themselves.

        It is the root mean square of the distance along each direction, in that direction's standard deviations.
        """
        scaled = self._scaled(bags.values)
        along = np.square(scaled @ self.axes)
        beside = (np.square(scaled).sum(axis=1) - along.sum(axis=1)).clip(min=0)
        squares = (along @ (1 / self.variances[:-1]) + beside / self.variances[-1]) / np.count_nonzero(self.factors)
        return np.asarray(np.sqrt([np.median(part) for part in bags.holding(squares).parts()]))

    def _scaled(self, values: Matrix) -> Matrix:
        return tamed(Scaling(self.medians, self.factors).apply(values)) - self.centre


def _principal_axes(centred: Matrix, kept: int) -> tuple[Matrix, Matrix]:
    """All variances, descending, and the first axes as columns. The products are of cells, if those are fewer."""
    cells, features = centred.shape
    if cells >= features:
        variances, axes = np.linalg.eigh(centred.T @ centred / cells)
        return variances[::-1], axes[:, ::-1][:, :kept]
    rows = np.pad(centred, ((0, max(kept - cells, 0)), (0, 0)))
    variances, scores = np.linalg.eigh(rows @ rows.T / cells)
    return variances[::-1], np.linalg.qr(rows.T @ scores[:, ::-1][:, :kept]).Q
