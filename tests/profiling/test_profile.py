import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from scipy.stats import kstest
from sklearn.metrics.pairwise import cosine_similarity
from typer.testing import CliRunner

from phenolens import InputError, Inputs, ProfileSettings, Workspace, add, mark_wells, profile
from phenolens.cli.app import app
from phenolens.phenotyping.recipes import Ranked
from phenolens.profiling import STEPS, Recipe
from phenolens.profiling.design import IS_CONTROL, NAME
from phenolens.profiling.table import CELL_COUNT

SETTINGS = ProfileSettings(controls="drug=DMSO", treatment="drug")
FEATURES = pl.col("^Cells_.*$")


def plates(*, count=3, drugs=12, controls=12, features=10, effect=5.0, seed=0):
    """Each drug once on each plate, anywhere. Drugs 0, 3, 6... share a mechanism, and so on."""
    random = np.random.default_rng(seed)
    drug = np.concatenate([random.permutation(np.r_[np.arange(drugs), [-1] * controls]) for _ in range(count)])
    plate, place = np.divmod(np.arange(len(drug)), drugs + controls)
    values = random.normal(size=(len(drug), features)) + 3 * random.normal(size=(count, features))[plate]
    values += effect * (drug >= 0)[:, None] * random.normal(size=(3, features))[drug % 3]
    described = {
        "plate": [f"00{number}" for number in plate],
        "well": [f"{'ABCDEFGHIJKLMNOP'[each // 24]}{each % 24 + 1}" for each in place],
        "drug": ["DMSO" if each < 0 else f"d{each:03}" for each in drug],
        "moa": [None if each < 0 else f"m{each % 3}" for each in drug],
    }
    return pl.DataFrame(described).hstack(pl.DataFrame(values, [f"Cells_f{number}" for number in range(features)]))


