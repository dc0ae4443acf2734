import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phenolens.errors import InputError
from phenolens.report import composite, display_range, draw_outlines, draw_scale_bar


@given(arrays(st.sampled_from([np.uint8, np.int16, np.uint32, np.float32, np.bool_]), (2, 3, 4)))
def test_any_pixels_give_a_usable_range_and_a_picture(pixels):
    low, high = display_range(pixels)
    assert -np.inf < low < high < np.inf
    assert composite(pixels).shape == (3, 4, 3)


def test_hot_pixels_and_missing_values_do_not_set_the_contrast():
    values = np.r_[np.linspace(0, 1e-3, 400_000), [50.0] * 20, [np.nan, np.inf] * 1000]
    assert display_range(values) == pytest.approx((1e-5, 0.995e-3), abs=2e-6)


def test_a_lone_count_in_a_large_image_is_seen():
    counts = np.zeros((1, 2000, 2000), np.uint8)
    counts[0, 5, 7] = 3
    assert display_range(counts) == (0, 3)


def test_a_blank_image_is_black_and_channels_add_without_wrapping():
    assert not composite(np.full((2, 4, 4), 700, np.uint16)).any()
    bright = composite(np.array([[[9, 0]], [[9, 0]]], np.uint8), [(200, 10, 0), (200, 0, 30)], [(1, 5)] * 2)
    assert bright.tolist() == [[[255, 10, 30], [0, 0, 0]]]


def test_outlines_are_one_pixel_wide_between_touching_cells_too():
    labels = np.zeros((6, 10), np.uint32)
    labels[1:5, 1:5], labels[1:5, 5:9] = 2**31, 2**31 + 1
    blank = np.zeros((6, 10, 3), np.uint8)
    picture = draw_outlines(blank, labels, (1, 0, 0))
    assert ["".join(".#"[value] for value in row) for row in picture[..., 0]] == [
        "..........",
        ".########.",
        ".#..#...#.",
        ".#..#...#.",
        ".########.",
        "..........",
    ]
    assert not blank.any()


def test_an_enlarged_picture_takes_a_second_set_of_outlines():
    nucleus, cell = np.pad([[1]], 2), np.pad(np.ones((3, 3), int), 1)
    picture = draw_outlines(np.zeros((5, 5, 3), np.uint8), cell, (1, 0, 0), factor=4)
    picture = draw_outlines(picture, nucleus, (0, 1, 0), factor=4)
    assert picture.sum(axis=(0, 1)).tolist() == [12**2 - 10**2, 4**2 - 2**2, 0]
    with pytest.raises(InputError, match="do not fit"):
        draw_outlines(picture, nucleus)


@pytest.mark.parametrize(("pixel_size", "factor", "length"), [(0.65, 1, 77), (None, 1, 100), (0.5, 3, 120)])
def test_the_scale_bar_is_as_long_as_it_says(pixel_size, factor, length):
    picture = draw_scale_bar(np.full((300, 512, 3), 200, np.uint8), pixel_size, factor=factor)
    assert (picture == 255).all(axis=2).sum(axis=1).max() == length


def test_a_tiny_picture_is_not_covered_by_a_scale_bar():
    assert not draw_scale_bar(np.zeros((16, 16, 3), np.uint8), 0.5).any()
