"""From a table of features to clusters, with a result that depends on the seed but not on workers or row order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, counted, listing
from phenolens.learning.clustering.methods import CLUSTERERS, Method, Task
from phenolens.learning.clustering.mixture import Map
from phenolens.learning.clustering.model import NO_CLUSTER, UNUSUAL, Clustering, Space, spread_out
from phenolens.learning.clustering.normalisation import TRANSFORMS, WORDS, Scale, Transform, choose_transform
from phenolens.learning.clustering.prototypes import Prototypes
from phenolens.learning.matrix import Features, Matrix, feature_matrix
from phenolens.stats.sampling import spaced

MOST_CLUSTERS = 200
MOST_FITTED = 1_000_000
MOST_FEATURES, PRINCIPAL_AXES = 80, 40  # A full covariance grows with the square of the features.

_SCALE_SAMPLE = 200_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Clustered:
    model: Clustering
    clusters: NDArray[np.int32]
    """For each row, from 0 for the largest cluster; `NO_CLUSTER` if it lacks a value."""
    probabilities: Matrix | None
    notes: list[str]
    """What was left out."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """The rows that have all their values, normalised and in the order of `Task.matrix`."""

    matrix: Matrix
    rows: NDArray[np.intp]
    total: int
    space: Space
    normalisation: str
    notes: list[str]


def fit_clusters(
    features: Features,
    k: int,
    *,
    method: Method = "em",
    names: Sequence[str] | None = None,
    transform: Transform | None = None,
    seed: int = 0,
    workers: int = 1,
    check: Callable[[], None] = lambda: None,
) -> Clustered:
    """Cluster the rows of a table or an array. `names` picks a table's columns, or names an array's.

    `transform` is by default chosen from the data. `check` is called often, and stops the work by raising.

    >>> fit_clusters([[10], [900], [11], [1000], [12]], 2).clusters.tolist()
    [0, 1, 0, 1, 0]
    """
    cells = prepare(features, [k], method, names, transform, seed)
    with threads(workers, check) as each:
        return fit_prepared(cells, k, method, seed, each)


def prepare(
    features: Features,
    ks: Sequence[int],
    method: Method,
    names: Sequence[str] | None,
    transform: Transform | None,
    seed: int,
) -> Prepared:
    if isinstance(method, str) and method not in CLUSTERERS:
        raise InputError(f"There is no clustering method '{method}'. Choose from: {listing(CLUSTERERS)}.")
    if transform is not None and transform not in TRANSFORMS:
        raise InputError(f"There is no transform '{transform}'. Choose from: {listing(TRANSFORMS)}.")
    if not ks or min(ks) < 2 or max(ks) > MOST_CLUSTERS:
        raise InputError(f"The number of clusters must be from 2 to {MOST_CLUSTERS}.")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1:,}.")
    matrix, names = feature_matrix(features, names)
    if len(matrix) < max(ks):
        raise InputError(f"{counted(len(matrix), 'cell')} cannot make {max(ks)} clusters. Choose more cells.")
    rows, columns, notes = _usable(matrix, names, max(ks))
    usable = matrix if (len(rows), len(columns)) == matrix.shape else matrix[np.ix_(rows, columns)]
    order = _canonical_order(usable, seed)
    usable = usable[order]
    sample = spaced(usable, _SCALE_SAMPLE)
    transform, reason = (transform, "") if transform else choose_transform(sample)
    scales = {
        names[column]: Scale.fit(few if np.ptp(few) else every, transform)
        for column, few, every in zip(columns, sample.T, usable.T, strict=True)
    }
    space, words = Space(scales=scales), WORDS[transform] + (f", as {reason}" if reason else "")
    if len(scales) > MOST_FEATURES:
        axes = np.linalg.eigh(np.cov(space.apply(spaced(sample, 20_000)).T)).eigenvectors[:, ::-1]
        space = Space(scales=scales, axes=axes[:, :PRINCIPAL_AXES].round(6).tolist())
        words += f"; then the first {PRINCIPAL_AXES} principal components"
    return Prepared(space.apply(usable), rows[order], len(matrix), space, words, notes)


def fit_prepared(cells: Prepared, k: int, method: Method, seed: int, each: Map) -> Clustered:
    notes = list(cells.notes)
    if isinstance(method, str):
        fitted = CLUSTERERS[method](Task(spaced(cells.matrix, MOST_FITTED), k, seed, each))
        found, sure, usual = fitted.assign(cells.matrix)
    else:
        fitted, found = _own(method, cells.matrix, k, seed)
        nearest, sure, usual = fitted.assign(cells.matrix)
        notes.append(
            f"On other cells, prototypes stand in for the method; here they agree on {np.mean(nearest == found):.0%}."
        )
    counts = np.bincount(found[found >= 0], minlength=fitted.size)
    if (filled := np.count_nonzero(counts)) < k and isinstance(method, str):
        notes.append(f"Only {filled} of the {k} clusters have cells. The data hold fewer groups than that.")
    order = np.argsort(-counts, kind="stable")
    model = Clustering(
        method=method if isinstance(method, str) else getattr(method, "__name__", "own"),
        seed=seed,
        space=cells.space,
        normalisation=cells.normalisation,
        clusters=Clustering.saved(fitted.reordered(order)),
        least_usual=float(np.quantile(spaced(usual, _SCALE_SAMPLE), UNUSUAL, method="lower")),
    )
    clusters, probabilities = np.full(cells.total, NO_CLUSTER, np.int32), np.full(cells.total, np.nan, np.float32)
    clusters[cells.rows] = np.append(np.argsort(order), NO_CLUSTER)[found]
    if sure is not None:
        probabilities[cells.rows] = sure
    return Clustered(model, clusters, None if sure is None else probabilities, notes)


@contextmanager
def threads(workers: int, check: Callable[[], None]) -> Iterator[Map]:
    """A `map` on a pool. BLAS is held to one thread, as its own would split the sums by the number of cores."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(workers) as pool:

        def each(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
            for result in (pool.map if workers > 1 and len(items) > 1 else map)(function, items):
                check()
                yield result

        yield each


def _usable(matrix: Matrix, names: Sequence[str], least: int) -> tuple[NDArray[np.intp], NDArray[np.intp], list[str]]:
    """The rows and columns that can be clustered, and what is said of the others."""
    varied = np.fmax.reduce(matrix, axis=0) > np.fmin.reduce(matrix, axis=0)
    missing = np.isnan(matrix) & varied
    whole, notes = np.ones(len(matrix), np.bool_), []
    if missing.any():
        whole, gaps = ~missing.any(axis=1), missing.sum(axis=0)
        worst = listing(f"{names[at]} ({gaps[at]:,})" for at in np.argsort(-gaps, kind="stable") if gaps[at])
        if np.count_nonzero(whole) < least:
            raise InputError(f"Too few cells have a value of every feature. Leave out those that are missing: {worst}.")
        notes.append(f"No cluster for {counted(int((~whole).sum()), 'cell')} with missing values, in {worst}.")
        varied &= np.ptp(matrix[whole], axis=0) > 0
    if not varied.any():
        raise InputError(f"No feature varies among these cells: {listing(names)}. Choose other features or cells.")
    if not varied.all():
        notes.append(f"Left out, as constant or empty: {listing(np.compress(~varied, names))}.")
    return np.flatnonzero(whole), np.flatnonzero(varied), notes


def _canonical_order(matrix: Matrix, seed: int) -> NDArray[np.intp]:
    """Rows by a hash of their values: a shuffle that forgets the order in which they came."""
    keys = np.full(len(matrix), np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    for column in matrix.view(np.uint32).T:
        keys ^= column
        keys *= _MIXER
        keys ^= keys >> np.uint64(29)
    return np.argsort(keys)


def _own(
    method: Callable[[Matrix, int, int], Any], matrix: Matrix, k: int, seed: int
) -> tuple[Prototypes, NDArray[np.int32]]:
    numbers = np.asarray(method(matrix.copy(), k, seed))
    if numbers.shape != (len(matrix),) or numbers.dtype.kind not in "iu" or numbers.max() < 0:
        raise InputError(
            f"Your method must give a whole number for each of the {len(matrix):,} rows, not all negative."
        )
    kept = numbers >= 0
    _, firsts, codes = np.unique(numbers[kept], return_index=True, return_inverse=True)
    if len(firsts) > MOST_CLUSTERS:
        raise InputError(f"Your method gave {len(firsts):,} clusters. There can be {MOST_CLUSTERS} at most.")
    sample = np.union1d(spaced(np.arange(len(codes)), 50_000), firsts)
    prototypes = Prototypes.of_clusters(matrix[kept][sample], codes[sample], seed)
    return prototypes, spread_out(codes.astype(np.int32), kept, NO_CLUSTER)
