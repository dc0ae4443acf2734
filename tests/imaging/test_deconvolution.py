import numpy as np
import pytest
from skimage.color import rgb2hed

from phenolens.errors import InputError
from phenolens.imaging.deconvolution import HED, deconvolve, is_brightfield

AMOUNTS = np.random.default_rng(0).uniform(0.05, 0.6, (3, 9, 11))
LENGTHS = np.linalg.norm(HED, axis=1)
MIXED = 10 ** -np.einsum("sc,syx->cyx", HED / LENGTHS[:, None], AMOUNTS)


@pytest.mark.parametrize(("dtype", "white", "within"), [("float64", 1, 1e-5), ("uint16", 65535, 1e-3)])
def test_planted_amounts_come_back(dtype, white, within):
    np.testing.assert_allclose(deconvolve((MIXED * white).astype(dtype)), AMOUNTS, atol=within)


def test_it_is_scikit_images_but_for_the_unit():
    # scikit-image divides densities by 6, and does not scale the stains to length 1.
    theirs = 6 * LENGTHS[:, None, None] * rgb2hed(MIXED, channel_axis=0)
    np.testing.assert_allclose(deconvolve(MIXED), theirs, atol=1e-5)


def test_glass_is_unstained_and_black_is_finite():
    amounts = deconvolve(np.tile(np.uint8([240, 0]), (3, 1, 1)), white=240)
    assert not amounts[..., 0].any()
    assert np.isfinite(amounts).all()


def test_colours_must_come_first():
    with pytest.raises(InputError, match=r"\(9, 11, 3\)"):
        deconvolve(MIXED.transpose(1, 2, 0))


def test_brightfield_is_told_from_fluorescence_in_colour():
    pink, dapi = (np.tile(np.uint8(colour)[:, None, None], (1, 8, 8)) for colour in ([230, 150, 190], [5, 20, 250]))
    unscanned = np.pad(pink, [(0, 0), (0, 40), (0, 0)])
    assert [is_brightfield(image) for image in (pink, unscanned, dapi, 0 * dapi)] == [True, True, False, False]
