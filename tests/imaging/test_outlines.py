import numpy as np
import shapely

from phenolens.imaging.outlines import outline_objects
from phenolens.imaging.runs import trace


def test_an_outline_is_the_union_of_its_pixels_whatever_its_holes_and_pieces():
    rng = np.random.default_rng(0)
    for filled in np.linspace(0, 1, 40):
        mask = (rng.integers(1, rng.integers(2, 4), (9, 11)) * (rng.random((9, 11)) < filled)).astype(np.uint32)
        for label, outline in zip(np.unique(mask[mask > 0]), outline_objects(trace(mask)), strict=True):
            y, x = np.nonzero(mask == label)
            assert outline.is_valid
            assert outline.equals(shapely.union_all(shapely.box(x - 0.5, y - 0.5, x + 0.5, y + 0.5)))
