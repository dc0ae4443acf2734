"""Clusters as regions around typical cells, which lets any method's clusters be given to new cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.matrix import Matrix

_PROTOTYPES = 400
_CELLS_PER_PROTOTYPE = 10
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Prototypes:
    """A cell belongs to the cluster that owns the nearest centre."""

    centres: NDArray[np.floating]
    owners: NDArray[np.integer]

    @classmethod
    def of_clusters(cls, matrix: Matrix, clusters: NDArray[np.integer], seed: int) -> "Prototypes":
        """Cover each of the clusters 0, 1, ... with k-means centres, more for a larger one."""
        parts = []
        for number in range(clusters.max() + 1):
            own = matrix[clusters == number]
            wanted = max(5, round(_PROTOTYPES * len(own) / len(matrix)))
            count = min(wanted, len(own) // _CELLS_PER_PROTOTYPE, len(np.unique(own, axis=0)))
            parts.append(k_means(own, max(1, count), seed).centres)
        return cls(np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts]))

    @property
    def size(self) -> int:
        return int(self.owners.max()) + 1

    def assign(self, matrix: Matrix) -> tuple[NDArray[np.int32], Matrix | None, Matrix]:
        """For each row: its cluster, no probability, and minus its squared distance from the nearest centre."""
        centres = self.centres.astype(np.float32)
        clusters, closeness = np.empty(len(matrix), np.int32), np.empty(len(matrix), np.float32)
        for start in range(0, len(matrix), _BLOCK):
            rows = slice(start, start + _BLOCK)
            nearest = (matrix[rows] @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            clusters[rows], closeness[rows] = self.owners[nearest], -((matrix[rows] - centres[nearest]) ** 2).sum(1)
        return clusters, None, closeness

    def reordered(self, order: NDArray[np.intp]) -> "Prototypes":
        return Prototypes(self.centres, np.argsort(order)[self.owners])


def k_means(matrix: Matrix, k: int, seed: int, *, starts: int = 1) -> Prototypes:
    """The best of several starts. There must be `k` different rows."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    # OpenMP's threads would add in an order that varies from run to run.
    with threadpool_limits(1, user_api="openmp"):
        return Prototypes(KMeans(k, n_init=starts, random_state=seed).fit(matrix).cluster_centers_, np.arange(k))
