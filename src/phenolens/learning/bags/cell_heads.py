"""Heads that score each cell by a linear discriminant, and a bag by its share of cells that score high.

They differ in which cells they take to be diseased: all of a patient's, those that a person chose, or a subset that
they find. Each class is set against all the others.
"""

import math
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
_START_SHARES = np.linspace(0, 1, _SEARCHES[0]) ** 2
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
        return cls.of(_against_others(codes, own, own) for own in _by_class(codes.cells, classes))


class ChosenCells(_CellHead):
    """The cells that a person chose, against all those of the other classes' patients."""

    @classmethod
    def fit(cls, codes: Codes, classes: Positions, seed: int) -> Self:
        return cls.of(_against_others(codes, own, own & codes.chosen) for own in _by_class(codes.cells, classes))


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
        distances = _squared_distances(centred, precision)

        def line(own: Mask) -> tuple[Floats, float]:
            novelty = np.zeros(len(own), np.float32)
            novelty[own] = _novelty(cells, own)
            diseased = own * _standing_out(centred, own, precision, _starts(distances, own), novelty @ centred)
            direction = diseased @ centred / int(own.sum()) / _shrunk(codes.variances)
            along = cells @ direction
            for _ in range(_ROUNDS):
                slope, offset = _log_odds(along, own, diseased, 1 - diseased)
                diseased = own * _sigmoid(slope * along + offset)
            return slope * direction, offset

        return cls.of(map(line, _by_class(codes.cells, classes)))


def _starts(distances: Floats, own: Mask) -> Positions:
    """Own cells from the most distant third, most of them from its far end."""
    unusual = np.flatnonzero(own)[np.argsort(-distances[own], kind="stable")]
    return np.asarray(unusual[np.unique((_START_SHARES * (len(unusual) // 3)).astype(np.intp))])


def _standing_out(centred: Floats, own: Mask, precision: Floats, starts: Positions, novel: Floats) -> Floats:
    """From 0 to 1, how far each cell stands out along the direction in which the own bags have most to spare.

    The cells are less their bag's mean. Each search starts from an unusual cell and turns towards the cells that it
    finds, and the worse ones are dropped. Where diseased cells are common the ordinary ones stand out too, at the
    other end; so a search counts only if it points the way that is `novel`.
    """
    of_own, of_others = (side / np.float32(np.count_nonzero(side)) for side in (own, ~own))
    excess, directions = of_own - of_others, centred[starts] @ precision
    for kept in _SEARCHES:
        found = directions @ centred.T
        found /= np.sqrt(np.square(found) @ of_others)[:, None] + _TINY
        found -= _STANDS_OUT
        np.tanh(found, out=found)  # From -1 to 1. The shift from 0 to 1 would cancel in both products with `excess`.
        found = found[np.lexsort((-(found @ excess), directions @ novel < 0))[:kept]]
        directions = (found * excess) @ centred @ precision
    return np.asarray((found[0] + 1) / 2)


def _novelty(cells: Floats, own: Mask) -> Floats:
    """The logarithm of each own cell's squared Mahalanobis distance from the other cells, less the mean of these."""
    apart, others = cells[own], cells[~own]
    centre = others.mean(axis=0)
    apart -= centre
    others -= centre
    logarithms = np.log(_squared_distances(apart, _precision(others)) + _TINY)
    return np.asarray(logarithms - logarithms.mean())


def _squared_distances(centred: Floats, precision: Floats) -> Floats:
    return np.asarray(np.vecdot(centred @ precision, centred))


def _precision(centred: Floats) -> Floats:
    covariance = centred.T @ centred / len(centred)
    ridge = _SHRINKAGE * covariance.diagonal().mean() + _TINY
    return np.asarray(np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=np.float32)))


def _against_others(codes: Codes, own: Mask, diseased: Mask) -> tuple[Floats, float]:
    """Fisher's discriminant of the diseased cells and the other bags' cells, as the weights and offset of log odds."""
    cells, sides = codes.cells.values, np.stack([diseased, ~own]).astype(np.float32)
    means = sides @ cells / sides.sum(axis=1, keepdims=True).clip(min=1)
    direction = (means[0] - means[1]) / _shrunk(codes.variances) * diseased.any()
    slope, offset = _log_odds(cells @ direction, own, sides[0], sides[1])
    return slope * direction, offset


def _log_odds(along: Floats, own: Mask, diseased: Floats, ordinary: Floats) -> tuple[float, float]:
    """The slope and offset under two normal distributions of one width. Each cell has a weight on either side.

    The prior is the diseased share of the own bags' cells, up to a half.
    """
    many, few = float(ordinary.sum()), float(diseased.sum())
    high, low = float(diseased @ along) / (few + _TINY), float(ordinary @ along) / (many + _TINY)
    squares = float(diseased @ np.square(along - high) + ordinary @ np.square(along - low))
    slope = (high - low) / (squares / (few + many) + _TINY)
    prior = min(max(few / np.count_nonzero(own), _RAREST), 0.5)
    return slope, math.log(prior / (1 - prior)) - slope * (high + low) / 2


def _shrunk(variances: Floats) -> Floats:
    """Principal components are uncorrelated, so this is all that a discriminant needs of their covariance."""
    return np.asarray(variances + _SHRINKAGE * variances.mean() + _TINY)


def _by_class(cells: Bags, classes: Positions) -> Iterator[Mask]:
    return (cells.to_cells(classes == code) for code in range(classes.max() + 1))


def _sigmoid(odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-odds.clip(-40, 40))))


def _logit(shares: Floats) -> Floats:
    return np.asarray(np.log(shares / (1 - shares)))
