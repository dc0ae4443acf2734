"""Axes, units and scales that were mixed up."""

import numpy as np
import pytest
import tifffile

from phenolens import InputError, Inputs, Study, Workspace, add, open_image, quantify
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.viewing.slides import open_slide
from phenolens.study.pyramids import Pyramid


def test_26_x_is_the_column(saved, squares):
    """https://github.com/labsyspharm/quantification/issues/18"""
    table = quantify(saved("a.tif", np.ones((20, 50), np.uint8)), saved("m.tif", squares(0, 0, 0, 0, 1)))
    assert table["X_centroid", "Y_centroid"].rows() == [(44.5, 9.5)]


def test_27_positions_in_microns_land_on_their_cells(saved, squares, tmp_path):
    """https://github.com/labsyspharm/scimap/issues/134"""
    table = saved("qupath.csv", "Image,Centroid X µm,Centroid Y µm,CD3\na.tif,1.25,2.5,1\na.tif,11.25,2.5,2\n")
    assert "in microns" in add(tmp_path / "study", table).facts()["Positions"]
    pixels = squares(1, 0, 0, 0, 2).astype(np.uint8)
    add(tmp_path / "study", Inputs(saved("a.tif", pixels), pixel_size=0.25))
    x, y = Study(tmp_path / "study").cells()["Metadata_X", "Metadata_Y"].to_numpy().round().astype(int).T
    assert pixels[y, x].tolist() == [1, 2]


def test_28_a_spot_is_in_one_place_at_steps_of_4_4_2_and_3(tmp_path):
    """https://github.com/hms-dbmi/vizarr/issues/101 and https://github.com/vitessce/vitessce/issues/2165"""
    pixels, steps = np.zeros((96, 96 * 600), np.uint8), [1, 4, 16, 32, 96]
    pixels[:, 96 * 550 : 96 * 551] = 255
    with tifffile.TiffWriter(tmp_path / "slide.ome.tif") as writer:
        for step in steps:
            layout = {"subfiletype": 1} if step > 1 else {"subifds": 4}
            writer.write(pixels[::step, ::step], tile=(96, 512), **layout)
    with open_image(tmp_path / "slide.ome.tif") as image:
        pyramid = Pyramid(image, tmp_path, "slide")
        assert set(steps) <= {level.scale_x for level in pyramid.levels}
        for number, level in enumerate(pyramid.levels):
            if level.scale_x in steps:
                lit = np.flatnonzero(pyramid.read(Box(0, 0, level.width, 1), number))
                assert (lit[0] * level.scale_x, (lit[-1] + 1) * level.scale_x) == (96 * 550, 96 * 551)


DIM = np.random.default_rng(0).integers(0, 40, (4, 20, 50), np.uint8)


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("options", [{}, {"photometric": "rgb", "planarconfig": "separate"}])
def test_30_three_or_four_markers_are_not_colours(saved, count, options):
    """https://github.com/scverse/napari-spatialdata/pull/153"""
    with open_image(saved("a.tif", DIM[:count], **options)) as image:
        assert not image.rgb
        assert np.array_equal(image.read(), DIM[:count])


def test_30_a_fourth_plane_is_not_dropped_as_transparency(saved):
    """https://github.com/scverse/napari-spatialdata/pull/153"""
    with open_image(saved("a.tif", DIM, photometric="rgb", planarconfig="separate", metadata=None)) as image:
        assert np.array_equal(image.read(), DIM)


def test_30_what_a_file_says_about_colours_can_be_overruled(saved, tmp_path, cli):
    """https://github.com/scverse/napari-spatialdata/pull/153"""
    study, path = tmp_path / "study", saved("a.tif", np.dstack(DIM[:3]), photometric="rgb")

    def shown_after(*arguments):
        assert cli("add", study, *arguments).status == 0
        slide = open_slide(Workspace(study).now().cells, "a")
        return slide.record.pixels.rgb, slide.contrast(0).range == (0, 255)

    assert shown_after(path) == (True, True)
    assert shown_after("--no-rgb") == shown_after(path) == (False, False)
    assert shown_after("--rgb") == (True, True)
    assert "has 4 channels" in cli("add", study, saved("b.tif", DIM), "--rgb").err


def test_31_sizes_and_counts_that_differ_are_both_named_before_any_work(saved, squares, tmp_path):
    """https://github.com/labsyspharm/mcmicro/issues/341"""
    image, mask = saved("a.tif", np.ones((30, 20, 50), np.uint8)), squares(1, 2)
    for inputs, words in [
        (Inputs(image, mask=saved("turned.tif", mask.T)), r"is 20 x 50 pixels.* is 50 x 20"),
        (Inputs(image, mask=saved("m.tif", mask), channels="A,B"), r"has 30 channels .* but 2 names"),
    ]:
        with pytest.raises(InputError, match=words):
            add(tmp_path / "study", inputs)
        assert not (tmp_path / "study").exists()
