"""The ways to find k clusters, in one table by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError, counted
from phenolens.learning.clustering.k_means import different_rows, k_means, nearest_centres
from phenolens.learning.clustering.mixture import Map, Mixture, expectation_maximisation
from phenolens.learning.clustering.prototypes import Prototypes
from phenolens.learning.matrix import Matrix
from phenolens.stats.sampling import spaced

RIDGE = 0.6
"""Added to each variance, as a share of the variance within k-means clusters.

Markers pile up at their background, and a weaker ridge spends components on those piles instead of on cell types.
"""
STARTS = 5
SAMPLE = 20_000
NEIGHBOURS = 15

_LEAST_RIDGE = 1e-4  # Float32 terms cannot resolve narrower components.
_WEAKENINGS = (1, 4, 16)
_FAIR_PART = 0.25
_GRAPH_SAMPLE = 10_000


@dataclass(frozen=True)
class Task:
    """`matrix` is normalised, and its rows are in an order that follows from their values and the seed alone."""

    matrix: Matrix
    k: int
    seed: int
    each: Map = map

    def sample(self, most: int = SAMPLE) -> Matrix:
        """Evenly spaced rows, with `k` different ones among them."""
        for cells in (spaced(self.matrix, max(most, 10 * self.k)), self.matrix):
            if (different := different_rows(cells, self.k)) == self.k:
                return cells
        raise InputError(
            f"These cells have only {counted(different, 'different profile')}, too few for {self.k} clusters. "
            "Ask for fewer clusters, or choose more cells or features."
        )


def em(task: Task) -> Mixture:
    """Several k-means starts are each fitted on a sample, and the likeliest goes on with all the cells.

    With few features the ridge can blur two components into one. Such fits are passed over and, if all are
    such, the ridge is weakened, so that there are as many clusters as were asked for.
    """
    sample = task.sample()
    seeds = np.random.SeedSequence(task.seed).generate_state(STARTS).tolist()
    numbers = np.arange(task.k)
    starts = list(task.each(lambda seed: Prototypes(k_means(sample, task.k, seed), numbers).assign(sample), seeds))
    within = min(-float(closeness.mean()) for _, _, closeness in starts) / sample.shape[1]
    for weakening in _WEAKENINGS:
        ridge = max(RIDGE * within / weakening, _LEAST_RIDGE)
        mixtures = [Mixture.of_clusters(sample, clusters, ridge) for clusters, _, _ in starts]
        fits = task.each(partial(expectation_maximisation, sample, ridge=ridge), mixtures)
        if distinct := [fit for fit in fits if _is_distinct(fit.mixture, sample)]:
            best: Mixture = max(distinct, key=lambda fit: fit.likelihood).mixture
            final = expectation_maximisation(task.matrix, best, ridge=ridge, each=task.each).mixture
            return final if _is_distinct(final, sample) else best
    return mixtures[0]


def _is_distinct(mixture: Mixture, sample: Matrix) -> bool:
    """Whether each component is the likeliest one for a fair part of the cells that it has a share in."""
    won = np.bincount(mixture.assign(sample)[0], minlength=mixture.size)
    return bool((won >= np.maximum(1, _FAIR_PART * mixture.weights * len(sample))).all())


def kmeans(task: Task) -> Prototypes:
    centres = k_means(task.sample(5 * SAMPLE), task.k, task.seed, starts=STARTS, each=task.each)
    return Prototypes(centres, np.arange(task.k))


def graph(task: Task) -> Prototypes:
    """Spectral clustering (Ng et al. 2001) of a sample's graph of nearest neighbours.

    As in PhenoGraph, an edge weighs the share of neighbours that its two cells have in common.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh
    from sklearn.neighbors import kneighbors_graph

    sample = np.unique(task.sample(_GRAPH_SAMPLE), axis=0)  # Copies of a cell would be its only neighbours.
    size = len(sample)
    if size <= max(task.k + 1, NEIGHBOURS):
        raise InputError(f"A graph of {counted(size, 'different cell')} is too small. Use the method em or kmeans.")
    near = kneighbors_graph(sample, NEIGHBOURS, include_self=True)
    weights = (near @ near.T).multiply(near.maximum(near.T)).tocsr()
    weights.data /= 2 * NEIGHBOURS - weights.data
    # A faint edge between all cells (Amini et al. 2013) keeps tiny islands from becoming clusters of their own.
    degrees = weights @ np.ones(size)
    faint = 0.05 * degrees.mean()
    factors = 1 / np.sqrt(degrees + faint)

    def spread(vector: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(factors * (weights @ (factors * vector) + faint * np.mean(factors * vector)))

    start = np.random.default_rng(task.seed).random(size)
    places = eigsh(LinearOperator((size, size), spread, dtype=float), task.k, which="LA", v0=start, tol=1e-4)[1]
    places = (places / np.linalg.norm(places, axis=1, keepdims=True)).astype(np.float32)
    clusters = nearest_centres(places, k_means(places, task.k, task.seed, starts=STARTS, each=task.each))
    return Prototypes.of_clusters(sample, np.unique(clusters, return_inverse=True)[1], task.seed)


CLUSTERERS: dict[str, Callable[[Task], Mixture | Prototypes]] = {"em": em, "kmeans": kmeans, "graph": graph}

Method = str | Callable[[Matrix, int, int], ArrayLike]
"""A key of `CLUSTERERS`, or your own function of (normalised matrix, k, seed) that gives each row a whole number.

A negative number is no cluster.
"""
