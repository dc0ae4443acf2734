import numpy as np
import pytest
from scipy.spatial.distance import cdist

from phenolens.stats.rank_tests import compare_groups
from phenolens.stats.spatial import covered_area, enrichment, nearest_distances, neighbour_pairs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_distances_and_pairs_equal_brute_force(rng):
    points, targets = rng.uniform(0, 100, (200, 2)), rng.random(200) < 0.2
    apart = cdist(points, points) + np.diag(np.full(200, np.inf))
    assert np.allclose(nearest_distances(points, targets), apart[:, targets].min(axis=1))
    nearest = {tuple(sorted((own, other))) for own in range(200) for other in apart[own].argsort()[:3]}
    assert sorted(map(tuple, neighbour_pairs(points, count=3))) == sorted(nearest)
    assert len(neighbour_pairs(points, count=3, radius=9)) == (apart <= 9).sum() / 2


def test_on_a_chequerboard_only_unlike_classes_meet():
    points = np.argwhere(np.ones((10, 10)))
    found = enrichment(neighbour_pairs(points, count=6, radius=1), points.sum(axis=1) % 2, 3, permutations=199, seed=0)
    assert found.observed[:2, :2].tolist() == [[0, 180], [180, 0]]
    assert found.expected[0, 1] == pytest.approx(180 * 50 / 99, rel=0.02)
    assert (found.p[:2, :2] == 0.01).all()
    assert np.isnan(found.p[2]).all()


def test_random_classes_are_called_enriched_at_the_stated_rate(rng):
    pairs = neighbour_pairs(rng.random((1500, 2)), count=6)
    p = [enrichment(pairs, rng.integers(8, size=1500), 8, permutations=199, seed=seed).p for seed in range(15)]
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.07


@pytest.mark.parametrize("regular", [False, True])
def test_the_area_of_a_ring_of_tissue_leaves_out_its_hole(rng, regular):
    points = np.argwhere(np.ones((200, 200))) * 10.0 - 1000 if regular else rng.uniform(-1000, 1000, (40_000, 2))
    radius = np.hypot(*points.T)
    assert covered_area(points[(radius > 400) & (radius < 1000)]) == pytest.approx(np.pi * 840_000, rel=0.03)


def test_rank_tests_give_the_exact_p_of_small_cohorts():
    assert compare_groups([[0, 0, 0], [1, 2, 3]])[1] == pytest.approx(2 / 20)
    assert compare_groups([[1, 5, 9, 20, np.nan], [2, 7, 12, 24, 1]], paired=True)[1] == pytest.approx(2 / 16)
    assert compare_groups([[1, 1], [1, 1]])[1] == 1
    assert np.isnan(compare_groups([[1], [2, 3]])[1])
