"""Results that showed the grid of tiles."""

import numpy as np

from phenolens.imaging.resampling import ArrayImage
from phenolens.imaging.tiling import tiles
from phenolens.imaging.tissue import find_tissue


def test_34_a_tile_of_few_pale_cells_beside_dark_ones_is_tissue():
    """https://github.com/nadeemlab/DeepLIIF/issues/26"""
    pixels = np.full((3, 500, 3000), 244, np.uint8)
    dark = [(x, y, (110, 70, 40)) for x in range(20, 480, 20) for y in range(20, 480, 20)]
    pale = [(x, y, (215, 215, 232)) for x in range(600, 2000, 250) for y in (100, 400)]
    for x, y, colour in dark + pale:
        pixels[:, y - 8 : y + 8, x - 8 : x + 8] = np.reshape(colour, (3, 1, 1))
    tissue = find_tissue(image := ArrayImage(pixels, 0.5))
    assert all(tissue.at(x, y) for x, y, _ in dark + pale)
    assert [tissue.share(box) > 0 for box in tiles(image.bounds, 500)] == [True] * 4 + [False] * 2
