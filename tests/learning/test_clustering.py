import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

from phenolens import InputError
from phenolens.learning.clustering import CLUSTERERS, Clustering, fit_clusters, scan_k
from phenolens.learning.clustering.k_means import _lloyd, k_means, nearest_centres
from phenolens.learning.clustering.mixture import Mixture, expectation_maximisation


def planted(cells=1200, seed=0):
    """Raw intensities of four types, from the commonest down, each bright in its own marker."""
    rng = np.random.default_rng(seed)
    types = rng.choice(4, cells, p=[0.5, 0.28, 0.15, 0.07])
    return np.exp(rng.normal(5, 0.3, (cells, 4)) + 3 * np.eye(4)[types]), types


def test_em_follows_scikit_learn_from_the_same_start():
    rng = np.random.default_rng(0)
    cells = (rng.normal(size=(40_000, 3)) @ rng.random((3, 3)) + 2 * rng.integers(2, size=(40_000, 3))).astype("f4")
    start = Mixture.of_clusters(cells[:60], np.arange(60) % 3, 0.01)
    ours = expectation_maximisation(cells, start, ridge=0.01, tolerance=0, iterations=8)
    given = {"weights_init": start.weights, "means_init": start.means, "init_params": "random"}
    peer = GaussianMixture(
        3, tol=0, max_iter=8, reg_covar=0.01, precisions_init=np.linalg.inv(start.covariances), **given
    )
    with pytest.warns(ConvergenceWarning):
        peer.fit(cells.astype(float))
    assert ours.likelihood == pytest.approx(peer.lower_bound_, abs=1e-5)
    assert np.allclose(ours.mixture.covariances, peer.covariances_, atol=1e-4)
    assert np.allclose(ours.mixture.assign(cells)[1], peer.predict_proba(cells).max(axis=1), atol=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_k_means_ends_as_tight_as_scikit_learns(weighted):
    rng = np.random.default_rng(0)
    cells = (1000 + rng.normal(size=(20, 5))[rng.integers(20, size=1500)] + rng.normal(0, 0.3, (1500, 5))).astype("f4")
    weights = rng.geometric(0.2, 1500) if weighted else np.ones(1500, int)
    ours, theirs = [], []
    for seed in range(10):
        centres = k_means(cells, 12, seed, starts=2, weights=weights)
        ours.append(((cells[:, None] - centres) ** 2).sum(axis=2).min(axis=1) @ weights)
        theirs.append(KMeans(12, n_init=2, random_state=seed).fit(cells, sample_weight=weights).inertia_)
    assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.02)


def test_a_tie_goes_to_the_first_of_any_number_of_centres():
    assert nearest_centres(np.float32([[0.5], [280.5], [400]]), np.arange(300.0)[:, None]).tolist() == [0, 280, 299]


def test_a_centre_that_has_no_cells_moves_to_the_farthest_one():
    centres, error = _lloyd(np.float32([[0], [2], [10], [19]]), np.ones(4), np.array([[1.0], [12], [99]]))
    assert (centres.ravel().tolist(), error) == ([1, 10, 19], 2)


