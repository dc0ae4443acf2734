import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.covariance import ledoit_wolf

from phenolens.stats.assay_quality import wilson_interval, z_prime_interval
from phenolens.stats.dose_response import fit_curve, logistic
from phenolens.stats.empirical_null import mirrored_probabilities, tail_probabilities
from phenolens.stats.median_polish import b_scores, median_polish, plate_deviations
from phenolens.stats.shrinkage import shrunk_covariance

DOSES = np.geomspace(0.01, 100, 9).repeat(2)


def test_the_z_prime_interval_covers_the_truth_with_four_wells_a_side():
    random = np.random.default_rng(0)
    intervals = np.array([z_prime_interval(random.normal(1, 0.06, 4), random.normal(0, 0.04, 4)) for _ in range(200)])
    assert 0.9 <= ((intervals[:, 0] < 0.7) & (intervals[:, 1] > 0.7)).mean() < 0.99


@pytest.mark.parametrize("shape", [(500, 8), (6, 30), (40, 1)])
@pytest.mark.parametrize("shared", [0, 2])
def test_the_shrunk_covariance_is_scikit_learn_s(shape, shared):
    random = np.random.default_rng(0)
    rows = random.normal(size=shape) + shared * random.normal(size=(shape[0], 1))
    np.testing.assert_allclose(shrunk_covariance(rows), ledoit_wolf(rows, assume_centered=True)[0], atol=1e-12)


def test_wilson_s_interval_is_scipy_s():
    assert wilson_interval(7 / 40, 40) == pytest.approx(stats.binomtest(7, 40).proportion_ci(method="wilson"))


def test_median_polish_leaves_only_what_is_not_a_row_or_a_column():
    table = np.add.outer([0.0, 5, 7, 20], [1, 2, 4, 8, 16])
    table[1, 2], table[3, 0] = table[1, 2] + 9, np.nan
    expected = np.where(np.isnan(table), np.nan, 0)
    expected[1, 2] = 9
    np.testing.assert_allclose(median_polish(table), expected, atol=1e-3)


def test_deviations_are_standard_whatever_the_gradient_and_the_hits():
    random, (rows, columns) = np.random.default_rng(0), np.indices((16, 22)).reshape(2, -1)
    scores = rows * 3.0 - columns**2 / 9 + random.normal(0, 2, rows.size)
    scores[::50] += 40
    found, inactive = plate_deviations(scores, rows, columns, rows == 0), np.arange(rows.size) % 50 > 0
    assert found.noise == pytest.approx(2, rel=0.1)
    assert stats.kstest(found.values[inactive], "norm").pvalue > 0.1
    assert min(found.values[~inactive].min(), b_scores(scores, rows, columns)[~inactive].min()) > 14


@pytest.mark.parametrize("noise", [stats.norm(), stats.t(3), stats.lognorm(0.3, loc=-1, scale=1)])
def test_mirrored_p_values_are_not_too_small(noise):
    among = noise.rvs(4000, random_state=0)
    truth = np.array([0.01, 0.001, 0.0001])
    assert (mirrored_probabilities(noise.isf(truth), among) > 0.8 * truth).all()


def test_few_controls_are_no_bolder_than_student_s_t():
    noise = np.array([-1.2, 0.3, 1.4, -0.5])
    statistics = np.array([3.0, 10, 30])
    student = stats.t(3).sf(statistics / np.sqrt(np.mean(noise**2)))
    assert (tail_probabilities(statistics, noise, freedom=3) > 0.9 * student).all()


def test_a_curve_is_scipy_s_and_its_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        responses = logistic(DOSES, 100, 5, 0.7, 1.3) + random.normal(0, 5, len(DOSES))
        curve = fit_curve(DOSES, responses)
        covered.append(curve.ec50_low < 0.7 < curve.ec50_high)
    peer = optimize.curve_fit(lambda x, a, b, c, d: a + (b - a) / (1 + (c / x) ** d), DOSES, responses, (100, 5, 1, 1))
    assert (curve.start, curve.end, curve.ec50, curve.slope) == pytest.approx(peer[0], rel=1e-3)
    assert np.mean(covered) >= 0.88


def test_noise_a_bell_and_half_a_curve_have_no_fit():
    random = np.random.default_rng(0)
    assert sum(not isinstance(fit_curve(DOSES, random.normal(size=18)), str) for _ in range(100)) <= 2
    noise = random.normal(0, 2, len(DOSES))
    assert isinstance(fit_curve(DOSES, 100 * np.exp(-(np.log(DOSES) ** 2) / 4) + noise), str)
    assert fit_curve(DOSES, logistic(DOSES, 0, 400, 300, 1) + noise) == "no plateau within the doses"
    assert fit_curve([1, 2, 3], [1, 2, 3]) == "fewer than 4 doses or 5 wells"
