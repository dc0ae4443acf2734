import numpy as np
import pytest

from phenolens.formats.images import open_image, write_ome_tiff
from phenolens.imaging.resampling import ArrayImage, read_scaled, scaled_bounds
from phenolens.imaging.tiling import Box, tiles


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """A pyramid of odd size whose two channels hold each pixel's x and y."""
    path, planes = tmp_path_factory.mktemp("ramps") / "ramps.ome.tif", np.indices((1101, 2051), np.float32)[::-1]
    write_ome_tiff(path, lambda box, c: planes[c][box.slices()], width=2051, height=1101, channels="xy", dtype="f4")
    with open_image(path) as image:
        yield image


@pytest.mark.parametrize("scale", [0.4, 1, 1.3, 2, 3.7, 9.5, 20])
def test_a_pixel_is_read_from_where_its_centre_lies(ramps, scale):
    x, y = read_scaled(ramps, Box(5, 7, 45, 37), scale)
    assert x[0] == pytest.approx((np.arange(5, 45) + 0.5) * scale - 0.5, abs=0.01 * max(scale, 1))
    assert y[:, 0] == pytest.approx((np.arange(7, 37) + 0.5) * scale - 0.5, abs=0.01 * max(scale, 1))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32"])
@pytest.mark.parametrize("scale", [0.7, 1, 1.3, 2.6])
def test_tiles_add_up_to_the_whole(dtype, scale):
    image = ArrayImage(np.random.default_rng(0).integers(0, 256, (2, 131, 203)).astype(dtype))
    bounds = scaled_bounds(image, scale).padded(4)
    whole = read_scaled(image, bounds, scale, fill=[1, 2])
    assert whole.dtype == dtype
    assert whole[:, 0, 0].tolist() == [1, 2]
    for tile in tiles(bounds, 37):
        np.testing.assert_array_equal(read_scaled(image, tile, scale, fill=[1, 2]), whole[:, *tile.slices(bounds)])


def test_fine_stripes_are_averaged_and_not_sampled():
    stripes = np.tile(np.array([0, 200], np.uint8), (64, 32))
    assert (read_scaled(ArrayImage(stripes), scale=4) == 100).all()
