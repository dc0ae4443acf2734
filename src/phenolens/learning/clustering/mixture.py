"""A Gaussian mixture with full covariances, fitted by expectation maximisation (Dempster et al. 1977).

A component's log density is linear in a cell's terms 1, x_i and x_i x_j, and the sums that update it are
of the same terms. So an iteration is two float32 matrix products on blocks of cells that stay in the cache,
and nothing of size cells x components is ever held.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.matrix import Matrix

Floats = NDArray[np.float64]
Map = Callable[..., Iterator[Any]]

_BLOCK_VALUES = 300_000
_CHUNK = 32_768  # Cells in a task. It is fixed, so that sums are added in one order whatever the workers.
_LEAST_LOG = np.float32(-40)  # Smaller shares would underflow to denormal numbers, which are very slow.
_PRIOR_CELLS = 1e-6  # Keeps a component that lost all its cells defined.


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def of_clusters(cls, matrix: Matrix, clusters: NDArray[np.integer], ridge: float) -> "Mixture":
        """One component for each number in `clusters`."""
        groups = [matrix[clusters == number].astype(np.float64) for number in np.unique(clusters)]
        covariances = np.array([np.atleast_2d(np.cov(group.T, bias=True)) for group in groups])
        weights = np.array([len(group) for group in groups]) / len(matrix)
        means = np.array([group.mean(axis=0) for group in groups])
        return cls(weights, means, covariances + ridge * np.eye(matrix.shape[1]))

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def parameters(self) -> int:
        """How many are free."""
        return self.size * _term_count(self.means.shape[1]) - 1

    def assign(self, matrix: Matrix) -> tuple[NDArray[np.int32], Matrix | None, Matrix]:
        """For each row: its likeliest component, that one's probability, and the mixture's log density."""
        centre, coefficients = self._linear_form()
        clusters, (sure, densities) = np.empty(len(matrix), np.int32), np.empty((2, len(matrix)), np.float32)
        for rows, terms in _blocks(matrix, centre):
            shares, densities[rows] = _expect(coefficients, terms)
            clusters[rows], sure[rows] = shares.argmax(axis=0), shares.max(axis=0)
        return clusters, sure, densities

    def reordered(self, order: NDArray[np.intp]) -> "Mixture":
        return Mixture(self.weights[order], self.means[order], self.covariances[order])

    def improved(self, matrix: Matrix, ridge: float, each: Map = map) -> tuple["Mixture", float]:
        """The mixture after one iteration, and the mean log-likelihood before it."""
        centre, coefficients = self._linear_form()
        chunks = [matrix[start : start + _CHUNK] for start in range(0, len(matrix), _CHUNK)]
        sums, likelihood = map(sum, zip(*each(partial(_sums, centre, coefficients), chunks), strict=True))
        assert isinstance(sums, np.ndarray)
        width = matrix.shape[1]
        counts = sums[:, 0] + _PRIOR_CELLS
        moments = sums / counts[:, None]
        means, products = moments[:, 1 : 1 + width], np.empty_like(self.covariances)
        first, second = np.triu_indices(width)
        products[:, first, second] = products[:, second, first] = moments[:, 1 + width :]
        covariances = products - means[:, :, None] * means[:, None] + ridge * np.eye(width)
        return Mixture(counts / counts.sum(), means + centre, covariances), likelihood / len(matrix)

    def _linear_form(self) -> tuple[Matrix, Matrix]:
        """A centre, and each component's weighted log density as coefficients of the terms around it.

        Without centring, float32 would lose the difference between large terms.
        """
        centre = (self.weights @ self.means).astype(np.float32)
        means, precisions, width = self.means - centre, np.linalg.inv(self.covariances), len(centre)
        linear = np.einsum("kij,kj->ki", precisions, means)
        spread = np.linalg.slogdet(self.covariances).logabsdet + width * np.log(2 * np.pi)
        constant = np.log(self.weights) - (spread + (linear * means).sum(axis=1)) / 2
        first, second = np.triu_indices(width)
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        return centre, np.column_stack([constant, linear, quadratic]).astype(np.float32)


class Fit(NamedTuple):
    mixture: Mixture
    likelihood: float
    """The mean log-likelihood of a cell, at the start of the last iteration."""
    iterations: int


def expectation_maximisation(
    matrix: Matrix, start: Mixture, *, ridge: float, tolerance: float = 1e-4, iterations: int = 200, each: Map = map
) -> Fit:
    """Iterate until the mean log-likelihood moves by less than `tolerance`.

    `ridge` is added to every variance. `each` maps a function over chunks of cells, and may use threads.

    >>> cells = np.array([[0], [1], [10], [11]], np.float32)
    >>> start = Mixture.of_clusters(cells, np.array([0, 0, 0, 1]), ridge=1)
    >>> expectation_maximisation(cells, start, ridge=1).mixture.means.round(2).tolist()
    [[0.5], [10.5]]
    """
    fit = Fit(start, -np.inf, 0)
    while fit.iterations < iterations:
        earlier, fit = fit, Fit(*fit.mixture.improved(matrix, ridge, each), fit.iterations + 1)
        if abs(fit.likelihood - earlier.likelihood) < tolerance:
            break
    return fit


def _sums(centre: Matrix, coefficients: Matrix, matrix: Matrix) -> tuple[Floats, float]:
    """Each component's sums of the terms, weighted by its share of each cell, and the log-likelihood."""
    sums, likelihood = np.zeros(coefficients.shape), 0.0
    for _, terms in _blocks(matrix, centre):
        shares, densities = _expect(coefficients, terms)
        sums += shares @ terms.T
        likelihood += float(densities.sum())
    return sums, likelihood


def _expect(coefficients: Matrix, terms: Matrix) -> tuple[Matrix, Matrix]:
    """The components' shares of the cells, as (components, cells), and each cell's log density."""
    shares = coefficients @ terms
    peaks = shares.max(axis=0)
    shares -= peaks
    np.exp(np.maximum(shares, _LEAST_LOG, out=shares), out=shares)
    totals = shares.sum(axis=0)
    shares /= totals
    return shares, peaks + np.log(totals)


def _blocks(matrix: Matrix, centre: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Rows, and their terms as (terms, cells). The array is used again for the next block."""
    width, count = len(centre), _term_count(len(centre))
    step = max(256, _BLOCK_VALUES // count // 16 * 16)
    terms = np.ones((count, min(step, len(matrix))), np.float32)
    for start in range(0, len(matrix), step):
        cells = matrix[start : start + step]
        terms = terms[:, : len(cells)]
        values = np.subtract(cells.T, centre[:, None], out=terms[1 : 1 + width])
        row = 1 + width
        for feature in range(width):
            np.multiply(values[feature], values[feature:], out=terms[row : row + width - feature])
            row += width - feature
        yield slice(start, start + step), terms


def _term_count(width: int) -> int:
    return (width + 1) * (width + 2) // 2
