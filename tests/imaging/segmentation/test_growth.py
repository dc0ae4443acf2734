import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from phenolens.imaging.segmentation import SegmentationSettings, matching_score, segment
from phenolens.imaging.segmentation.filters import Scaling
from phenolens.imaging.segmentation.growth import Growth, ring

label_masks = arrays(np.uint32, (12, 15), elements=st.integers(0, 3), fill=st.just(0))


def nearest(distances, most):
    """The lowest label, counted from 1, among the nearest within `most`."""
    return np.where(np.min(distances, axis=0) <= most, np.argmin(distances, axis=0) + 1, 0)


@given(label_masks, st.sampled_from([0, 1, 1.5, 3, 40]))
def test_a_ring_goes_to_the_nearest_nucleus(nuclei, width):
    nuclei[0, :3] = 1, 2, 3
    distances = [ndimage.distance_transform_edt(nuclei != label) for label in (1, 2, 3)]
    np.testing.assert_array_equal(ring(nuclei, width), nearest(distances, width))


@given(label_masks, st.integers(0, 8))
def test_growth_over_an_even_stain_follows_the_chamfer_distance(nuclei, radius):
    nuclei[0, :3] = 1, 2, 3
    distances = []
    for label in 1, 2, 3:
        offsets = np.abs(np.indices(nuclei.shape)[..., None] - np.argwhere(nuclei == label).T[:, None, None])
        distances.append((5 * offsets.max(axis=0) + 2 * offsets.min(axis=0)).min(axis=-1))
    growth = Growth(Scaling(0, 1), sigma=1, background=0, floor=0.1, widest_hole=0, radius=radius)
    np.testing.assert_array_equal(growth.grow(nuclei, np.ones(nuclei.shape)), nearest(distances, 5 * radius))


def test_cells_grow_to_the_edge_of_their_stain_and_unstained_ones_get_a_ring(planted):
    nuclear = planted([(60, 60, 20), (170, 70, 20), (120, 160, 20)])[0]
    stain, truth = planted([(65, 60, 50), (170, 80, 70)])
    found = segment(nuclear, stain)
    assert matching_score(truth, found.cells, iou=0.85) == (2, 1, 0)
    assert np.sum(found.nuclei == 3) < np.sum(found.cells == 3) < 2 * np.sum(found.nuclei == 3)


def test_cells_meet_at_a_dark_line_rather_than_half_way(planted):
    nuclear = planted([(100, 100, 20), (150, 100, 20)])[0]
    stain = planted([(125, 100, 120)])[0]
    stain[:, 116:119] = np.minimum(stain[:, 116:119], 700)
    cells = segment(nuclear, stain).cells
    assert (cells[100, 114], cells[100, 121]) == (1, 2)


def test_the_cell_radius_limits_growth(planted):
    nuclear, stain = planted([(100, 100, 20)])[0], planted([(100, 100, 120)], noise=0)[0]
    found = segment(nuclear, stain, SegmentationSettings(cell_radius=8))
    assert np.count_nonzero(found.cells[100]) == np.count_nonzero(found.nuclei[100]) + 16
