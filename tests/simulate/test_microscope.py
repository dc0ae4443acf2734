import numpy as np
import pytest
from scipy import ndimage, stats

from phenolens.errors import InputError
from phenolens.imaging.tiling import Box
from phenolens.simulate import Microscope

BOX = Box(0, 0, 300, 300)


def flat_field(microscope, light, key=1):
    side = BOX.padded(microscope.margin).width
    return microscope.record(np.full((side, side), light, np.uint16), BOX, key).astype(float)


def test_noise_is_shot_noise_plus_read_noise():
    pixels = flat_field(Microscope(photons=0.25, gain=4, read_noise=30, offset=100), 400)
    assert pixels.mean() == pytest.approx(500, abs=1)
    assert pixels.var() == pytest.approx(4**2 * 100 + 30**2, rel=0.03)


@pytest.mark.parametrize("mean", [0.1, 2, 9])
def test_few_photons_are_poisson(mean):
    pixels = flat_field(Microscope(photons=mean / 1000, gain=1, read_noise=0, offset=0), 1000)
    shares = np.bincount(pixels.astype(int).ravel()) / pixels.size
    assert shares == pytest.approx(stats.poisson.pmf(np.arange(len(shares)), mean), abs=0.005)


def test_noise_is_independent_between_pixels_and_keys():
    first, second = (flat_field(Microscope(), 1000, key) for key in (1, 2))
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.015


def test_blur_has_the_stated_sigma():
    microscope = Microscope(blur=2, glow=0, photons=1e4, gain=1e-4, read_noise=0, offset=0)
    padded = BOX.padded(microscope.margin)
    light = np.zeros((padded.height, padded.width), np.uint16)
    light[:, 150:] = 1000
    expected = ndimage.gaussian_filter(light.astype(float), 2)[BOX.slices(padded)]
    assert np.abs(microscope.record(light, BOX, 0) - expected).max() < 8


def test_bright_light_saturates_and_does_not_wrap():
    assert flat_field(Microscope(gain=8), 60_000).min() == 65_535


def test_a_negative_setting_is_refused():
    with pytest.raises(InputError, match="blur=-1"):
        Microscope(blur=-1)
