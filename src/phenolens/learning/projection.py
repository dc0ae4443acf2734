"""Laying cells out in two dimensions, by PCA or UMAP."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.learning.matrix import Matrix
from phenolens.learning.umap_process import NEIGHBOURS, umap_layout

FITTED_CELLS = 20_000
MOST_SPREADS = 6.0
_VOTERS = 5
_CELLS_PER_DISTRICT = 400


class Layout(NamedTuple):
    points: Matrix
    """(cells, 2)."""
    explained: tuple[float, ...] = ()
    """For PCA, each axis's share of the variance."""


def standardised(values: NDArray[np.floating]) -> Matrix:
    """One marker as asinh(value / median non-zero size), in standard deviations from its mean.

    So units do not matter, bright cells are on a logarithmic scale, and zeros and negatives are welcome.
    Values are held within `MOST_SPREADS`, and a missing one becomes 0.

    >>> standardised(np.array([0, 50, np.nan])).tolist()
    [-1.0, 1.0, 0.0]
    """
    scaled = values.astype(np.float32)
    known = np.isfinite(scaled)
    sizes = np.abs(scaled[known & (scaled != 0)])
    if not sizes.size:
        return np.zeros(len(values), np.float32)
    scaled = np.arcsinh(scaled / np.median(sizes[:: 1 + len(sizes) // FITTED_CELLS]))
    present = scaled[known]
    if present.min() == present.max():
        return np.zeros(len(values), np.float32)
    scaled = (scaled - present.mean()) / present.std()
    return np.asarray(np.where(known, scaled.clip(-MOST_SPREADS, MOST_SPREADS), 0))


def pca(matrix: Matrix) -> Layout:
    """The first two principal components of (cells, features). Each one's largest loading is positive."""
    _require(matrix, cells=3)
    mean = matrix.mean(axis=0)
    variances, vectors = np.linalg.eigh(matrix.T @ matrix / len(matrix) - np.outer(mean, mean))
    loadings = vectors[:, :-3:-1]
    loadings = loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), [0, 1]])
    return Layout(matrix @ loadings - mean @ loadings, tuple((variances[:-3:-1] / variances.sum()).tolist()))


def umap(matrix: Matrix, *, seed: int = 0, report: Callable[[str], None] = lambda stage: None) -> Layout:
    """UMAP of up to `FITTED_CELLS` cells drawn at random; each other cell is placed among its nearest of those.

    `report` hears the stage several times a second, and stops the work by raising.
    """
    _require(matrix, cells=2 * NEIGHBOURS)
    return on_a_sample(lambda fitted: umap_layout(fitted, seed, report), matrix, FITTED_CELLS, seed, report)


def on_a_sample(
    fit: Callable[[Matrix], Matrix],
    matrix: Matrix,
    most: int,
    seed: int,
    report: Callable[[str], None] = lambda stage: None,
) -> Layout:
    """`fit` lays out up to `most` rows drawn at random, and the others are placed among those."""
    fitted = np.sort(np.random.default_rng(seed).permutation(len(matrix))[:most])
    layout = fit(matrix[fitted])
    if len(fitted) == len(matrix):
        return Layout(layout)
    points = place(matrix, matrix[fitted], layout, report)
    points[fitted] = layout
    return Layout(points)


def place(matrix: Matrix, known: Matrix, layout: Matrix, report: Callable[[str], None] = lambda stage: None) -> Matrix:
    """Where cells belong in the `layout` of the `known` ones.

    Neighbours are sought only in a cell's own k-means district, which borrows the known cells around it.
    """
    from sklearn.cluster import KMeans
    from sklearn.neighbors import NearestNeighbors

    count = 1 + len(np.unique(known, axis=0)) // _CELLS_PER_DISTRICT
    districts = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(known)
    homes, nearby = districts.predict(matrix), districts.transform(known).argsort(axis=1)[:, :3]
    points = np.empty((len(matrix), 2), np.float32)
    for district in np.unique(homes):
        report(f"Placing the other cells: {district / count:.0%}")
        rows, members = np.flatnonzero(homes == district), np.flatnonzero((nearby == district).any(axis=1))
        search = NearestNeighbors(n_neighbors=min(_VOTERS, len(members)), algorithm="brute").fit(known[members])
        points[rows] = _consensus(layout[members[search.kneighbors(matrix[rows], return_distance=False)]])
    return points


def _consensus(votes: Matrix) -> Matrix:
    """The mean of (cells, votes, 2) near their medoid. A plain mean would strand cells between two islands."""
    apart = np.linalg.norm(votes[:, :, None] - votes[:, None], axis=3)
    weights = np.exp(-(apart[np.arange(len(votes)), apart.sum(axis=2).argmin(axis=1)] ** 2))[..., None]
    return np.asarray((votes * weights).sum(axis=1) / weights.sum(axis=1))


def _require(matrix: Matrix, cells: int) -> None:
    if len(matrix) < cells:
        raise InputError(f"This projection needs {cells} cells or more, and has {len(matrix)}. Choose a larger subset.")
    if np.count_nonzero(np.ptp(matrix, axis=0)) < 2:
        raise InputError("A projection needs two features that vary among these cells. Choose more features.")
