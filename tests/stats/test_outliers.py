import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from phenolens import InputError
from phenolens.stats.outliers import adjusted_box_plot, mahalanobis, regression_residuals, robust_z
from phenolens.stats.robust import medcouple


@given(st.lists(st.integers(-6, 20), min_size=1, max_size=25))
def test_the_medcouple_is_the_median_over_all_pairs(values):
    centred = np.sort(values) - np.median(values)
    ties = np.count_nonzero(centred == 0)
    pairs = [(u + v) / (u - v) for u in centred[centred >= 0] for v in centred[centred <= 0] if u != v]
    pairs += [np.sign(i + j + 1 - ties) for i in range(ties) for j in range(ties)]
    assert medcouple(values) == pytest.approx(np.median(pairs), abs=1e-9)


def test_robust_z_is_scipys_and_spares_flat_and_missing_values():
    values = np.random.default_rng(0).standard_t(2, 500)
    z = (values - np.median(values)) / stats.median_abs_deviation(values, scale="normal")
    rows = np.column_stack([values, np.arange(500) > 490, np.full(500, np.nan)])
    fences = robust_z(rows, 3)
    assert (fences.outliers(rows) == (np.abs(z) > 3)).all()
    np.testing.assert_array_equal(fences.winsorised(rows)[:, 1:], rows[:, 1:])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_adjusted_box_plot_spares_a_long_tail(sign):
    values = sign * np.random.default_rng(0).lognormal(0, 1, 5000)
    fences = adjusted_box_plot(values)
    assert robust_z(values, 3).outliers(values).mean() > 0.08
    assert fences.outliers(values).mean() < 0.025
    assert fences.outliers([sign * 40, -sign]).all()


def test_symmetric_values_get_tukeys_fences():
    fences = adjusted_box_plot(np.arange(9))
    assert (*fences.low, *fences.high) == pytest.approx((2 - 6, 6 + 6))


@pytest.mark.parametrize("fit", [mahalanobis, regression_residuals])
def test_a_tenth_of_the_rows_breaking_a_correlation_do_not_hide_each_other(fit):
    random = np.random.default_rng(0)
    size, other, noise = random.normal(size=(3, 1000))
    rows = np.column_stack([1e4 * (size + 0.05 * noise), size, 2 * size, other, np.ones(1000)])
    rows[:100, :3] = (1e4, -1, -2) + rows[:100, :3] / 10
    rows[-1, 3] = np.nan
    assert not robust_z(rows).outliers(rows).any()
    assert np.flatnonzero(fit(rows).outliers(rows)).tolist() == list(range(100))
    with pytest.raises(InputError, match="8 rows cannot show"):
        fit(rows[:8])
