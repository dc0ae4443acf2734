import numpy as np
import pytest
from scipy.spatial.distance import cdist

from phenolens.stats.rank_tests import compare_groups
from phenolens.stats.spatial import (
    covered_area,
    enrichment,
    nearest_distances,
    nearest_neighbours,
    neighbour_pairs,
    pairs_within,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_distances_and_pairs_equal_brute_force(rng):
    points, targets = rng.uniform(0, 100, (200, 2)), rng.random(200) < 0.2
    apart = cdist(points, points) + np.diag(np.full(200, np.inf))
    assert np.allclose(nearest_distances(points, targets), apart[:, targets].min(axis=1))
    nearest = {tuple(sorted((own, other))) for own in range(200) for other in apart[own].argsort()[:3]}
    assert sorted(map(tuple, neighbour_pairs(nearest_neighbours(points, 3)))) == sorted(nearest)
    assert len(pairs_within(points, 9)) == (apart <= 9).sum() / 2


def test_on_a_chequerboard_only_unlike_classes_meet():
    points = np.argwhere(np.ones((10, 10)))
    found = enrichment(pairs_within(points, 1), points.sum(axis=1) % 2, 3, permutations=199, seed=0)
    assert found.observed[:2, :2].tolist() == [[0, 180], [180, 0]]
    assert found.expected[0, 1] == pytest.approx(180 * 50 / 99, rel=0.02)
    assert (found.p[:2, :2] == 0.01).all()
    assert np.isnan(found.p[2]).all()


@pytest.mark.parametrize("pair", [(0, 1), (0, 3), (2, 3)])
def test_each_shuffle_gives_two_places_any_two_classes_equally_often(pair):
    # So few shuffles that each is the first of its stream, with no earlier one to hide a bias.
    found = [enrichment(np.array([pair]), np.arange(4), 4, permutations=16, seed=seed) for seed in range(200)]
    assert np.allclose(np.mean([each.expected for each in found], axis=0), (1 - np.eye(4)) / 6, atol=0.025)


def test_enrichment_does_not_depend_on_the_workers(rng):
    pairs, codes = pairs_within(rng.random((500, 2)), 0.1), rng.integers(3, size=500)
    one, three = (enrichment(pairs, codes, 3, permutations=99, seed=0, workers=workers) for workers in (1, 3))
    assert np.array_equal(one, three)


def test_random_classes_are_called_enriched_at_the_stated_rate(rng):
    pairs = neighbour_pairs(nearest_neighbours(rng.random((1500, 2)), 6))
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
