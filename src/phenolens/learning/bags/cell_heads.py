"""Heads that score each cell by a linear discriminant, and a bag by its share of cells that score high.

They differ in which cells they take to be diseased: all of a patient's, those that a person chose, or a subset that
they find. Each class is set against all the others.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.bags.bags import Bags, Floats, Positions
from phenolens.learning.bags.codes import Codes

Mask = NDArray[np.bool_]

_SHRINKAGE = 0.1  # Of the components' mean variance, added to each one's.
_ROUNDS = 10
_STANDS_OUT = 2  # Standard deviations from the bag's mean, at which a cell is first taken to be half diseased.
_SEARCHES = (48, 32, 16, 12, 8, 6, 4, 1)  # How many are kept after each step.
_RAREST = 0.005
_TINY = 1e-9


class _CellHead(NamedTuple):
    weights: Floats
    offsets: Floats
    """Of the log odds that a cell belongs to each class's disease."""

    @classmethod
    def of(cls, lines: Iterable[tuple[Floats, float]]) -> Self:
        weights, offsets = zip(*lines, strict=True)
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
        return cls.of(_against_others(codes.cells.values, own, own) for own in _by_class(codes.cells, classes))


class ChosenCells(_CellHead):
    """The cells that a person chose, against all those of the other classes' patients."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        cells = codes.cells
        return cls.of(_against_others(cells.values, own, own & codes.chosen) for own in _by_class(cells, classes))


class Subset(_CellHead):
    """A class's bags are mixtures of ordinary and diseased cells, and the other bags have only ordinary ones.

    The direction is learned from differences within bags alone, which a patient's stain cannot cause. Along it, the
    two kinds of cell are then fitted by expectation-maximisation.
    """

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        cells = codes.cells.values
        centred = cells - codes.cells.to_cells(codes.cells.means())
        precision = _precision(centred)

        def line(own: Mask) -> tuple[Floats, float]:
            within, diseased = centred[own], np.zeros(len(own), np.float32)
            diseased[own] = _standing_out(within, centred[~own], precision, _novelty(cells, own))
            direction = diseased[own] @ within / len(within) / _variances(cells)
            along = cells @ direction
            for _ in range(_ROUNDS):
                slope, offset = _log_odds(along, own, diseased, 1 - diseased)
                diseased = own * _sigmoid(slope * along + offset)
            return slope * direction, offset

        return cls.of(map(line, _by_class(codes.cells, classes)))


def _standing_out(own: Floats, others: Floats, precision: Floats, novelty: Floats) -> Floats:
    """From 0 to 1, how far each own cell stands out along the direction in which the own bags have most to spare.

    `own` and `others` are cells less their bag's mean. Searches start from several unusual cells, each turns towards
    the cells that it finds, and the worse ones are dropped. Where diseased cells are common the ordinary ones stand
    out too, at the other end; so a search counts only if its end is the more `novel` one.
    """
    unusual = np.argsort(-((own @ precision) * own).sum(axis=1), kind="stable")
    ranks = np.unique((np.linspace(0, 1, _SEARCHES[0]) ** 2 * (len(own) // 3)).astype(np.intp))
    directions, novelty = precision @ own[unusual[ranks]].T, novelty - novelty.mean()
    for kept in _SEARCHES:
        along, usual = own @ directions, others @ directions
        slopes = 2 / (np.sqrt(np.einsum("ij,ij->j", usual, usual) / len(usual)) + _TINY)
        found, spurious = (_sigmoid(each * slopes - 2 * _STANDS_OUT) for each in (along, usual))
        best = np.lexsort((spurious.mean(axis=0) - found.mean(axis=0), novelty @ along < 0))[:kept]
        directions = precision @ (own.T @ found[:, best] / len(own) - others.T @ spurious[:, best] / len(others))
    return found[:, best[0]]


def _novelty(cells: Floats, own: Mask) -> Floats:
    """The logarithm of each own cell's squared Mahalanobis distance from the other cells."""
    others = cells[~own]
    apart = cells[own] - (centre := others.mean(axis=0))
    return np.asarray(np.log(((apart @ _precision(others - centre)) * apart).sum(axis=1) + _TINY))


def _precision(centred: Floats) -> Floats:
    covariance = centred.T @ centred / len(centred)
    ridge = _SHRINKAGE * covariance.diagonal().mean() + _TINY
    return np.asarray(np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=np.float32)))


def _against_others(cells: Floats, own: Mask, diseased: Mask) -> tuple[Floats, float]:
    """Fisher's discriminant of the diseased cells and the other bags' cells, as the weights and offset of log odds."""
    sides = np.stack([diseased, ~own]).astype(np.float32)
    means = sides @ cells / sides.sum(axis=1, keepdims=True).clip(min=1)
    direction = (means[0] - means[1]) / _variances(cells) * diseased.any()
    slope, offset = _log_odds(cells @ direction, own, sides[0], sides[1])
    return slope * direction, offset


def _log_odds(along: Floats, own: Mask, diseased: Floats, ordinary: Floats) -> tuple[float, float]:
    """The slope and offset under two normal distributions of one width. Each cell has a weight on either side.

    The prior is the diseased share of the own bags' cells, up to a half.
    """
    high, low = (float(side @ along / (side.sum() + _TINY)) for side in (diseased, ordinary))
    squares = diseased @ np.square(along - high) + ordinary @ np.square(along - low)
    slope = (high - low) / float(squares / (diseased.sum() + ordinary.sum()) + _TINY)
    return slope, float(_logit(np.clip(diseased[own].mean(), _RAREST, 0.5))) - slope * (high + low) / 2


def _variances(cells: Floats) -> Floats:
    """Principal components are uncorrelated, so this is all that a discriminant needs of their covariance."""
    variances = np.einsum("ij,ij->j", cells, cells) / len(cells)
    return np.asarray(variances + _SHRINKAGE * variances.mean() + _TINY)


def _by_class(cells: Bags, classes: Positions) -> Iterator[Mask]:
    return (cells.to_cells(classes == code) for code in range(classes.max() + 1))


def _sigmoid(odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-odds.clip(-40, 40))))


def _logit(shares: Floats) -> Floats:
    return np.asarray(np.log(shares / (1 - shares)))