def cells_of(wells, each=5):
    """Their median is the well's value."""
    cells = wells[np.arange(wells.height).repeat(each)]
    offsets = pl.Series(np.tile(np.arange(each) - each // 2, wells.height))
    return cells.with_columns(FEATURES + offsets, CellID=offsets + each)


def problems(result):
    return " ".join(map(str, result.problems))


def test_planted_mechanisms_are_found_and_never_seen():
    wells, settings = plates(), replace(SETTINGS, truth="moa")
    result = profile(wells, settings)
    assert [result.scores[name].value for name in ("active", "nsc")] == [1, 1]
    assert result.profiles["Metadata_Plate"].unique().sort().to_list() == ["000", "001", "002"]
    assert profile(wells.drop("moa"), SETTINGS).profiles.select(FEATURES).equals(result.profiles.select(FEATURES))
    means = result.profiles.drop_nulls(NAME).group_by(NAME).agg(FEATURES.mean()).sort(NAME).select(FEATURES)
    np.testing.assert_allclose(result.consensus.select(FEATURES), means)
    assert profile(wells.reverse().to_pandas(), settings).treatments.equals(result.treatments)


def test_the_command_reads_a_plate_map_compares_recipes_and_exports(tmp_path):
    wells = plates()
    wells.select("plate", "well", "drug").write_csv(tmp_path / "map.csv")
    wells.select("drug", "moa").unique().write_csv(tmp_path / "moa.csv")
    for (plate,), own in wells.partition_by("plate", as_dict=True).items():
        own.select(pl.col("well").str.replace(r"^(.)(.)$", "${1}0$2"), FEATURES).write_csv(tmp_path / f"{plate}.csv")
    out, files = tmp_path / "out", [tmp_path / f"00{number}.csv" for number in range(3)]
    words = "--controls Drug=dmso --treatment drug --truth moa --recipe default --recipe none --export"
    given = ["profile", *files, "--samples", tmp_path / "map.csv", "--annotations", tmp_path / "moa.csv", "-o", out]
    assert CliRunner().invoke(app, [*map(str, given), *words.split()], catch_exceptions=False).exit_code == 0
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["nsc"], summary["nscb"], pl.read_parquet(out / "profiles.parquet").height) == (1, None, 72)
    assert summary["recipes"][0]["retrieval"] > summary["recipes"][1]["retrieval"]
    assert summary["percent_replicating"] == 100 * pl.read_csv(out / "treatments.csv")["replicating"].mean()

    normalize = pytest.importorskip("pycytominer").normalize
    exported = out / "profiles" / "batch" / "001"
    augmented = pl.read_csv(exported / "001_augmented.csv.gz").to_pandas()
    theirs = normalize(augmented, samples="Metadata_drug == 'DMSO'", method="mad_robustize")
    ours = pl.read_csv(exported / "001_normalized_negcon.csv.gz")
    assert ours.columns == list(theirs.columns)
    np.testing.assert_allclose(ours.select(FEATURES), theirs.filter(like="Cells_f"), atol=1e-6)

    again = profile(wells.filter(plate="001"), replace(SETTINGS, fitted=out))
    first = pl.read_parquet(out / "profiles.parquet").filter(Metadata_Plate="001")
    np.testing.assert_allclose(again.profiles.select(FEATURES), first.select(FEATURES), atol=1e-9)
    assert "Activity is not tested on 001" in problems(again)
    assert profile(wells, replace(SETTINGS, fitted=out)).treatments["p"].count() == 0
    assert profile(plates(seed=1), replace(SETTINGS, fitted=out)).treatments["p"].count() == 12


def test_pycytominers_barcodes_name_the_layouts(tmp_path):
    wells = plates()
    (tmp_path / "platemap").mkdir()
    for (plate,), own in wells.partition_by("plate", as_dict=True).items():
        layout = own.select("drug", plate_map_name=pl.lit(f"L{plate}"), well_position="well")
        layout.write_csv(tmp_path / "platemap" / f"L{plate}.txt", separator="\t")
    (barcodes := tmp_path / "barcode_platemap.csv").write_text(
        "Assay_Plate_Barcode,Plate_Map_Name\n000,L000\n001,L001\n002,L002\n"
    )
    found = profile(wells.drop("drug"), replace(SETTINGS, samples=barcodes))
    assert found.treatments.equals(profile(wells, SETTINGS).treatments)


def test_cells_give_their_wells_medians_and_time_points_stay_apart():
    wells = pl.concat([plates(seed=time, effect=5 * time).with_columns(time=time) for time in (0, 1)])
    result = profile(cells_of(wells), replace(SETTINGS, samples=wells.select("plate", "well", "time", "drug")))
    np.testing.assert_allclose(result.profiles.select(FEATURES), profile(wells, SETTINGS).profiles.select(FEATURES))
    assert result.profiles[CELL_COUNT].to_list() == [5] * 144
    early, late = result.treatments.group_by("Metadata_Time").agg(pl.mean("active")).sort("Metadata_Time")["active"]
    assert early < 0.2 < late == 1


def test_a_study_is_profiled_as_people_left_it(tmp_path):
    wells = plates(count=1, drugs=4, controls=8)
    cells = cells_of(wells).with_columns(
        kind=pl.when(pl.col("drug") == "d000", pl.col("CellID") < 6).then(pl.lit("round")).otherwise(pl.lit("flat")),
        Metadata_Border=pl.col("CellID") == 7,
    )
    cells.drop("drug", "moa").write_parquet(tmp_path / "cells.parquet")
    add(tmp_path / "study", Inputs(tmp_path / "cells.parquet", samples=wells.select("plate", "well", "drug")))
    work, (omitted, corrected, *_) = Workspace(tmp_path / "study"), wells.filter(drug="DMSO")["well"]
    mark_wells(work, [omitted], "omitted")
    image = f"000_A{int(corrected[1:]):02}"
    for label in 3, 4, 5, 6:
        work.correct(image, label, "Cells_f1", 99)
    work.add_node("Debris", Ranked(column="Cells_f0", stop=2, descending=False), exclusion=True)
    result = profile(work, SETTINGS)
    assert result.raw.height == 11
    assert result.raw["Cells_f1"].max() == 99
    assert result.raw[CELL_COUNT].sum() + result.ledger.filter(kind="cell")["number"].sum() == 60
    assert "is excluded in the workbench" in result.ledger["reason"]
    fractions = profile(work, replace(SETTINGS, classes="kind"))
    assert fractions.features == ["Fraction_flat", "Fraction_round"]
    assert fractions.raw.filter(Metadata_drug="d000")["Fraction_round"].item() == pytest.approx(0.75, abs=0.1)


def test_a_well_that_a_studys_map_lists_twice_is_left_out(tmp_path):
    wells = plates(count=2, drugs=4, controls=8).with_columns(dose=1)
    cells_of(wells).drop("drug", "moa", "dose").write_parquet(tmp_path / "cells.parquet")
    twice = pl.concat([wells, wells.filter(drug="d000")[:1].with_columns(dose=2)]).drop(FEATURES)
    add(tmp_path / "study", Inputs(tmp_path / "cells.parquet", samples=twice))
    result = profile(tmp_path / "study", replace(SETTINGS, treatment="drug,dose"))
    assert result.treatments["wells"].to_list() == [1, 2, 2, 2]
    assert "1 well left out: each is in the plate map twice" in problems(result)


@pytest.mark.parametrize(
    "steps",
    [
        [("normalise", {}), ("sphere", {"shrinkage": 0.01})],
        [("normalise", {"scale": "none"}), ("select_replicating", {"min_correlation": 0.05})],
        [("normalise", {"scale": "none"}), ("lda", {})],
    ],
)
def test_nothing_is_found_in_noise_though_features_outnumber_controls(steps):
    settings = replace(SETTINGS, recipe=Recipe([STEPS[name](**options) for name, options in steps]))
    runs = [profile(plates(drugs=100, controls=32, features=150, effect=0, seed=seed), settings) for seed in range(3)]
    found = pl.concat(run.treatments for run in runs)
    for p in found["p"], found["replicating_p"]:
        assert 0.015 < (p <= 0.05).mean() < 0.09
        assert kstest(p, "uniform").statistic < 0.1


def test_controls_are_held_out_of_steps_on_cells_too():
    wells = plates(drugs=40, controls=8, features=60, effect=0)
    recipe = Recipe([STEPS["normalise"](method="z"), STEPS["aggregate"]()])
    found = profile(cells_of(wells).drop("drug"), replace(SETTINGS, recipe=recipe, samples=wells[:, :3]))
    assert (found.treatments["p"] <= 0.05).mean() < 0.15


def test_a_feature_that_is_constant_in_the_controls_is_dropped_and_named():
    wells = plates().with_columns(Cells_flat=pl.when(pl.col("drug") == "DMSO").then(2).otherwise(3))
    result = profile(wells, SETTINGS)
    assert "Cells_flat" in result.ledger["subject"]
    assert np.abs(result.profiles.select(FEATURES).to_numpy()).max() < 50


def test_plates_with_different_columns_keep_what_they_share():
    first, *others = plates().partition_by("plate")
    result = profile([first.drop("Cells_f0"), *others], SETTINGS)
    assert (len(result.features), result.ledger["subject"].to_list()) == (9, ["Cells_f0"])
    assert "only 9 features of 10" in problems(result)


def test_single_replicates_get_an_effect_size_and_no_test():
    result = profile(plates(count=1), SETTINGS)
    assert result.treatments["effect_size"].min() > 1
    assert (result.summary()["mean_map"], result.treatments["p"].count()) == (None, 0)
    assert "12 treatments with a single well" in problems(result)


def test_too_few_controls_to_hold_out_leave_activity_untested():
    result = profile(plates(controls=2), SETTINGS)
    assert "active" not in result.scores
    assert "3 controls or more" in problems(result)


def test_a_test_that_no_score_could_pass_calls_nothing_inactive():
    result = profile(plates(controls=3), SETTINGS)
    assert result.treatments["smallest_p"].min() > 0.05
    assert (result.treatments["active"].count(), "no treatment can be tested" in result.lead()) == (0, True)


def test_wells_stay_wells_with_a_cell_line_a_mean_id_and_a_row_and_column():
    wells = plates().with_columns(
        Metadata_cell_id=pl.lit("A549"),
        Cells_Number_Object_Number=51.5,
        Count_Cells=pl.when(pl.col("drug") == "DMSO").then(100).otherwise(40),
    )
    placed = wells.with_columns(Row=1, Column=pl.col("well").str.slice(1)).drop("well")
    result = profile(placed, replace(SETTINGS, treatment="drug,cell_id"))
    assert result.treatments["viability"].to_list() == [0.4] * 12
    assert result.profiles["Metadata_Well"][:2].to_list() == ["A01", "A02"]


def test_wells_that_are_mostly_gaps_are_not_filled_in_to_look_alike():
    gaps = pl.when(~pl.col("drug").is_in(["d000", "d001"])).then(pl.col("^Cells_f[2-9]$"))
    result = profile(plates().with_columns(gaps), SETTINGS)
    assert (result.treatments.height, len(result.features)) == (10, 10)
    assert "6 wells left out" in problems(result)


def test_a_column_called_batch_gives_nscb_and_unknown_is_no_mechanism():
    first, second = plates().with_columns(batch=1), plates().with_columns(pl.col("plate") + "b", batch=2)
    wells = pl.concat([first, second.with_columns(pl.col("drug").str.replace("^d", "e"))])
    wells = wells.with_columns(pl.col("moa").replace("m2", "Unknown"))
    settings = replace(SETTINGS, truth="moa")
    wells = wells.with_columns(moa=pl.when(pl.col("drug") != "d000").then("moa"))
    result = profile(wells, replace(settings, predict="moa", group="batch"))
    assert result.scores["nscb"].count == 15
    assert result.treatments.select("nsc_call", "nsc").row(0) == ("m0", None)
    assert result.findings.prediction.scores["accuracy"].value == 1
    assert "(NSCB): name the column" in problems(profile(wells.drop("batch"), settings))


def test_where_doses_have_one_well_the_scores_are_of_compounds_and_doses_are_compared():
    number = pl.col("drug").str.slice(1).cast(pl.Int64, strict=False)
    wells = plates(count=1, drugs=24).with_columns(
        drug=pl.coalesce(pl.format("c{}", number % 6), "drug"), dose=pl.when(number == 6).then(0).otherwise(number // 6)
    )
    result = profile(wells, replace(SETTINGS, treatment="drug,dose", pairs="best-dose,titration,classifier"))
    assert result.treatments["map"].count() == 1
    assert (result.scores["mean_map"].count, result.summary()["doses_pooled"]) == (6, True)
    assert result.summary()["mean_map"] == pytest.approx(result.compounds["map"].mean())
    for name in "best-dose", "titration":
        twin, stranger = result.findings.compared[name].select("c3", "c1").row(0)
        assert stranger < 0.7 < twin


def test_a_recipe_that_divides_by_the_spread_of_a_few_controls_is_named():
    result = profile(plates(controls=4, features=60), replace(SETTINGS, recipe=["default", "pycytominer"]))
    assert "Too few controls for the recipe pycytominer" in problems(result)
    assert "recipe default" not in problems(result)


def test_each_cell_line_is_tested_against_its_own_controls():
    first, second = plates(effect=0), plates(effect=0, seed=1)
    moved = second.with_columns(pl.col("well").str.replace("A", "B"), FEATURES + 20)
    wells = pl.concat([first.with_columns(line=pl.lit("x")), moved.with_columns(line=pl.lit("y"))])
    result = profile(wells, replace(SETTINGS, treatment="drug,line"))
    assert (result.treatments.height, result.profiles[IS_CONTROL].sum()) == (24, 72)
    assert result.treatments["active"].sum() <= 1


def test_doses_are_one_however_they_are_written():
    wells = plates().with_columns(dose=pl.col("plate").replace({"000": "1", "001": "1.0", "002": "1.00"}))
    assert profile(wells, replace(SETTINGS, treatment="drug,dose")).treatments["wells"].to_list() == [3] * 12


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda wells: wells.filter(~((wells["plate"] == "001") & (wells["drug"] == "DMSO"))), {}, "no controls.*001"),
        (lambda wells: pl.concat([wells, wells[:1]]), {}, "000 A01 has two profiles"),
        (lambda wells: [wells, cells_of(wells)], {}, "cells or tables of wells, not both"),
        (lambda wells: plates(controls=1), {}, "no plate has two controls"),
        (lambda wells: wells.with_columns(pl.col("drug").replace({"d000": "1", "d001": "1.0"})), {}, "'1' and '1.0'"),
        (lambda wells: wells, {"controls": "drug=water"}, "No well has drug 'water'.*DMSO"),
        (lambda wells: wells, {"treatment": "compound"}, "no column 'compound'"),
        (lambda wells: wells, {"truth": "plate"}, "one treatment have both"),
        (lambda wells: wells, {"recipe": "best"}, "no file.*default"),
        (lambda wells: wells, {"min_cells": 5}, "number of cells"),
        (lambda wells: wells, {"classes": "moa"}, "work on cells"),
        (lambda wells: wells, {"samples": pl.DataFrame({"plate": ["0"], "well": ["A1"], "x1": ["a"]})}, "No row"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, settings, message):
    with pytest.raises(InputError, match=message):
        profile(change(plates()), replace(SETTINGS, **settings))


def test_a_feature_that_swamps_the_rest_is_named():
    wells = plates(features=60).with_columns(pl.col("Cells_f7") * 1e4)
    assert "Cells_f7" in problems(profile(wells, replace(SETTINGS, recipe="none")))


def test_a_feature_that_is_saturated_in_the_controls_is_capped_and_healthy_ones_are_left():
    wells = plates(features=150, controls=30, effect=1)
    healthy = profile(wells, SETTINGS)
    assert (healthy.recipe.steps[-1].state["weights"] == 1).all()
    saturated = pl.col("Cells_f7") * pl.when(drug="DMSO").then(1e-3).otherwise(1)
    result = profile(wells.with_columns(saturated), SETTINGS)
    squares = result.profiles.select((FEATURES**2).sum())
    assert squares["Cells_f7"][0] == pytest.approx(30 * squares.to_numpy().mean())
    assert result.ledger.filter(step="cap")["subject"].to_list() == ["Cells_f7"]


def test_a_gradient_away_from_the_controls_is_not_called_activity():
    random = np.random.default_rng(0)
    row, column = np.tile(np.divmod(np.arange(96), 12), 4)
    drug = np.full(384, -1)
    drug[column > 1] = np.concatenate([random.permutation(80) for _ in range(4)])
    values = random.normal(size=(384, 10)) + column[:, None] * random.normal(size=10)
    values += 15 * ((drug >= 0) & (drug < 4))[:, None] * random.normal(size=(4, 10))[drug % 4]
    wells = pl.DataFrame(values, [f"Cells_f{number}" for number in range(10)]).with_columns(
        plate=pl.Series(np.arange(384) // 96).cast(pl.String),
        well=pl.Series([f"{'ABCDEFGH'[y]}{x + 1}" for y, x in zip(row, column, strict=True)]),
        drug=pl.Series(["DMSO" if each < 0 else f"d{each:02}" for each in drug]),
    )
    result = profile(wells, SETTINGS)
    active = set(result.treatments.filter("active")[NAME])
    assert (result.treatments["q"] <= 0.05).sum() > 40
    assert {"d00", "d01", "d02", "d03"} <= active
    assert len(active) <= 10
    assert "only by its column" in problems(result)


def test_bbbc021s_mechanisms_are_found(data):
    folder = data / "screens" / "bbbc021-profiles"
    images = pl.read_csv(folder / "BBBC021_v1_image.csv.gz", infer_schema=False)
    plate_map = images.select(pl.col("^Image_Metadata_.*$").name.map(lambda name: name.split("_")[2])).unique()
    settings = ProfileSettings(
        controls="compound=DMSO",
        treatment="compound,concentration",
        samples=plate_map.with_columns(week=pl.col("Plate").str.split("_").list.first()),
        annotations=folder / "BBBC021_v1_moa.csv",
        truth="moa",
        batch="week",
    )
    result = profile(next(folder.glob("ljosa*")), settings)
    nsc, nscb = result.scores["nsc"], result.scores["nscb"]
    assert (nsc.count, nscb.count) == (103, 92)
    assert nsc.value >= 0.9
    assert nscb.value >= 0.73
    similarity = cosine_similarity(result.consensus.select(result.features).to_numpy())
    compounds, mechanisms = (result.consensus[name].to_numpy() for name in ("Metadata_Compound", "Metadata_moa"))
    similarity[compounds[:, None] == compounds] = -1
    assert nsc.value == pytest.approx(np.mean(mechanisms[similarity.argmax(axis=1)] == mechanisms))


@pytest.mark.parametrize("each", [1, 5])
@pytest.mark.parametrize("column", ["well", "Cells_f3"])
@pytest.mark.parametrize("block_values", [100, 2**23])
def test_a_parquet_file_that_is_damaged_inside_is_named(tmp_path, monkeypatch, each, column, block_values):
    monkeypatch.setattr("phenolens.profiling.sources.BLOCK_VALUES", block_values)
    cells_of(plates(), each).write_parquet(path := tmp_path / "cells.parquet")
    chunk = pq.read_metadata(path).row_group(0).column(plates().columns.index(column))
    with path.open("r+b") as file:
        file.seek(chunk.data_page_offset)
        file.write(bytes(20))
    with pytest.raises(InputError, match=r"cells\.parquet is not a readable Parquet file"):
        profile(path, SETTINGS)


def test_a_table_is_profiled_without_the_imports_of_a_study(tmp_path):
    plates().write_parquet(tmp_path / "wells.parquet")
    probe = (
        "import sys, phenolens; "
        "phenolens.profile('wells.parquet', phenolens.ProfileSettings(controls='drug=DMSO', treatment='drug'), "
        "output='out'); print({'phenolens.study.study', 'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True, cwd=tmp_path) == "set()\n"
