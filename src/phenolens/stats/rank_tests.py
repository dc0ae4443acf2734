"""Whether groups of patients or wells differ, by ranks, and false-discovery rates over many such tests."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its modules load on first use, so the workbench starts without them.
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_MOST_ORDERS = 20_000


def compare_groups(groups: Sequence[ArrayLike], *, paired: bool = False) -> tuple[str, float]:
    """The name of the fitting test and its two-sided p-value, NaN if a group has fewer than two values.

    With `paired`, each group holds the same units in the same order. Missing values are left out.

    >>> name, p = compare_groups([[1, 2, 3], [4, 5, 6]])
    >>> name, round(p, 3)
    ('Mann-Whitney', 0.1)
    """
    samples = [np.asarray(group, np.float64) for group in groups]
    complete = np.isfinite(samples).all(axis=0) if paired else None
    samples = [sample[np.isfinite(sample) if complete is None else complete] for sample in samples]
    two = len(samples) == 2
    name = ("Wilcoxon signed-rank" if two else "Friedman") if paired else "Mann-Whitney" if two else "Kruskal-Wallis"
    if min(map(len, samples)) < 2:
        return name, np.nan
    if not np.any(np.ptp(samples, axis=0) if paired else np.ptp(np.concatenate(samples))):
        return name, 1.0
    if two and not paired:
        # The normal approximation that ties would call for is far off in small cohorts.
        few = sum(map(len, samples)) <= 16 and len(set(np.concatenate(samples))) < sum(map(len, samples))
        method = scipy.stats.PermutationMethod(_MOST_ORDERS) if few else "auto"
        return name, float(scipy.stats.mannwhitneyu(*samples, method=method).pvalue)
    test = (scipy.stats.wilcoxon if two else scipy.stats.friedmanchisquare) if paired else scipy.stats.kruskal
    return name, float(test(*samples).pvalue)


def q_values(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's adjusted p-values. Missing ones stay missing, and do not count as tests.

    >>> q_values([0.01, np.nan, 0.04]).tolist()
    [0.02, nan, 0.04]
    """
    q = np.array(p, np.float64)
    # SciPy has this too, but importing its statistics takes longer than most of the commands that need it.
    falling = np.argsort(q)[: np.count_nonzero(~np.isnan(q))][::-1]
    q[falling] = np.minimum.accumulate(q[falling] * len(falling) / np.arange(len(falling), 0, -1))
    return q
