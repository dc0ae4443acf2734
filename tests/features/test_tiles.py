import numpy as np
import pytest
from scipy import ndimage, stats

from phenolens.errors import InputError
from phenolens.features.tiles import measure_tiles


def test_a_tile_of_a_centred_grid_has_scipys_statistics():
    pixels = np.random.default_rng(0).gamma(2, 100, (2, 70, 100))
    pixels[1] += pixels[0]
    tiles = measure_tiles(pixels, ["a", "b"], side=32)
    tile, where = tiles.row(4, named=True), np.s_[35:67, 34:66]
    a, b = (plane[where].ravel() for plane in pixels)
    band = ndimage.gaussian_filter(pixels[0], 1, mode="mirror") - ndimage.gaussian_filter(pixels[0], 2, mode="mirror")
    assert (tiles.height, tile["Metadata_X"], tile["Metadata_Y"]) == (6, 49.5, 50.5)
    expected = {
        "Intensity_Mean_a": a.mean(),
        "Intensity_Std_b": b.std(),
        "Intensity_Skew_a": stats.skew(a),
        "Intensity_Percentile90_a": np.percentile(a, 90, method="inverted_cdf"),
        "Texture_Band2_a": np.sqrt(np.mean(band[where] ** 2)) / a.std(),
        "Correlation_a_b": stats.pearsonr(a, b)[0],
    }
    assert {name: tile[f"Tiles_{name}"] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_noise_and_blanks_are_empty_and_stripes_are_coherent():
    plane = np.random.default_rng(0).normal(100, 5, (64, 320))
    plane[:, 128:192] += 60 * np.sin(np.arange(64) / 3)[:, None]
    plane[:, 256:] = 7
    tiles = measure_tiles(plane[None], ["DNA"])
    assert tiles["Metadata_Empty"].gather([0, 2, 4]).to_list() == [True, False, True]
    assert tiles["Tiles_Texture_Coherence_DNA"][0] < 0.2 < 0.9 < tiles["Tiles_Texture_Coherence_DNA"][2]
    assert np.isnan(tiles["Tiles_Intensity_Skew_DNA"][4])
    with pytest.raises(InputError, match="320 x 64"):
        measure_tiles(plane[None], ["DNA"], side=65)
