"""How much structure profiles have: how well known groups separate, and how many dimensions they fill."""

import numpy as np
import polars as pl

from phenolens.profiling.assess.draws import at_most
from phenolens.profiling.compare.metrics import Metric, find_metric, pairwise
from phenolens.profiling.compare.rows import Columns, Rows, Source

_MOST_ROWS = 3_000


def cluster_quality(table: Source, by: Columns, *, metric: str | Metric = "cosine", seed: int = 0) -> dict[str, float]:
    """`silhouette` (Rousseeuw 1987; higher is better) and `davies_bouldin` (1979; Euclidean, and lower is better).

    They are of the groups with two rows or more, and absent without two such groups. Of more than 3,000 rows, whole
    groups are sampled. A similarity s counts as the distance 1 - s.
    """
    from sklearn.metrics import davies_bouldin_score, silhouette_score

    rows, measure, random = Rows.of(table), find_metric(metric), np.random.default_rng(seed)
    groups = np.where(np.isfinite(measure.prepare(rows.values)).all(axis=1), rows.codes(by), -1)
    chosen = np.flatnonzero((groups >= 0) & (np.bincount(groups + 1)[groups + 1] > 1))
    if len(names := np.unique(groups[chosen])) < 2:
        return {}
    names = at_most(names, max(len(names) * _MOST_ROWS // len(chosen), 50), random)
    chosen = at_most(chosen[np.isin(groups[chosen], names)], _MOST_ROWS, random)
    distances = np.maximum((not measure.is_distance) - pairwise(rows.values[chosen], measure), 0)
    np.fill_diagonal(distances, 0)
    return {
        "silhouette": float(silhouette_score(distances, groups[chosen], metric="precomputed")),
        "davies_bouldin": float(davies_bouldin_score(rows.values[chosen], groups[chosen])),
    }


def cumulative_variance(table: Source) -> pl.DataFrame:
    """Each principal `component`'s `share` of the variance of the complete rows, and the `cumulative` share.

    >>> cumulative_variance(pl.DataFrame({"a": [-3, 3, 0, 0], "b": [0, 0, -1, 1]}))["cumulative"].to_list()
    [0.9, 1.0]
    """
    values = Rows.of(table).values
    values = values[np.isfinite(values).all(axis=1)]
    centred = values - values.mean(axis=0) if len(values) else values
    smaller = centred.T if len(centred) > centred.shape[1] else centred
    variances = np.linalg.eigvalsh(smaller @ smaller.T)[::-1]
    variances = variances[variances > 1e-12 * variances.max(initial=0)]
    share = variances / variances.sum()
    return pl.DataFrame({"component": np.arange(1, len(share) + 1), "share": share, "cumulative": share.cumsum()})
