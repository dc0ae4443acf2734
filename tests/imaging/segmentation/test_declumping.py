import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage.segmentation import watershed

from phenolens.imaging.segmentation.declumping import basins, depth_inside, fill_holes

masks = arrays(bool, (11, 14))


@given(masks, st.integers(1, 9))
def test_depth_is_scipys_distance_up_to_the_cap(mask, deepest):
    mask[3, 4] = False
    expected = np.minimum(ndimage.distance_transform_edt(mask), deepest)
    np.testing.assert_allclose(depth_inside(mask, deepest), expected, rtol=1e-6)


@given(masks)
def test_without_a_limit_holes_are_filled_as_by_scipy(mask):
    np.testing.assert_array_equal(fill_holes(mask, 99), ndimage.binary_fill_holes(mask))


def test_wide_holes_stay():
    mask = np.ones((5, 10), bool)
    mask[2, 1:3] = mask[2, 5:8] = False
    assert np.flatnonzero(~fill_holes(mask, 2)[2]).tolist() == [5, 6, 7]


def test_basins_of_two_cones_are_those_of_a_flooding_watershed():
    y, x = np.mgrid[:30, :50]
    relief = np.maximum(12 - np.minimum(np.hypot(x - 15, y - 15), np.hypot(x - 34, y - 15)), 0)
    expected = watershed(-relief, mask=relief > 0, connectivity=2)
    np.testing.assert_array_equal(basins(relief.astype(np.float32), 0.1, 10, 30), expected)


def test_a_plateau_is_one_basin_that_ends_with_the_longest_walk():
    assert basins(np.ones((1, 6), np.float32), 0.1, 2, longest_walk=3).tolist() == [[1, 1, 1, 1, 0, 0]]
