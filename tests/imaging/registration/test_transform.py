import numpy as np
import pytest

from phenolens import InputError
from phenolens.imaging.registration import Transform, read_warped
from phenolens.imaging.resampling import ArrayImage
from phenolens.imaging.tiling import Box

BENT = Transform(np.array([[0, -1.5, 400], [1.5, 0, 20]]), np.random.default_rng(0).normal(0, 4, (5, 7, 2)), 40)


def test_points_go_there_and_back_also_beyond_the_grid():
    points = np.random.default_rng(1).uniform(-100, 400, (500, 2))
    assert BENT.to_fixed(BENT.to_moving(points)) == pytest.approx(points, abs=1e-4)
    assert (BENT.zoom, BENT.degrees, BENT.mirrored) == (pytest.approx(1.5), 90, False)


def test_pixels_go_where_points_go():
    ramps = ArrayImage(np.indices((500, 500), np.float32)[::-1])
    y, x = np.mgrid[30:150, 10:200]
    warped = read_warped(ramps, BENT, Box(10, 30, 200, 150))
    assert np.moveaxis(warped, 0, -1) == pytest.approx(BENT.to_moving(np.stack([x, y], axis=-1)), abs=0.02)


def test_it_is_saved_and_another_file_is_refused(tmp_path):
    BENT.save(tmp_path / "t.npz")
    assert Transform.load(tmp_path / "t.npz").to_moving([[50, 60]]).tolist() == BENT.to_moving([[50, 60]]).tolist()
    (tmp_path / "t.npz").write_text("X,Y")
    with pytest.raises(InputError, match="is not a transform"):
        Transform.load(tmp_path / "t.npz")
