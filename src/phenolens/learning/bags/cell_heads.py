"""Heads that score each cell by a linear discriminant, and a bag by its share of cells that score high.

They differ in which cells they take to be diseased: all of a patient's, those that a person chose, or a subset that
they find. Each class is set against all the others.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.bags.bags import Bags, Floats, Positions
from phenolens.learning.bags.codes import Codes

Mask = NDArray[np.bool_]

_SHRINKAGE = 0.1  # Of the components' mean variance, added to each one's.
_ROUNDS = 5  # More let the subset drift towards whatever else tells the patients apart, such as their stain.
_STANDS_OUT = 1.5  # Standard deviations from the bag's mean, at which a cell is first taken to be half diseased.
_ENDS = 0.1
_RAREST = 0.005
_TINY = 1e-6


class _CellHead(NamedTuple):
    weights: Floats
    offsets: Floats
    """Of the log odds that a cell belongs to each class's disease."""

    @classmethod
    def of(cls, cells: Bags, sides: Iterator[tuple[Mask, Floats, Floats]]) -> Self:
        """For each class: its bags' cells, and how much each cell counts as diseased and as ordinary."""
        discriminate = _discriminator(cells.values)
        weights, offsets = [], []
        for own, diseased, ordinary in sides:
            direction, offset = discriminate(diseased, ordinary)
            weights.append(direction)
            offsets.append(offset + _logit(np.clip(diseased[own].mean(), _RAREST, 0.5)))
        return cls(np.column_stack(weights), np.array(offsets, np.float32))

    def cell_probabilities(self, codes: Codes) -> Floats:
        return _sigmoid(codes.cells.values @ self.weights + self.offsets)

    def scores(self, codes: Codes) -> Floats:
        shares = codes.cells.holding(self.cell_probabilities(codes)).means()
        return _logit(_RAREST + (1 - 2 * _RAREST) * shares)


class EveryCell(_CellHead):
    """Every cell takes its patient's label."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        sides = ((own, _counts(own), _counts(~own)) for own in _cells_by_class(codes.cells, classes))
        return cls.of(codes.cells, sides)


class ChosenCells(_CellHead):
    """The cells that a person chose, against all those of the other classes' patients."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        sides = ((own, _counts(own & codes.chosen), _counts(~own)) for own in _cells_by_class(codes.cells, classes))
        return cls.of(codes.cells, sides)


class Subset(_CellHead):
    """A class's bags are mixtures of ordinary and diseased cells, each with its own share. The others have none.

    The search starts from differences within bags, which a patient's stain cannot cause, and goes on by
    expectation-maximisation.
    """

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        cells = codes.cells
        centred = cells.values - cells.to_cells(cells.means())
        masks = list(_cells_by_class(cells, classes))
        scatters = [(own := centred[mask]).T @ own for mask in masks]
        discriminate = _discriminator(cells.values)

        def side(own: Mask, scatter: Floats) -> tuple[Mask, Floats, Floats]:
            others = (sum(scatters) - scatter) / np.count_nonzero(~own)
            diseased = own * _standing_out(cells.values, centred, own, scatter / np.count_nonzero(own), others)
            for _ in range(_ROUNDS - 1):
                direction, offset = discriminate(diseased, 1 - diseased)
                shares = (cells.holding(diseased).means() * cells.sizes + 0.5) / (cells.sizes + 1)
                priors = cells.to_cells(_logit(shares).astype(np.float32))
                diseased = own * _sigmoid(cells.values @ direction + offset + priors)
            return own, diseased, 1 - diseased

        return cls.of(cells, map(side, masks, scatters))


def _standing_out(cells: Floats, centred: Floats, own: Mask, within_own: Floats, within_others: Floats) -> Floats:
    """From 0 to 1, how far each cell is from its bag's mean, along the direction in which only the own bags spread.

    Of its two ends, the diseased one is that whose cells are less like those of the other bags.
    """
    from scipy.linalg import eigh

    size, usual = len(within_own), float(np.square(cells).mean())
    identity = np.eye(size, dtype=np.float32)
    direction = eigh(within_own - within_others, within_others + usual * identity, subset_by_index=[size - 1] * 2)[1]
    along = centred @ direction[:, 0].astype(np.float32)
    ranked = np.flatnonzero(own)[np.argsort(along[own])]
    count = max(round(_ENDS * len(ranked)), 1)
    centre = _counts(~own) @ cells / np.count_nonzero(~own)
    precision = np.linalg.inv(within_others + _SHRINKAGE * usual * identity)
    low, high = (
        np.log(((end @ precision) * end).sum(axis=1) + _TINY).mean()
        for end in (cells[ranked[:count]] - centre, cells[ranked[-count:]] - centre)
    )
    return _sigmoid(2 * ((along if high >= low else -along) / (along[~own].std() + _TINY) - _STANDS_OUT))


def _discriminator(cells: Floats) -> Callable[[Floats, Floats], tuple[Floats, float]]:
    """A function from two weightings of the cells to the log likelihood ratio between them, as direction and offset.

    Principal components are uncorrelated, so their variances are all that Fisher's discriminant needs.
    """
    variances = np.einsum("ij,ij->j", cells, cells) / len(cells)
    precisions = 1 / (variances + _SHRINKAGE * variances.mean() + _TINY)

    def discriminate(diseased: Floats, ordinary: Floats) -> tuple[Floats, float]:
        if diseased.sum() < _TINY:
            return np.zeros_like(precisions), 0.0
        sides = np.stack([diseased, ordinary])
        means = sides @ cells / sides.sum(axis=1, keepdims=True)
        direction = (means[0] - means[1]) * precisions
        centres = means @ direction
        variance = (sides * np.square(cells @ direction - centres[:, None])).sum() / sides.sum()
        slope = (centres[0] - centres[1]) / (variance + _TINY)
        return direction * slope, float(-slope * centres.mean())

    return discriminate


def _cells_by_class(cells: Bags, classes: Positions) -> Iterator[Mask]:
    return (cells.to_cells(classes == code) for code in range(classes.max() + 1))


def _counts(mask: Mask) -> Floats:
    return mask.astype(np.float32)


def _sigmoid(odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-odds.clip(-40, 40))))


def _logit(shares: Floats) -> Floats:
    return np.asarray(np.log(shares / (1 - shares)))
