import numpy as np
import pytest
from matplotlib.path import Path

from phenolens.imaging.polygons import inside_polygon


@pytest.mark.parametrize("vertices", [3, 8, 500])
def test_agrees_with_matplotlib_on_polygons_that_cross_themselves(vertices):
    rng = np.random.default_rng(vertices)
    polygon, points = rng.normal(size=(vertices, 2)), rng.normal(size=(2000, 2))
    assert np.array_equal(inside_polygon(*points.T, polygon), Path(polygon).contains_points(points))


def test_a_flat_polygon_holds_nothing():
    assert not inside_polygon([1], [0], [(0, 0), (2, 0), (3, 0)]).any()
