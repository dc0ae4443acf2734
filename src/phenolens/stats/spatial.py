"""Statistics of points that each have a class. Points are (n, 2); codes count the classes from 0."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from phenolens.kernels import kernel, kernel_array

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

_GAP = 4  # In spacings between cells: tissue is taken to bridge a gap of twice this.
_MOST_SQUARES = 4096


class Enrichment(NamedTuple):
    """Symmetric (class, class) arrays. All but the counts are NaN for a pair that chance never brings together."""

    observed: NDArray[np.int64]
    expected: Floats
    z: Floats
    p: Floats


def nearest_distances(points: Floats, targets: NDArray[np.bool_]) -> Floats:
    """From each point to the nearest other point among the `targets`; NaN if there is none.

    >>> nearest_distances(np.array([[0, 0], [3, 4], [3, 5]]), np.array([True, False, False])).round(2).tolist()
    [nan, 5.0, 5.83]
    """
    tree, distances = KDTree(points[targets]), np.empty(len(points))
    distances[~targets] = tree.query(points[~targets])[0]
    distances[targets] = tree.query(points[targets], k=[2])[0][:, 0]
    return np.where(np.isfinite(distances), distances, np.nan)


def nearest_neighbours(points: Floats, count: int) -> NDArray[np.intp]:
    """For each point, itself and then its `count` nearest others, or as many as there are."""
    return np.asarray(KDTree(points).query(points, k=range(1, min(count + 1, len(points)) + 1))[1])


def neighbour_pairs(points: Floats, *, count: int, radius: float | None = None) -> NDArray[np.intp]:
    """Each pair of neighbours once: those within `radius`, or else those where one is among the other's nearest."""
    if radius is not None:
        return np.asarray(KDTree(points).query_pairs(radius, output_type="ndarray"))
    own, other = np.arange(len(points))[:, None], nearest_neighbours(points, count)
    pairs = np.sort((np.minimum(own, other) * len(points) + np.maximum(own, other))[own != other])
    distinct = pairs[np.diff(pairs, prepend=-1) > 0]  # `np.unique` hashes, which takes many times as long.
    return np.column_stack(np.divmod(distinct, len(points)))


def enrichment(pairs: NDArray[np.intp], codes: Codes, classes: int, *, permutations: int, seed: int) -> Enrichment:
    """How often two classes are neighbours, against shuffles of the classes over the same points.

    `p` is two-sided, and never below 2 / (permutations + 1).
    """
    ends, labels = kernel_array(pairs, np.uint32), codes.astype(np.intp)  # NumPy shuffles whole words fastest.

    def count(arranged: Codes) -> NDArray[np.int64]:
        ordered = np.zeros((classes, classes), np.int64)
        _count_pairs(ends, kernel_array(arranged, np.uint16), ordered)
        return np.asarray(ordered + ordered.T - np.diag(ordered.diagonal()))

    rng, observed = np.random.default_rng(seed), count(labels)
    null = np.array([count(rng.permutation(labels)) for _ in range(permutations)])
    tail = np.minimum((null >= observed).sum(axis=0), (null <= observed).sum(axis=0))
    spread = np.where(null.std(axis=0) > 0, null.std(axis=0), np.nan)
    z, p = (observed - null.mean(axis=0)) / spread, np.minimum(1, 2 * (tail + 1) / (permutations + 1))
    return Enrichment(observed, null.mean(axis=0), z, np.where(np.isnan(z), np.nan, p))


def compile_kernels() -> None:
    _count_pairs(np.zeros((1, 2), np.uint32), np.zeros(1, np.uint16), np.zeros((1, 1), np.int64))


@kernel
def _count_pairs(pairs: NDArray[np.uint32], codes: NDArray[np.uint16], counts: NDArray[np.int64]) -> None:
    """Narrow codes keep the scattered look-ups in the cache."""
    for pair in range(len(pairs)):
        counts[codes[pairs[pair, 0]], codes[pairs[pair, 1]]] += 1


def surroundings(points: Floats, codes: Codes, classes: int, *, count: int) -> NDArray[np.float32]:
    """For each point, each class's share of the window that it makes with its `count` nearest others."""
    windows = codes[nearest_neighbours(points, count)]
    return np.column_stack([(windows == code).mean(axis=1, dtype=np.float32) for code in range(classes)])


def covered_area(points: Floats) -> float:
    """The area of the tissue that the points fill: their outline, with holes wider than 8 spacings left open.

    The spacing is that of a square grid as dense as the points typically are. NaN for fewer than 10 points.
    """
    import cv2

    if len(points) < 10:
        return np.nan
    sample = points[:: max(1, len(points) // 20_000)]
    spacing = float(np.median(KDTree(points).query(sample, k=[9])[0]) * np.sqrt(np.pi / 8))
    if not spacing:
        return np.nan
    step = max(spacing / 4, float(np.ptp(points, axis=0).max()) / _MOST_SQUARES)
    reach, rim = _GAP * spacing / step, spacing / step / 2
    squares = ((points - points.min(axis=0)) / step + reach + 2).astype(np.intp)
    empty = np.ones(squares.max(axis=0) + int(reach) + 3, np.uint8)
    empty[tuple(squares.T)] = 0
    grown = (cv2.distanceTransform(empty, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= reach).astype(np.uint8)
    return np.count_nonzero(cv2.distanceTransform(grown, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > reach - rim) * step**2
