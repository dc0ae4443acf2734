import numpy as np
import pytest
from scipy import stats
from skimage import color, metrics

from phenolens.columns import X, Y
from phenolens.imaging.tiling import Box
from phenolens.simulate.restained import POSITIVE, Restained
from phenolens.staining.baseline import Baseline
from phenolens.staining.detector import Detector
from phenolens.staining.patches import Patch
from phenolens.staining.scores import Comparison, compare, pooled, with_intervals
from phenolens.staining.stain import Stain, density

DAB = Stain(("DAB",), True, "uint8")
CD3 = Stain(("CD3",), False, "uint8")


def rings(centres):
    y, x = np.indices((128, 160))
    distances = np.min([np.hypot(x - across, y - down) for across, down in centres], axis=0)
    return (200 * (np.abs(distances - 5) < 1.5)).astype(np.uint8)[None]


def tiles_with(real, virtual):
    return np.column_stack([real, virtual, np.ones((len(real), 5))])


def test_a_stained_membrane_is_one_cell_at_its_centre():
    centres = [(30, 20), (100, 40), (60, 90)]
    (found,) = Detector.fit([rings(centres)], CD3, 20).find(rings(centres), CD3)
    np.testing.assert_array_equal(found[:, ::-1], centres)


def test_the_detector_finds_the_planted_positive_cells_even_where_they_crowd():
    section = Restained(512, seed=3)
    detector = Detector.fit([Restained(512, seed=4).aligned_dab()], DAB, 20)
    (found,) = detector.find(section.aligned_dab(), DAB)
    planted = section.truth.filter(POSITIVE).select(Y, X).to_numpy()
    assert detector.matched(planted, found) > 0.85 * max(len(planted), len(found))


def test_cells_match_one_to_one():
    real, virtual = rings([(30, 20), (100, 40), (60, 90), (130, 100)]), rings([(33, 22), (100, 40), (20, 110)])
    tile = compare(real, [virtual], CD3, Detector(20, (20,)), [255])[0]
    assert Comparison(*tile[0])[2:5] == (4, 3, 2)
    assert [pooled(tile)[name] for name in ("precision", "recall", "f1")] == pytest.approx([2 / 3, 2 / 4, 4 / 7])


def test_ssim_and_psnr_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    real = rng.integers(60, 200, (3, 40, 50), np.uint8)
    virtual = real + rng.integers(50, size=real.shape, dtype=np.uint8)
    found = pooled(compare(real, [virtual], DAB, Detector(20, (1,)), [255])[0])
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0}
    assert found["ssim"] == pytest.approx(metrics.structural_similarity(real, virtual, **options), abs=1e-4)
    assert found["psnr"] == pytest.approx(metrics.peak_signal_noise_ratio(real, virtual), abs=1e-4)


def test_dab_is_proportional_to_scikit_images():
    rgb = np.random.default_rng(0).integers(1, 256, (3, 20, 20), np.uint8)
    theirs = color.rgb2hed(rgb, channel_axis=0)[2]
    assert stats.pearsonr(DAB.signal(rgb).ravel(), theirs.ravel()).statistic > 0.99999


def test_every_colour_survives_the_way_through_density():
    levels = np.arange(1, 256, dtype=np.uint8).reshape(3, 5, 17)
    np.testing.assert_array_equal(DAB.pixels(DAB.values(levels)), levels)


def test_correlations_agree_with_scipy_under_ties():
    real, noise = np.random.default_rng(0).integers(6, size=(2, 50))
    found = pooled(tiles_with(real, real + noise))
    assert found["pearson"] == pytest.approx(stats.pearsonr(real, real + noise).statistic)
    assert found["spearman"] == pytest.approx(stats.spearmanr(real, real + noise).statistic)


def test_intervals_resample_groups_and_not_tiles():
    real, noise = np.random.default_rng(0).normal(size=(2, 12))
    tiles = tiles_with(real, real + noise)[:, None]
    once, copied = (
        with_intervals(tiles.repeat(copies, axis=0), ["A"], np.arange(12).repeat(copies), 0) for copies in (1, 30)
    )
    assert copied["A"]["pearson"] == pytest.approx(once["A"]["pearson"])
    assert once["A"]["pearson"].high - once["A"]["pearson"].low > 0.2


def test_what_cannot_be_computed_is_missing():
    blank = np.array([[[real, 0, 2, 0, 0, 1, 0.1]] for real in range(4)], float)
    scores = with_intervals(blank, ["A"], ["only"] * 4, 0)["A"]
    assert (scores["pearson"], scores["precision"], scores["recall"]) == ((None,) * 3, (None,) * 3, (0, None, None))


def test_the_baseline_recovers_a_linear_stain():
    source = np.random.default_rng(0).integers(30, 256, (3, 64, 64), np.uint8)
    target = (40 * density(source)[:1] - 10 * density(source)[2:] + 7).astype(np.float32)
    fitted = Baseline.fit([Patch(None, Box(0, 0, 64, 64), source, target)], Stain(("A",), False, "float32"))
    assert fitted.weights[0] == pytest.approx((40, 0, -10, 7), abs=1e-3)
