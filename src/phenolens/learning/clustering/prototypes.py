"""Clusters as regions around typical cells, which lets any method's clusters be given to new cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.clustering.k_means import different_rows, k_means, nearest_centres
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
            count = different_rows(own, min(wanted, len(own) // _CELLS_PER_PROTOTYPE))
            parts.append(k_means(own, max(1, count), seed))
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
            nearest = nearest_centres(matrix[rows], centres)
            clusters[rows], closeness[rows] = self.owners[nearest], -((matrix[rows] - centres[nearest]) ** 2).sum(1)
        return clusters, None, closeness

    def reordered(self, order: NDArray[np.intp]) -> "Prototypes":
        return Prototypes(self.centres, np.argsort(order)[self.owners])
