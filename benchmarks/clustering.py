"""EM beside scikit-learn's, a million cells to convergence, and clusters against known cell types.

python benchmarks/clustering.py speed [--repeats 3]
python benchmarks/clustering.py accuracy DATA [--seeds 10] [--method em]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from phenolens.learning.clustering import CLUSTERERS, fit_clusters
from phenolens.learning.clustering.mixture import Mixture, expectation_maximisation
from phenolens.tasks.runner import available_cores

FEATURES, K, ITERATIONS, RIDGE = 12, 8, 20, 1e-3


def planted(cells):
    """Overlapping types of unequal sizes, each with its own covariance."""
    rng = np.random.default_rng(0)
    types = rng.choice(K, cells, p=np.arange(1, K + 1) / (K * (K + 1) / 2))
    values = rng.standard_normal((cells, FEATURES), np.float32)
    for number in range(K):
        shape = rng.normal(0, 0.06, (FEATURES, FEATURES)) + 0.25 * np.eye(FEATURES)
        values[types == number] = values[types == number] @ shape + rng.random(FEATURES)
    return values, types


def timed(work, repeats):
    """The result, and the least CPU and wall seconds."""
    times = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return result, *np.min(times, axis=0)


def speed(repeats):
    cells, _ = planted(300_000)
    start = Mixture.of_clusters(cells[:800], np.arange(800) % K, RIDGE)
    given = {"weights": start.weights, "means": start.means, "precisions": np.linalg.inv(start.covariances)}
    given = {f"{name}_init": values.astype(np.float32) for name, values in given.items()}
    peer = GaussianMixture(K, tol=0, max_iter=ITERATIONS, reg_covar=RIDGE, init_params="random_from_data", **given)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit, ours, _ = timed(
            lambda: expectation_maximisation(cells, start, ridge=RIDGE, tolerance=0, iterations=ITERATIONS), repeats
        )
        _, theirs, _ = timed(lambda: peer.fit(cells), repeats)
    print(f"| 300,000 x {FEATURES}, k = {K}, {ITERATIONS} iterations from one start | CPU, s | Log-likelihood |")
    print(f"|---|---|---|\n| Phenolens | {ours:.2f} | {fit.likelihood:.5f} |")
    print(f"| scikit-learn | {theirs:.2f}, or {theirs / ours:.1f} times as long | {peer.lower_bound_:.5f} |")

    cells, types = planted(1_000_000)
    intensities = 10 ** (2 + cells)
    found, cpu, wall = timed(lambda: fit_clusters(intensities, K, workers=available_cores()), repeats)
    print(f"\nNormalising 1,000,000 x {FEATURES}, fitting to convergence and assigning takes {wall:.2f} s, and")
    print(
        f"{cpu:.2f} CPU-s. The planted types' adjusted Rand index is {adjusted_rand_score(types, found.clusters):.3f}."
    )


def labelled_tables(data):
    folder = data / "tissue" / "labelled-tables"
    risom, keren, schurch = (
        pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None)
        for name in ("mibi_dcis_risom", "mibi_tnbc_keren_p6", "codex_crc_schurch_reg009A")
    )
    yield "mibi_dcis_risom", risom.drop("CellType"), risom["CellType"]
    yield "mibi_tnbc_keren_p6", keren[:, "dsDNA":"HLA_Class_1"].drop("Background"), keren["cellType"]
    yield "codex_crc_schurch", schurch.select(pl.col("^.*:Cyc_.*$")), schurch["ClusterName"]


def accuracy(data, seeds, method):
    print(f"{'Table':20} {'k':>3} {'Mean':>6} {'95% interval':>15} {'Range':>15} {'Seed 0':>7}")
    for name, markers, types in labelled_tables(data):
        k = types.n_unique()
        fits = (fit_clusters(markers, k, method=method, seed=seed, workers=available_cores()) for seed in range(seeds))
        scores = [adjusted_rand_score(types, found.clusters) for found in fits]
        low, high = stats.t.interval(0.95, seeds - 1, np.mean(scores), stats.sem(scores))
        print(
            f"{name:20} {k:3} {np.mean(scores):6.3f} {low:6.3f} to {high:.3f} "
            f"{min(scores):6.3f} to {max(scores):.3f} {scores[0]:7.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--method", choices=CLUSTERERS, default="em")
    options = parser.parse_args()
    if options.what == "speed":
        speed(options.repeats)
    else:
        accuracy(options.data, options.seeds, options.method)
