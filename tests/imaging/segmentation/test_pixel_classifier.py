import numpy as np
import pytest
from scipy import ndimage

from phenolens.errors import InputError
from phenolens.imaging.segmentation import matching_score, segment
from phenolens.imaging.segmentation import pixel_classifier as module
from phenolens.imaging.segmentation.pixel_classifier import Scribbled, train_pixel_classifier
from phenolens.imaging.segmentation.pixel_features import NAMES, pixel_features

DISCS = [(40, 40, 20), (110, 60, 22), (200, 40, 20), (60, 150, 22), (170, 150, 20), (188, 152, 20)]


@pytest.fixture(scope="module")
def scribbled(planted):
    """Dark nuclei, which neither the watershed nor the network finds, with strokes along some rows."""
    image, truth = planted(DISCS)
    strokes = np.zeros_like(truth)
    strokes[::10] = 1 + (truth[::10] > 0)
    return Scribbled(3000 - image, strokes, "only")


@pytest.fixture(scope="module")
def trained(scribbled):
    return train_pixel_classifier([scribbled])


def test_it_finds_dark_nuclei_in_another_image(trained, planted):
    method, validation = trained
    image, truth = planted([(30, 170, 20), (120, 100, 22), (139, 104, 22), (230, 30, 20)])
    assert tuple(matching_score(truth, segment(9000 - 2 * image, method=method).nuclei)) == (4, 0, 0)
    assert (validation.folds.scheme, method.diameter) == ("spatial blocks", pytest.approx(21, abs=2))


def test_noise_gives_nothing(trained):
    noise = np.random.default_rng(0).normal(2500, 20, (200, 200))
    assert trained[0].fit_finder([noise], 20) is trained[0].estimate_diameter([noise]) is None


def test_blocks_do_not_show(trained, scribbled, monkeypatch):
    whole = segment(scribbled.image, method=trained[0]).nuclei
    monkeypatch.setattr(module, "BLOCK", 57)
    np.testing.assert_array_equal(segment(scribbled.image, method=trained[0]).nuclei, whole)


def test_boundaries_part_objects_that_have_no_neck():
    truth = np.zeros((120, 160), np.uint32)
    for label, left in enumerate(range(20, 140, 20), 1):
        truth[45:75, left : left + 20] = label
    walls = (truth > 0) & (np.arange(160) % 20 == 0) & (np.arange(160) > 20)
    image = np.random.default_rng(0).normal(100 + 400 * (truth > 0) + 400 * walls, 10)
    strokes = np.zeros_like(truth)
    strokes[::6] = np.where(walls, 3, 1 + (truth > 0))[::6]
    method, _ = train_pixel_classifier([Scribbled(image, strokes, "only")])
    assert tuple(matching_score(truth, segment(image, method=method).nuclei)) == (6, 0, 0)


def test_both_classes_must_be_drawn(scribbled):
    with pytest.raises(InputError, match="no nucleus"):
        train_pixel_classifier([scribbled._replace(strokes=np.minimum(scribbled.strokes, 1))])


def test_features_are_scipys(scribbled):
    image = scribbled.image.astype(np.float32)
    ours = dict(zip(NAMES, pixel_features(image), strict=True))
    theirs = ndimage.gaussian_gradient_magnitude(image, 2.8), ndimage.gaussian_laplace(image - image.mean(), 2.8)
    mine = ours["gradient_2.8"], ours["hessian_larger_2.8"] + ours["hessian_smaller_2.8"]
    assert all(np.corrcoef(a.ravel(), b.ravel())[0, 1] > 0.98 for a, b in zip(mine, theirs, strict=True))