def test_clustering_imports_neither_scikit_learn_nor_numba():
    code = (
        "import sys; from phenolens.learning.clustering import scan_k; scan_k([[1], [2], [8], [9]], [2]);"
        "assert not {'sklearn', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("method", CLUSTERERS)
def test_each_method_finds_planted_types_and_its_saved_model_finds_them_in_other_cells(method):
    (cells, types), (others, other_types) = planted(), planted(seed=1)
    found = fit_clusters(cells, 4, method=method)
    assert np.array_equal(found.clusters, types)
    placed = Clustering.model_validate_json(found.model.model_dump_json()).place(others)
    assert np.array_equal(placed.clusters, other_types)
    assert not placed.warnings
    assert "feature_2 (100%)" in found.model.place(others * [1, 0.02, 1, 1] / [1, 10, 1, 1]).warnings[-1]


def test_the_result_depends_on_the_seed_but_not_on_workers_or_the_order_of_rows():
    rng = np.random.default_rng(0)
    cells, order = rng.random((70_000, 2)).round(3), rng.permutation(70_000)
    first, shuffled = fit_clusters(cells, 3), fit_clusters(cells[order], 3, workers=3)
    assert first.model.model_dump() == shuffled.model.model_dump()
    assert np.array_equal(first.clusters[order], shuffled.clusters)
    assert fit_clusters(cells[:999], 3, seed=1).model.clusters != fit_clusters(cells[:999], 3).model.clusters


def test_raw_intensities_get_facettos_normalisation():
    cells = planted()[0]
    logs = np.log10(cells)
    low, high = np.percentile(logs, [0.1, 99.9], axis=0)
    scaled = fit_clusters(cells, 2).model.space.apply(cells.astype("f4"))
    assert np.allclose(scaled, ((logs - low) / (high - low)).clip(0, 1), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda cells: (cells - 160).clip(0), "zeros or negatives"),
        (lambda cells: cells - 160, "zeros or negatives"),
        (np.log1p, "already scaled"),
        (lambda cells: (np.log(cells) - 5.7) / 1.2, "zeros or negatives"),
        (lambda cells: cells / 65535, "fractions"),
    ],
)
def test_other_data_get_a_normalisation_that_suits_them(change, reason):
    cells, types = planted()
    found = fit_clusters(change(cells), 4)
    assert reason in found.model.normalisation
    assert adjusted_rand_score(types, found.clusters) > 0.98


def test_both_scores_are_best_at_the_planted_number():
    scores = scan_k(planted()[0], range(2, 7))
    assert max(scores, key=lambda score: score.silhouette).k == min(scores, key=lambda score: score.bic).k == 4
    scaled = fit_clusters(planted()[0], 4).model.space.apply(planted()[0].astype("f4"))
    assert scores[2].silhouette == pytest.approx(silhouette_score(scaled, planted()[1]), abs=1e-5)


@pytest.mark.parametrize("k", [2, 5, 9])
def test_one_population_is_still_cut_into_as_many_clusters_as_were_asked_for(k):
    cells = np.random.default_rng(0).lognormal(6, 1, (1500, 2))
    assert len(set(fit_clusters(cells, k).clusters)) == k


def test_missing_values_and_constant_features_are_left_out_and_named():
    cells, types = planted()
    cells[:3, 1], cells[3, 0] = np.nan, np.inf
    found = fit_clusters(pl.DataFrame(cells, list("abcd")).with_columns(flat=1, empty=np.nan), 4)
    assert found.clusters.tolist() == [-1] * 4 + types[4:].tolist()
    assert np.isnan(found.probabilities).sum() == 4
    assert "4 cells with missing values, in b (3), a (1)" in found.notes[0]
    assert "flat, empty" in found.notes[1]


def test_copies_of_a_few_cells_are_clusters_and_many_features_are_reduced():
    assert fit_clusters([[1, 5]] * 30 + [[9, 2]] * 20 + [[4, 40]], 3).clusters.tolist() == [0] * 30 + [1] * 20 + [2]
    cells, types = planted(400)
    wide = fit_clusters(np.tile(cells, 30) * np.random.default_rng(0).uniform(0.8, 1.2, (400, 120)), 4)
    assert "principal components" in wide.model.normalisation
    assert np.array_equal(wide.clusters, types)


@pytest.mark.parametrize(
    ("cells", "k", "message"),
    [
        ([[1], [2]], 3, "2 cells cannot make 3"),
        ([[1], [2]] * 9, 3, "only 2 different profiles"),
        ([[1, 7]] * 9, 2, "No feature varies"),
        ([[1, np.nan], [np.nan, 1], [2, np.nan], [np.nan, 2]], 2, "Too few cells have a value of every feature"),
        ([[1], [2]], 1, "from 2 to 200"),
    ],
)
def test_what_cannot_be_clustered_is_refused(cells, k, message):
    with pytest.raises(InputError, match=message):
        fit_clusters(cells, k)


def test_your_own_method_keeps_its_clusters_and_can_be_given_to_other_cells():
    def brightest(matrix, k, seed):
        return np.where(matrix.argmax(axis=1) == 3, -1, 10 * matrix.argmax(axis=1))

    (cells, types), (others, other_types) = planted(), planted(seed=1)
    found = fit_clusters(cells, 3, method=brightest)
    assert np.array_equal(found.clusters, np.where(types == 3, -1, types))
    assert np.array_equal(found.model.place(others[other_types < 3]).clusters, other_types[other_types < 3])
