"""Statistics of points that each have a class. Points are (n, 2); codes count the classes from 0."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from phenolens.kernels import kernel, kernel_array

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

_GAP = 4  # In spacings between cells: tissue is taken to bridge a gap of twice this.
_MOST_SQUARES = 4096
_STREAMS = 16  # Of shuffles. It is fixed, so that the workers change nothing.


class Enrichment(NamedTuple):
    """Symmetric (class, class) arrays. All but the counts are NaN for a pair that chance never brings together."""

    observed: NDArray[np.int64]
    expected: Floats
    z: Floats
    p: Floats


def nearest_distances(points: Floats, targets: NDArray[np.bool_], workers: int = 1) -> Floats:
    """From each point to the nearest other point among the `targets`; NaN if there is none.

    >>> nearest_distances(np.array([[0, 0], [3, 4], [3, 5]]), np.array([True, False, False])).round(2).tolist()
    [nan, 5.0, 5.83]
    """
    tree, distances = KDTree(points[targets]), np.empty(len(points))
    distances[~targets] = tree.query(points[~targets], workers=workers)[0]
    distances[targets] = tree.query(points[targets], k=[2], workers=workers)[0][:, 0]
    return np.where(np.isfinite(distances), distances, np.nan)


def nearest_neighbours(points: Floats, count: int, workers: int = 1) -> NDArray[np.intp]:
    """For each point, itself and then its `count` nearest others, or as many as there are."""
    return np.asarray(KDTree(points).query(points, k=range(1, min(count + 1, len(points)) + 1), workers=workers)[1])


def pairs_within(points: Floats, radius: float) -> NDArray[np.intp]:
    return np.asarray(KDTree(points).query_pairs(radius, output_type="ndarray"))


def neighbour_pairs(nearest: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each pair of points once, of which one is among the other's `nearest_neighbours`."""
    own = np.arange(len(nearest))[:, None]
    pairs = np.sort((np.minimum(own, nearest) * len(own) + np.maximum(own, nearest))[own != nearest])
    distinct = pairs[np.diff(pairs, prepend=-1) > 0]  # `np.unique` hashes, which takes many times as long.
    return np.column_stack(np.divmod(distinct, len(own)))


def enrichment(
    pairs: NDArray[np.intp], codes: Codes, classes: int, *, permutations: int, seed: int, workers: int = 1
) -> Enrichment:
    """How often two classes are neighbours, against shuffles of the classes over the same points.

    `p` is two-sided, and never below 2 / (permutations + 1).
    """
    ends = kernel_array(pairs, np.uint32)

    def shuffled(rng: np.random.Generator, times: int) -> NDArray[np.int64]:
        ordered = np.zeros((times, classes, classes), np.int64)
        _count_shuffled(ends, codes.astype(np.uint16), rng, ordered)
        return _either_way(ordered)

    ordered = np.zeros((classes, classes), np.int64)
    _count_pairs(ends, kernel_array(codes, np.uint16), ordered)
    observed, shares = _either_way(ordered), np.diff(np.arange(_STREAMS + 1) * permutations // _STREAMS)
    with ThreadPoolExecutor(workers) as pool:
        null = np.concatenate(list(pool.map(shuffled, np.random.default_rng(seed).spawn(_STREAMS), shares)))
    tail = np.minimum((null >= observed).sum(axis=0), (null <= observed).sum(axis=0))
    spread = np.where(null.std(axis=0) > 0, null.std(axis=0), np.nan)
    z, p = (observed - null.mean(axis=0)) / spread, np.minimum(1, 2 * (tail + 1) / (permutations + 1))
    return Enrichment(observed, null.mean(axis=0), z, np.where(np.isnan(z), np.nan, p))


def _either_way(ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(ordered + ordered.swapaxes(-1, -2) * ~np.eye(ordered.shape[-1], dtype=np.bool_))


def compile_kernels() -> None:
    enrichment(np.array([[0, 1]]), np.arange(2), 2, permutations=1, seed=0)


@kernel
def _count_shuffled(
    pairs: NDArray[np.uint32], codes: NDArray[np.uint16], rng: np.random.Generator, counts: NDArray[np.int64]
) -> None:
    """Fisher and Yates's shuffle before each count. NumPy's rejects draws unpredictably, and takes thrice as long."""
    for shuffle in range(len(counts)):
        for last in range(len(codes) - 1, 0, -1):
            other = np.uint32(rng.random() * (last + 1))
            codes[last], codes[other] = codes[other], codes[last]
        _count_pairs(pairs, codes, counts[shuffle])


@kernel
def _count_pairs(pairs: NDArray[np.uint32], codes: NDArray[np.uint16], counts: NDArray[np.int64]) -> None:
    """Narrow codes keep the scattered look-ups in the cache."""
    for pair in range(len(pairs)):
        counts[codes[pairs[pair, 0]], codes[pairs[pair, 1]]] += 1


def surroundings(nearest: NDArray[np.intp], codes: Codes, classes: int) -> NDArray[np.float32]:
    """For each point, each class's share of its `nearest_neighbours`."""
    windows = codes[nearest]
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
