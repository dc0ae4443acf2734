import numpy as np
import pytest
from scipy.spatial.distance import cdist

from phenolens.features.nearest import nearest_others

SCATTERED = np.random.default_rng(0).uniform(0, 300, (400, 2))
LATTICE = np.indices((12, 12)).reshape(2, -1).T * 7.0


@pytest.mark.parametrize("count", [2, 10])
@pytest.mark.parametrize("centres", [SCATTERED, SCATTERED + 100_000, LATTICE, SCATTERED[:11]])
def test_the_nearest_are_those_of_all_pairs_with_ties_in_order(centres, count):
    distances = cdist(centres, centres)
    np.fill_diagonal(distances, np.inf)
    found, arrows = nearest_others(centres, count)
    np.testing.assert_array_equal(found.T, np.argsort(distances, kind="stable")[:, :count])
    np.testing.assert_array_equal(arrows, centres[found] - centres)


@pytest.mark.parametrize("objects", [0, 1])
def test_without_others_there_are_no_arrows(objects):
    found, arrows = nearest_others(np.ones((objects, 2)), 2)
    assert found.tolist() == [[objects] * objects] * 2
    assert np.isnan(arrows).all()
