import json

import numpy as np
import polars as pl
import pytest

import phenolens
from phenolens.demo import run_demo
from phenolens.profiling.report import correlation_map, distribution_plot, layout_map, plate_pairs_plot
from phenolens.profiling.settings import ProfileSettings

HOSTILE = "<script>$\\bad{$"


@pytest.fixture
def wells():
    """Three plates with their own offsets, each of eight controls and eight compounds of two mechanisms."""
    random, drugs = np.random.default_rng(0), np.tile([-1] * 8 + list(range(8)), 3)
    effects = np.where(drugs[:, None] < 0, 0, random.normal(0, 3, (2, 20))[drugs % 2] * (1 + drugs[:, None] / 8))
    values = effects + np.repeat(random.normal(0, 5, (3, 20)), 16, axis=0) + random.normal(size=(48, 20))
    return pl.DataFrame(values, [f"{HOSTILE}{n}" for n in range(20)]).with_columns(
        plate=pl.Series([f"{HOSTILE}{n // 16}" for n in range(48)]),
        well=pl.Series([f"{'AB'[n // 8 % 2]}{n % 8 + 1}" for n in range(48)]),
        drug=pl.Series(["DMSO" if n < 0 else f"{HOSTILE}{n}" for n in drugs]),
        moa=pl.Series([None if n < 0 else f"{HOSTILE}{n % 2}" for n in drugs]),
        potency=pl.Series([None if n in (-1, 7) else float(n % 2 * 10 + n / 8) for n in drugs]),
    )


def test_the_report_holds_every_part_and_names_stay_text(wells, tmp_path):
    settings = ProfileSettings(
        controls="drug=DMSO",
        treatment="drug",
        truth="moa",
        predict="potency",
        relate=f"{HOSTILE}0,{HOSTILE}1",
        recipe=["default", "none"],
    )
    result = phenolens.profile(wells, settings, output=tmp_path)
    page = result.report.read_text("utf-8")
    assert "<script>" not in page
    assert "right mechanism for 100% of 8 treatments" in page
    for title in (
        "Prediction of potency",
        "Likeness",
        "sets treatments apart",
        "A relation",
        "Plates",
        "What was left out",
    ):
        assert title in page
    assert "potency" not in result.features
    assert pl.read_csv(tmp_path / "distributions.csv").height == 20
    assert pl.read_csv(tmp_path / "predictions.csv")["predicted"][-1] == pytest.approx(10.9, abs=3)
    assert json.loads((tmp_path / "summary.json").read_text())["prediction"]["r_squared"]["value"] > 0.8


def test_one_well_with_one_feature_still_gets_a_report(wells, tmp_path):
    few = wells.select(f"{HOSTILE}0", "plate", "well", "drug").head(9)
    result = phenolens.profile(few, ProfileSettings(controls="drug=DMSO", treatment="drug"), output=tmp_path)
    assert "can be tested against the controls" in result.report.read_text("utf-8")


def test_plate_plots_show_planted_effects(wells):
    wells = wells.drop("potency")
    shown = correlation_map(wells.sample(fraction=1, shuffle=True, seed=0)).axes[0].images[0].get_array()
    values = wells[:, :20].to_numpy()
    assert np.asarray(shown) == pytest.approx(np.corrcoef((values - values.mean(0)) / values.std(0)))
    across, within = (text.get_text() for text in plate_pairs_plot(wells, "drug").axes[0].get_legend().get_texts())
    assert float(across.split()[-1]) < 0 < 0.4 < float(within.split()[-1])
    mesh = layout_map(pl.Series(["A01", "A01", "B02"]), [1, 3, 7], title="", label="").axes[0]
    assert mesh.collections[0].get_array().compressed().tolist() == [2, 7]


def test_the_demo_finds_the_planted_mechanisms_and_says_that_they_are_simulated(tmp_path, monkeypatch):
    monkeypatch.setattr("phenolens.demo.profile._PLATES", 2)
    run_demo("profile", tmp_path)
    assert json.loads((tmp_path / "profile/summary.json").read_text())["nsc"] > 0.8
    page = (tmp_path / "profile/report.html").read_text("utf-8")
    assert "images are simulated" in page
    assert "Single cells" in page


def test_figures_need_no_folder_and_hold_the_results_numbers(wells):
    result = phenolens.profile(wells.drop("potency"), ProfileSettings(controls="drug=DMSO", treatment="drug"))
    figures = result.figures()
    assert not [title for title in figures if title.endswith("(2)")]
    dots = np.vstack([each.get_offsets() for each in figures["Activity of treatments"].axes[0].collections])
    assert sorted(map(tuple, dots)) == sorted(result.treatments.select("effect_size", "map").rows())
    assert "sphere" in str(result.recipe)
    assert "<script>" not in result.findings.contrast._repr_mimebundle_()["text/html"]
    assert "Most alike" in str(result.findings)


def test_a_cumulative_curve_and_a_histogram_count_the_rows():
    table = pl.DataFrame({"a": [-1.4826, 0.1, 0.1, 0.1, 1.4826, 99, -99, 2], "b": range(8)})
    curve = distribution_plot(table, ["b"], kind="cumulative").axes[0].lines[-1]
    assert curve.get_xdata() == pytest.approx((np.arange(8) - 3.5) / 2 / 1.4826, rel=1e-4)
    assert curve.get_ydata() == pytest.approx((np.arange(8) + 0.5) / 8)
    shares = distribution_plot(table, ["a"], kind="histogram").axes[0].patches[-1].get_data().values
    assert (shares[0], shares[-1], shares.sum()) == (1 / 8, 1 / 8, 1)
