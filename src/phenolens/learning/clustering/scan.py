"""Judging a range of numbers of clusters, by silhouette and by BIC."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phenolens.learning.clustering.fitting import fit_prepared, prepare, threads
from phenolens.learning.clustering.methods import SAMPLE, Method
from phenolens.learning.clustering.mixture import Floats, Mixture
from phenolens.learning.clustering.normalisation import Transform
from phenolens.learning.matrix import Features, Matrix
from phenolens.stats.sampling import spaced
from phenolens.stats.silhouette import silhouette

SILHOUETTE_SAMPLE = 3000
_SLIGHT_RIDGE = 1e-3


@dataclass(frozen=True)
class KScore:
    k: int
    silhouette: float | None
    """From -1 to 1; higher is better. None if all cells fell into one cluster, or each into its own."""
    bic: float | None
    """Lower is better. Only a mixture has one."""


def scan_k(
    features: Features,
    ks: Sequence[int],
    *,
    method: Method = "em",
    names: Sequence[str] | None = None,
    transform: Transform | None = None,
    seed: int = 0,
    workers: int = 1,
    check: Callable[[], None] = lambda: None,
    report: Callable[[int], None] = lambda done: None,
) -> list[KScore]:
    """Fit each k on the same `SAMPLE` of rows. The other arguments are those of `fit_clusters`."""
    cells = prepare(features, ks, method, names, transform, seed)
    sample = spaced(cells.matrix, SAMPLE)
    cells = replace(cells, matrix=sample, rows=np.arange(len(sample)), total=len(sample))
    judged, scores = spaced(cells.rows, SILHOUETTE_SAMPLE), list[KScore]()
    with threads(workers, check) as each:
        distances = _distances(sample[judged])
        for k in ks:
            check()
            found = fit_prepared(cells, k, method, seed, each)
            (present, codes), fitted = np.unique(found.clusters[judged], return_inverse=True), found.model.fitted
            apart = silhouette(distances, codes) if 1 < len(present) < len(codes) else None
            scores.append(KScore(k, apart, _bic(fitted, sample) if isinstance(fitted, Mixture) else None))
            report(len(scores))
    return scores


def _distances(matrix: Matrix) -> Floats:
    rows = matrix.astype(np.float64)
    squares = (rows**2).sum(axis=1)
    apart: Floats = -2 * rows @ rows.T
    apart += squares  # In place, as each copy is 72 MB.
    apart += squares[:, None]
    return np.sqrt(apart.clip(0, out=apart), out=apart)


def _bic(mixture: Mixture, matrix: Matrix) -> float:
    """Of the same clusters with one slight ridge. The fit's own ridge changes with k, and would sway the score."""
    relaxed, _ = mixture.improved(matrix, _SLIGHT_RIDGE)
    return float(mixture.parameters * np.log(len(matrix)) - 2 * relaxed.assign(matrix)[2].sum(dtype=np.float64))
