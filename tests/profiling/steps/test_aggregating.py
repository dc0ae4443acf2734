"""Aggregation against polars and SciPy, however the cells are stored."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import phenolens
from phenolens import InputError, profiling
from phenolens.profiling import (
    Context,
    Ledger,
    Recipe,
    aggregate,
    cells_of,
    consensus,
    sources,
    subpopulations,
)
from phenolens.profiling.steps.grouped import grouped

KEYS, FEATURES = ["Metadata_Plate", "Metadata_Well"], pl.col(r"^f\d$")


def medians(cells):
    found = cells.group_by(KEYS).agg(
        pl.first("Metadata_compound"), pl.len().alias("Metadata_Object_Count"), FEATURES.median()
    )
    return found.sort(KEYS)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_VALUES", 1000)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 1, 2.5, -7, np.nan, np.inf, -np.inf])), min_size=1))
def test_statistics_pass_over_what_is_not_finite(rows):
    groups, values = np.array(rows).T
    codes = np.unique(groups, return_inverse=True)[1]
    for name, oracle in {"median": np.median, "mean": np.mean, "iqr": stats.iqr}.items():
        known = [values[(codes == code) & np.isfinite(values)] for code in range(codes.max() + 1)]
        found = getattr(grouped(values[:, None], codes), name)()[0]
        np.testing.assert_allclose(found, [oracle(own) if len(own) else np.nan for own in known], atol=1e-12)


def test_medians_of_many_cells_whatever_their_distribution():
    rng, count = np.random.default_rng(0), 12_000
    normal, spoiled = rng.normal(size=count), rng.choice([1, np.nan, np.inf, -np.inf], count, p=[0.7, 0.1, 0.1, 0.1])
    shapes = [normal, np.exp(40 * normal), 1 / normal, normal.round(), normal.clip(0), np.sort(normal), normal > 0]
    values = np.column_stack([*shapes, np.ones(count), normal * spoiled, np.where(normal > 2.6, normal, np.nan)])
    codes = np.unique(rng.geometric(0.1, count), return_inverse=True)[1]
    table = pl.DataFrame(np.where(np.isinf(values), np.nan, values), nan_to_null=True).with_columns(code=codes)
    expected = table.group_by("code").median().sort("code").drop("code").to_numpy()
    found = grouped(values, codes)
    assert found.grouping.large
    np.testing.assert_allclose(found.median().T, expected, rtol=1e-14)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", ["pandas", "row groups", "lazy", "files", "images", "iterator", "csv"])
def test_medians_do_not_depend_on_storage(cells, tmp_path, form):
    def saved(table, number=0):
        table.write_parquet(path := tmp_path / f"[{number}].parquet", row_group_size=70)
        return path

    cells.write_csv(tmp_path / "cells.csv")
    source = {
        "pandas": cells.to_pandas,
        "row groups": lambda: saved(cells),
        "lazy": cells.lazy,
        "files": lambda: [saved(table, number) for number, table in enumerate(cells.iter_slices(40))],
        "images": lambda: cells.partition_by(*KEYS, "Metadata_Site"),
        "iterator": lambda: cells.iter_slices(400),
        "csv": lambda: tmp_path / "cells.csv",
    }[form]()
    assert_frame_equal(aggregate(source), medians(cells), check_dtypes=False)


def test_a_studys_cells(cells, tmp_path):
    cells = cells.with_columns(Metadata_Border=pl.col("Metadata_Label") % 10 == 0)
    cells.write_parquet(tmp_path / "cells.parquet")
    phenolens.add(tmp_path / "study", phenolens.Inputs(paths=[tmp_path / "cells.parquet"]))
    ledger = Ledger()
    found = aggregate(cells_of(tmp_path / "study", ledger=ledger))
    expected = medians(cells.filter(~pl.col("Metadata_Border")))
    assert_frame_equal(found[expected.columns], expected, check_dtypes=False)
    assert ledger.dropped("cell") == 90


def test_workers_share_the_features_of_one_wide_file(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 250))
    pl.DataFrame(values).with_columns(well=np.tile(["A01", "A02"], 20)).write_parquet(tmp_path / "cells.parquet")
    recipe = Recipe.parse('step = [{name = "aggregate", statistics = "median,mean"}]')
    found = recipe.fit(tmp_path / "cells.parquet", Context(runner=phenolens.Runner(2))).profiles
    wells = values.reshape(20, 2, 250)
    np.testing.assert_allclose(found.values, np.hstack([np.median(wells, axis=0), wells.mean(axis=0)]))


def test_tables_with_different_columns(cells):
    first, second = cells.sort(KEYS).partition_by("Metadata_Plate")
    assert aggregate([first.drop("f0"), second])["f0"].is_null().to_list() == [True] * 4 + [False] * 4


def test_spreads_and_ks(cells):
    found = aggregate(cells, statistics="mean,sd,mad,ks", controls="compound=dmso")
    for well in found.iter_rows(named=True):
        plate = cells.filter(Metadata_Plate=well["Metadata_Plate"]).drop_nulls("f4")
        here = pl.col("Metadata_Well") == well["Metadata_Well"]
        own, controls = plate.filter(here)["f4"].to_numpy(), plate.filter(~here, Metadata_compound="DMSO")["f4"]
        test = stats.ks_2samp(controls, own, method="asymp")
        expected = (
            own.mean(),
            own.std(ddof=1),
            1.4826 * stats.median_abs_deviation(own),
            test.statistic * test.statistic_sign,
        )
        assert (well["f4"], well["f4_sd"], well["f4_mad"], well["f4_ks"]) == pytest.approx(expected)


def test_levels_and_time_points(cells):
    images = aggregate(cells, level="image")
    assert images.height == 24
    assert aggregate(images)["Metadata_Object_Count"].sum() == 900
    assert aggregate(cells, level="replicate", treatment="compound").height == 4
    assert aggregate(cells.rename({"Metadata_Site": "Metadata_Time"})).height == 24
    with pytest.raises(InputError, match="no column 'well'"):
        aggregate(cells.drop("Metadata_Well"))


@pytest.mark.usefixtures("small_blocks")
def test_steps_on_streamed_cells_match_those_in_memory(cells, tmp_path):
    recipe = Recipe.parse('step = [{name = "drop_cells"}, {name = "normalise"}, {name = "aggregate"}, {name = "pca"}]')
    cells.write_parquet(tmp_path / "cells.parquet")
    whole, streamed = Context("compound=DMSO"), Context("compound=DMSO")
    expected = recipe.fit(cells, whole).profiles.to_frame()
    assert_frame_equal(recipe.fit(tmp_path / "cells.parquet", streamed).profiles.to_frame(), expected)
    assert whole.ledger.dropped("cell") == streamed.ledger.dropped("cell") == 900 - cells.drop_nulls().height


@pytest.mark.parametrize("method", ["kmeans", "mixture"])
def test_clusters_recover_planted_fractions(cells, method):
    planted = (pl.col("Metadata_Label") % 4 == 0) & (pl.col("Metadata_compound") == "taxol")
    noise = np.random.default_rng(0).normal(size=(2, 900))
    cells = cells.select(*KEYS, a=planted * 30 + noise[0], b=planted * -30 + noise[1], Metadata_planted=planted)
    expected = cells.group_by(KEYS).agg(pl.mean("Metadata_planted")).sort(KEYS)["Metadata_planted"]
    np.testing.assert_allclose(subpopulations(cells, k=2, method=method)["Fraction_cluster_2"], expected)


def test_fractions_of_a_labelling_whose_classes_are_in_different_files():
    tables = [pl.DataFrame({"well": "A01", "type": types, "Area": 1.0}) for types in (["T", "T", None], ["B", "T"])]
    ledger = Ledger()
    found = subpopulations(tables, labels="type", ledger=ledger)
    assert found.select("Fraction_B", "Fraction_T").row(0) == (0.25, 0.75)
    assert ledger.dropped("cell") == 1


def test_modz_gives_a_missing_values_weight_to_the_others():
    wells = pl.DataFrame({"compound": ["a", "a", "b"], "p": [1, 3, 5], "q": [2, 4, 6], "r": [None, 9, None]})
    assert consensus(wells, treatment="compound", method="modz")["p", "q", "r"].rows() == [(2, 3, 9), (5, 6, None)]


def test_rank_statistics_and_the_bootstrap_median_follow_their_definitions(cells):
    names = "mann_whitney,anderson_darling,bootstrap_median"
    for well in profiling.aggregate(cells, statistics=names, controls="compound=DMSO").to_dicts():
        plate = cells.filter(Metadata_Plate=well["Metadata_Plate"]).drop_nulls("f4")
        own = plate.filter(Metadata_Well=well["Metadata_Well"])["f4"].sort().to_numpy()
        others = plate.filter(pl.col("Metadata_Well") != well["Metadata_Well"], Metadata_compound="DMSO")["f4"]
        assert well["f4"] == pytest.approx(2 * stats.mannwhitneyu(own, others).statistic / len(own) / len(others) - 1)
        assert well["f4_bootstrap_median"] == pytest.approx(stats.mstats.hdquantiles(own, 0.5)[0])
        shares = (stats.percentileofscore(others, own, "mean") / 100 * len(others) + 0.5) / (len(others) + 1)
        squared = -1 - np.arange(1, 2 * len(own), 2) @ np.log(shares * (1 - shares[::-1])) / len(own) ** 2
        assert well["f4_anderson_darling"] == pytest.approx(np.sign(well["f4"]) * np.sqrt(squared))


def test_cells_are_compared_with_their_own_plates_controls_whatever_they_are_grouped_by():
    cells = pl.DataFrame({"plate": [*"PPPPQQQQ"], "compound": [*"ccxxccxx"], "f1": [1, 2, 3, 4, 11, 12, 5, 6]})
    recipe = Recipe.parse('step = [{name = "aggregate", statistics = "ks", by = "compound"}]')
    found = recipe.fit(cells, Context("compound=c")).profiles.to_frame().filter(Metadata_compound="x")
    assert found.select("Metadata_Plate", "f1").rows() == [("P", 1), ("Q", -1)]
