"""Missing values, plate layout, batches and transforms, against planted truths and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.covariance import ledoit_wolf_shrinkage, oas, shrunk_covariance

from phenolens import InputError, profiling
from phenolens.profiling import Context, Ledger, Profiles, Recipe
from phenolens.profiling.functions import ProfilingWarning
from phenolens.stats.median_polish import b_scores

DESIGN = {"controls": "compound=DMSO", "treatment": "compound"}
CONTROL, PLATE = pl.col("Metadata_compound") == "DMSO", pl.col("Metadata_Plate")
ROW = pl.col("Metadata_Well").str.head(1).replace_strict(list("ABCDEFGH"), range(8))
COLUMN = pl.col("Metadata_Well").str.tail(2).cast(int)


def values(table):
    return Profiles.of(table).values


def test_missing_values():
    table = pl.DataFrame({"well": ["A1", "A2", "A3", "A4"], "a": [1.0, 2, 9, np.inf], "b": [1.0, 2, 3, 4]})
    ledger = Ledger()
    assert profiling.drop_cells(table, ledger=ledger).height == 3
    assert profiling.drop_features(table, ledger=ledger).columns == ["Metadata_Well", "b"]
    assert profiling.impute(table, ledger=ledger)["a"].to_list() == [1, 2, 9, 2]
    assert [entry[1:4] for entry in ledger.entries] == [("well", "A04", 1), ("feature", "a", 1), ("note", "a", 1)]


@pytest.mark.parametrize("step", [profiling.normalise, profiling.sphere, profiling.pca])
def test_a_constant_feature_is_dropped_with_a_warning(screen, step):
    screen = screen.with_columns(flat=pl.when(CONTROL | (step is profiling.pca)).then(0.1).otherwise(3))
    with pytest.warns(ProfilingWarning, match=r"dropped 1 feature \(flat\)"):
        assert values(step(screen, **DESIGN)).shape[1] == 12


def test_a_plate_with_no_controls_is_named(screen):
    with pytest.raises(InputError, match=r"no controls \(compound=DMSO\) in Plate 007"):
        profiling.normalise(screen.filter(~CONTROL | (PLATE != "007")), **DESIGN)


def test_a_feature_that_one_plate_lacks_is_dropped(screen):
    first, *others = screen.partition_by("Metadata_Plate")
    with pytest.warns(ProfilingWarning, match="has no value in the controls of Plate 007"):
        assert "s0" not in profiling.normalise([first.drop("s0"), *others], **DESIGN).columns


def test_pooled_scale(screen):
    centred = pl.col("s0") - pl.col("s0").filter(CONTROL).mean().over(PLATE)
    expected = screen.select(centred, CONTROL).select(pl.col("s0") / pl.col("s0").filter("Metadata_compound").std(0))
    np.testing.assert_allclose(profiling.normalise(screen, method="z", scale="pooled", **DESIGN)["s0"], expected["s0"])


def test_sphering_makes_uncentred_controls_white(screen):
    mixed = screen.with_columns(n0=pl.col("n0") + 5 * pl.col("n1") + 100)
    for by, white in (((), CONTROL), ("plate", CONTROL & (PLATE == "7"))):
        found = values(profiling.sphere(mixed, epsilon=0, by=by, **DESIGN).filter(white))
        np.testing.assert_allclose(np.cov(found.T), np.eye(12), atol=1e-8)


def test_shrinkage_with_fewer_controls_than_features():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 60)) + rng.normal(size=(100, 60))
    table = pl.DataFrame(matrix).with_columns(compound=pl.Series(["DMSO"] * 12 + ["other"] * 88))
    controls = matrix[:12]
    covariance = shrunk_covariance(np.cov(controls.T), max(ledoit_wolf_shrinkage(controls), oas(controls)[1]))
    variances, axes = np.linalg.eigh(covariance)
    expected = (matrix - controls.mean(axis=0)) @ (axes / np.sqrt(variances)) @ axes.T
    np.testing.assert_allclose(values(profiling.sphere(table, method="ZCA", **DESIGN)), expected, atol=1e-9)


def test_b_scores_are_those_of_a_screen(screen):
    plate = screen.filter(PLATE == "7")
    expected = b_scores(plate["s1"], *plate.select(row=ROW, column=COLUMN))
    np.testing.assert_allclose(
        profiling.median_polish(screen, **DESIGN).filter(PLATE == "7")["s1"], expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("compound", "cause"),
    [
        (pl.when(COLUMN == 1).then(pl.lit("DMSO")).otherwise("Metadata_Well"), "controls fill a column"),
        (pl.format("{} {}", ROW, COLUMN // 4), "along the rows share their compound"),
    ],
)
def test_median_polish_refuses_ordered_layouts(screen, compound, cause):
    with pytest.raises(InputError, match=cause):
        profiling.median_polish(screen.with_columns(Metadata_compound=compound), **DESIGN)


@pytest.mark.parametrize(("step", "most"), [(profiling.polynomial_surface, 0.4), (profiling.running_average, 0.9)])
def test_surfaces_remove_a_gradient(screen, step, most):
    tilted = screen.with_columns(pl.col("n0") + 0.6 * COLUMN + 0.05 * ROW**2)
    assert (tilted["n0"] - screen["n0"]).std() > 2
    assert (step(tilted, **DESIGN)["n0"] - screen["n0"]).std() < most


def test_quantile_normalisation_by_hand():
    table = pl.DataFrame({"plate": list("aaabbb"), "f": [3, 1, 2, 10, 50, 30]})
    assert profiling.quantile_normalise(table)["f"].to_list() == [26.5, 5.5, 16, 5.5, 26.5, 16]


def test_harmony_removes_an_offset_and_places_a_new_plate(screen):
    def gap(first, second):
        return abs(first["n0"].mean() - second["n0"].mean())

    shifted = screen.with_columns(pl.col("n0") + PLATE.replace_strict({"007": 0, "7": 2, "1E3": -3}))
    old, new = shifted.filter(PLATE != "1E3"), shifted.filter(PLATE == "1E3")
    profiles, fitted = Recipe.parse('step = [{name = "harmony"}]').fit(old)
    assert gap(*profiles.to_frame().partition_by("Metadata_Plate")) < 0.5
    assert gap(fitted.apply(new, Context()).to_frame(), profiles.to_frame()) < gap(new, old) / 2


def test_transforms():
    skewed = np.random.default_rng(0).gamma(2, size=200).round(1) + 0.1
    table = pl.DataFrame({"f": skewed, "signed": skewed - 2})
    found = {method: profiling.transform(table, method=method) for method in ("glog", "box_cox", "rank_normal")}
    np.testing.assert_allclose(found["rank_normal"]["f"], stats.norm.ppf((stats.rankdata(skewed) - 3 / 8) / 200.25))
    assert np.corrcoef(found["box_cox"]["f"], stats.boxcox(skewed, round(stats.boxcox(skewed)[1], 1)))[0, 1] > 1 - 1e-12
    assert abs(found["box_cox"]["signed"].skew()) < 0.2
    knee = np.quantile(skewed, 0.05)
    np.testing.assert_allclose(found["glog"]["f"], np.log((skewed + np.hypot(skewed, knee)) / 2))


def test_distribution_tests():
    rng = np.random.default_rng(0)
    skewed = rng.lognormal(size=150)
    table = pl.DataFrame(rng.normal(size=(150, 2000))).with_columns(skewed=skewed, flat=1.0)
    found = profiling.distributions(table)
    distance = stats.kstest(stats.zscore(skewed, ddof=1), "norm").statistic
    assert found["skew", "kurtosis", "ks"].row(-2) == pytest.approx(
        (stats.skew(skewed), stats.kurtosis(skewed), distance)
    )
    assert found["kl"][-2] > found["kl"][:-2].max()
    assert found.row(-1) == ("flat", 150, None, None, None, None, None)
    assert 70 < (found["p"] < 0.05).sum() < 130
