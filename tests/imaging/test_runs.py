import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from phenolens.imaging.runs import join, split, trace
from phenolens.imaging.tiling import Box, tiles

masks = arrays(np.uint32, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, 5, 2**32 - 1]))


@given(masks)
def test_painting_the_runs_gives_the_mask_back(mask):
    height, width = mask.shape
    assert np.array_equal(trace(mask, left=3, top=9).paint(Box(3, 9, 3 + width, 9 + height)), mask)


@given(masks)
def test_areas_and_boxes_are_those_of_the_pixels(mask):
    runs = trace(mask)
    assert runs.labels.tolist() == sorted(set(mask.ravel().tolist()) - {0})
    for label, area, box in zip(runs.labels, runs.areas, runs.boxes, strict=True):
        assert area == (mask == label).sum()
        assert [Box(*box).slices()] == ndimage.find_objects((mask == label).astype(int))


@given(masks, st.integers(1, 4))
def test_joined_tiles_equal_the_whole(mask, size):
    grid = tiles(Box(0, 0, mask.shape[1], mask.shape[0]), size)
    joined = join([trace(mask[tile.slices()], left=tile.left, top=tile.top) for tile in reversed(grid)])
    whole = trace(mask)
    for part in ("labels", "starts", "spans"):
        assert np.array_equal(getattr(joined, part), getattr(whole, part))


def test_take_keeps_only_the_chosen_objects():
    mask = np.array([[1, 2, 3], [1, 0, 3]])
    assert trace(mask).take(np.array([0, 2])).paint(Box(0, 0, 3, 2)).tolist() == [[1, 0, 3], [1, 0, 3]]


@given(masks, st.integers(1, 4), st.integers(1, 4))
def test_split_gives_each_tile_its_own_pixels(mask, width, height):
    bounds = Box(2, 5, 2 + mask.shape[1], 5 + mask.shape[0])
    parts = split(trace(mask, left=2, top=5), bounds, width, height)
    for tile, part in zip(tiles(bounds, width, height), parts, strict=True):
        assert np.array_equal(part.paint(tile), mask[tile.slices(bounds)])
        assert part.areas.sum() == np.count_nonzero(mask[tile.slices(bounds)])
