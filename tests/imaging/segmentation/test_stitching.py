import numpy as np
import pytest
import tifffile

from phenolens.imaging.segmentation import (
    Net,
    SegmentationSettings,
    Watershed,
    estimate_diameter,
    fit,
    segment_tile,
    stitch,
    survey,
)
from phenolens.imaging.tiling import Box, tiles
from phenolens.simulate import Tissue


def assert_tiles_give_the_whole(image, settings, sizes, method=None):
    cell = image[1] if len(image) > 1 else None
    segmenter = fit([image[0]], None if cell is None else [cell], settings, None, method or Watershed())
    whole = segmenter.segment(image[0], cell)
    bounds = Box(7, 11, 7 + image.shape[2], 11 + image.shape[1])
    assert whole.nuclei.max() > 200
    assert segmenter.halo + min(sizes) < max(bounds.width, bounds.height), "some tiles must see only a part"
    for size in sizes:
        stitched = stitch(
            segment_tile(segmenter, lambda box: image[:, *box.slices(bounds)], bounds, core)
            for core in reversed(tiles(bounds, size))
        )
        np.testing.assert_array_equal(stitched.nuclei.paint(bounds), whole.nuclei)
        np.testing.assert_array_equal(stitched.cells.paint(bounds), whole.cells)
        assert stitched.cells.areas.sum() == np.count_nonzero(whole.cells)
        assert (stitched.too_small, stitched.too_large) == (whole.too_small, whole.too_large)


@pytest.mark.parametrize(
    ("channels", "settings"), [(1, SegmentationSettings(8)), (2, SegmentationSettings(10, max_diameter=13))]
)
def test_dense_tissue_does_not_depend_on_the_grid(dense_tissue, channels, settings):
    assert_tiles_give_the_whole(dense_tissue[:channels], settings, [131, 256])


def test_one_connected_sheet_does_not_depend_on_the_grid(dense_tissue):
    settings = SegmentationSettings(8, threshold=np.quantile(dense_tissue[0], 0.05))
    assert_tiles_give_the_whole(dense_tissue[:1], settings, [100, 167])


def test_binned_ion_counts_do_not_depend_on_the_grid(data):
    folder = data / "tissue/format-zoo/per-channel-folder/Point2203"
    image = np.stack([tifffile.imread(folder / name) for name in ("HH3.tif", "PanKRT.tif")])
    assert_tiles_give_the_whole(image, SegmentationSettings(17), [347, 512])


@pytest.mark.parametrize(
    ("diameter", "width", "height", "size"), [(9, 700, 125, 251), (15, 1100, 181, 397), (36, 2500, 403, 1001)]
)
def test_the_net_does_not_depend_on_the_grid_at_any_zoom(diameter, width, height, size):
    image = Tissue(width, height, markers=1, nucleus_diameter=diameter).render()
    assert_tiles_give_the_whole(image, SegmentationSettings(diameter), [size], Net())


def test_a_blank_image_stitches_to_nothing():
    image, bounds = np.zeros((1, 40, 50), np.uint8), Box(0, 0, 50, 40)
    segmenter = fit([image[0]], None, SegmentationSettings(), estimate_diameter([image[0]]))
    pieces = [segment_tile(segmenter, lambda box: image[:, *box.slices()], bounds, t) for t in tiles(bounds, 32)]
    stitched = stitch(pieces)
    assert (len(stitched.nuclei), len(stitched.cells), stitched.too_small) == (0, 0, 0)


def test_a_small_image_is_surveyed_whole():
    assert survey(None, Box(0, 0, 1080, 1080)) == [Box(0, 0, 1080, 1080)]


def test_the_survey_finds_a_speck_of_tissue_on_an_empty_slide(dense_tissue):
    glass = np.random.default_rng(0).normal(dense_tissue[0].min() + 20, 2, (512, 512))
    speck = Box(5300, 3100, 5500, 3300)

    def read(box):
        pixels, part = glass[: box.height, : box.width].copy(), speck.clipped(box)
        if not part.is_empty:
            pixels[part.slices(box)] = dense_tissue[0][part.slices(speck)]
        return pixels

    assert survey(read, Box(0, 0, 8000, 6000)) == [Box(5120, 3072, 5632, 3584)]


def test_the_survey_reads_little_of_a_full_slide(dense_tissue):
    boxes = []
    patches = survey(lambda box: boxes.append(box) or dense_tissue[0], Box(0, 0, 50_000, 50_000))
    assert (len(patches), len(boxes)) == (12, 64)
    assert np.ptp(patches, axis=0).min() > 25_000
