import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest

from phenolens.imaging.segmentation import Net, SegmentationSettings, fit, matching_score, segment
from phenolens.imaging.segmentation.net import BUILT_IN
from phenolens.imaging.segmentation.net_training import Example, _crop
from phenolens.simulate import ION_COUNTS, Microscope, Tissue

NET = Net()


@pytest.mark.parametrize(
    ("diameter", "microscope", "least"),
    [(7, Microscope(), 0.8), (16, Microscope(), 0.9), (90, Microscope(), 0.85), (10, ION_COUNTS, 0.8)],
)
def test_dense_tissue_needs_no_settings(diameter, microscope, least):
    side = max(160, 8 * diameter)
    tissue = Tissue(side, side, markers=1, nucleus_diameter=diameter, microscope=microscope)
    assert matching_score(tissue.masks()[0], segment(tissue.render()[0], method=NET).nuclei).accuracy > least


def test_touching_nuclei_part_whatever_the_type_gain_and_offset(planted):
    image, truth = planted([(60, 60, 22), (80, 62, 22), (180, 140, 26), (3, 150, 24)])
    gapped = np.where(truth == 0, np.nan, image)
    gapped[:190] = image[:190]
    for variant in image, image * 1e-6 - 3, (image // 8).astype(np.uint8), gapped:
        assert tuple(matching_score(truth, segment(variant, method=NET).nuclei)) == (4, 0, 0)


NOISE = {
    "blank": lambda rng: np.full((200, 200), 7),
    "missing": lambda rng: np.full((200, 200), np.nan),
    "read noise": lambda rng: rng.normal(100, 5, (200, 200)),
    "shading": lambda rng: rng.normal(100, 2, (200, 200)) + np.linspace(0, 60, 200),
    "stray ions": lambda rng: rng.poisson(0.02, (200, 200)),
    "resampled noise": lambda rng: cv2.GaussianBlur(rng.normal(100, 5, (200, 200)), (0, 0), 1),
    "one pixel": lambda rng: np.ones((1, 1)),
}


@pytest.mark.parametrize("diameter", [None, 8, 20, 70])
@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_nothing(kind, diameter):
    image = NOISE[kind](np.random.default_rng(0))
    assert not segment(image, settings=SegmentationSettings(diameter), method=NET).nuclei.any()


def test_size_limits_are_shared(planted):
    image, _ = planted([(40, 40, 12), (100, 100, 22), (200, 120, 34)])
    found = segment(image, settings=SegmentationSettings(22, 16, 28), method=NET)
    assert (found.nuclei.max(), found.too_small, found.too_large) == (1, 1, 1)


def test_the_weights_are_small_and_do_not_travel_with_a_task(planted):
    assert BUILT_IN.stat().st_size < 3e6
    assert len(pickle.dumps(fit([planted([(50, 50, 20)])[0]], None, SegmentationSettings(20), None, NET))) < 2000


def test_planning_a_run_does_not_load_torch():
    code = "import sys, phenolens.pipeline.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_crops_keep_the_targets_on_the_nuclei(planted):
    discs = [(x, y, 20) for x in range(20, 260, 45) for y in range(20, 200, 45)]
    example, rng = Example.of(*planted(discs)), np.random.default_rng(0)
    for _ in range(20):
        image, targets, _ = _crop(example, rng)
        assert np.corrcoef(image.ravel(), targets[..., 0].ravel())[0, 1] > 0.9
