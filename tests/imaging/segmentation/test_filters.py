import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

from phenolens.imaging.segmentation.filters import blur, enlarge, shrink
from phenolens.imaging.segmentation.seams import seam_depth

IMAGE = np.random.default_rng(0).random((36, 48), np.float32)


@pytest.mark.parametrize("sigma", [0.8, 2, 20])
def test_blur_is_scipys_gaussian(sigma):
    expected = ndimage.gaussian_filter(IMAGE, sigma, truncate=2.5)
    np.testing.assert_allclose(blur(IMAGE, sigma), expected, atol=1e-6)


@pytest.mark.parametrize("step", [2, 3])
def test_shrink_and_enlarge_are_scikit_images(step):
    coarse = shrink(IMAGE, step)
    np.testing.assert_allclose(coarse, transform.downscale_local_mean(IMAGE, step), atol=1e-6)
    expected = transform.resize(coarse, IMAGE.shape, order=1, mode="edge")
    np.testing.assert_allclose(enlarge(coarse, step, IMAGE.shape), expected, atol=1e-6)


def test_seam_depth_is_the_curvature_across_a_valley():
    y, x = np.mgrid[-20:20, -20:20].astype(np.float32)
    valley = (0.6 * x + 0.8 * y) ** 2  # Its second derivative across is 2.
    assert seam_depth(valley, 1.5)[20, 20] == pytest.approx(2 * 1.5**2, rel=1e-3)
    assert seam_depth(-(x**2) - y**2, 1.5)[20, 20] == 0
