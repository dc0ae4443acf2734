import json
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl
import pytest

from phenolens import (
    InputError,
    Inputs,
    ScreenSettings,
    Settings,
    Study,
    Workspace,
    add,
    info,
    mark_wells,
    ruler,
    run,
    screen,
)
from phenolens.formats.tables import read_table
from phenolens.phenotyping.choosing import chosen_cells
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.recipes import InImage, Range
from phenolens.simulate.screen import Screen
from phenolens.study.image_table import StoredFile

RATIO = ScreenSettings(positive="Compound=pos", negative="DOSE=0", readout="nuc/CYTO", treatment="compound", brief=True)
BY_TYPE = replace(RATIO, positive="control_type=positive", negative="control_type=negative")


def by_well(result, name="score"):
    return dict(result.tables["wells"].select("Metadata_Well", name).rows())


def test_the_command_writes_scores_curves_and_text_as_text(cli, study_of, series, tmp_path):
    study, out = study_of(series), tmp_path / "out"
    options = "--positive compound=POS --negative dose=0 --treatment compound --dose dose --readout Nuc/Cyto"
    assert cli("screen", study, *options.split(), "-o", out).status == 0
    cells = Study(study).cells().group_by("Metadata_Well").agg(expected=(pl.col("Nuc") / pl.col("Cyto")).log(2).mean())
    wells = read_table(out / "wells.csv").join(cells, on="Metadata_Well")
    np.testing.assert_allclose(wells["score"], wells["expected"], atol=1e-6)
    high, low = (wells.filter(role=role)["expected"] for role in ("positive", "negative"))
    summary = json.loads((out / "summary.json").read_text())
    assert summary["z_prime"] == {
        "P": {"all": pytest.approx(1 - 3 * (high.std() + low.std()) / (high.mean() - low.mean()))}
    }
    acting, flat = summary["curves"]
    assert (acting["unit"], acting["ec50"]) == ("nM", pytest.approx(30, rel=0.05))
    assert (flat["unit"], flat["fit"], flat["ec50"]) == ("uM", "no fit", None)
    assert wells["b_score"].is_null().all()
    assert min(row["accuracy"] for row in summary["comparison"]) > 0.9
    assert [row["auc"] > 0.95 for row in summary["comparison"][2:]] == [True] * 4
    assert set(pl.read_csv(out / "hits.csv")["treatment"]) == {"'=1+1"}
    assert set(fastexcel.read_excel(out / "screen.xlsx").load_sheet("hits").to_polars()["treatment"]) == {"=1+1"}
    assert "<td>&lt;b&gt;</td>" in (out / "report.html").read_text("utf-8").replace(' class=""', "")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"readout": "__import__('os').getcwd()"}, "a feature, or two as 'A / B'"),
        ({"readout": "Nuc / Cyto / Size"}, "a feature, or two as 'A / B'"),
        ({"positive": "compound=taxol"}, "No well has compound 'taxol'.*DMSO"),
        ({"positive": "Pos"}, "Give a column and its value"),
        ({"positive": "column=1"}, "P A01 is both"),
        ({"positive": None}, "No well is a positive control"),
        ({"normalise": "B-score"}, "B-scores need a random layout"),
        ({"dose": "compound"}, "is not a dose"),
        ({"readout": None, "positive": "well=a12"}, "needs two positive and two negative"),
    ],
)
def test_bad_options_are_named(study_of, series, changes, message):
    with pytest.raises(InputError, match=message):
        screen(study_of(series, cells=3), replace(RATIO, **changes))


def test_hits_are_found_through_gradients_and_faulty_plates_are_named(study_of):
    truth = Screen(plates=3, seed=1).wells()
    without_controls = (pl.col("plate") == "P002") & (pl.col("control_type") != "sample")
    one_control = (pl.col("plate") == "P003") & (pl.col("control_type") == "positive") & (pl.col("well") != "B01")
    unimaged = (pl.col("plate") == "P001") & (pl.col("well") == "A01")
    wells = truth.filter(~without_controls, ~one_control).with_columns(score=pl.when(~unimaged).then("score"))
    study = study_of(wells)
    work = Workspace(study)
    work.add_node("Out", InImage(image="P001_C01"), exclusion=True)
    result = screen(study, BY_TYPE)
    planted, called = set(truth.filter("hit")["compound"]), set(result.tables["hits"]["treatment"])
    assert planted <= called
    assert len(called - planted) <= 1
    assert result.tables["plates"]["z_prime"].is_null().to_list() == [False, True, True]
    notices = "\n".join(map(str, result.problems))
    for expected in (
        "P002: no positive or negative",
        "P003: only one positive",
        "P001: no cells to score in 1 well: C01",
        "A01",
    ):
        assert expected in notices


def test_a_learned_score_follows_the_dose_without_saturating(study_of, series):
    beyond = series.with_columns(score=pl.when(well="D11").then(4.0).otherwise("score"))
    scores = by_well(screen(study_of(beyond, cells=100), replace(RATIO, readout=None)))
    np.testing.assert_allclose([scores[well] for well in beyond["well"]], beyond["score"] / 2, atol=0.05)


def test_a_learned_score_reads_only_the_features_that_it_uses(tmp_path, monkeypatch):
    wells = [f"{row}{column:02}" for row in "ABCD" for column in range(1, 13)]
    strength = np.repeat([(int(well[1:]) - 1) / 11 for well in wells], 30)
    values = np.random.default_rng(0).lognormal(0, 0.2, (len(strength), 300))
    values[:, ::2] -= 1  # So that only some are taken as logarithms.
    values[:, 201] *= 8**strength
    pl.DataFrame(values).with_columns(well=np.repeat(wells, 30)).rename(
        lambda name: name.replace("column_", "F")
    ).write_parquet(tmp_path / "cells.parquet")
    add(tmp_path / "study", tmp_path / "cells.parquet")
    widths, read = [], StoredFile.read
    monkeypatch.setattr(StoredFile, "read", lambda *given: widths.append(len(given[1])) or read(*given))
    result = screen(tmp_path / "study", ScreenSettings(positive="column=12", negative="column=1", brief=True))
    np.testing.assert_allclose(result.tables["wells"]["score"].to_numpy(), strength[::30], atol=0.15)
    assert max(widths[-len(wells) :]) <= 4 * 30


def test_nothing_is_learned_from_controls_that_do_not_differ(tmp_path):
    random = np.random.default_rng(0)
    wells = np.repeat([f"{row}{column}" for row in "ABCD" for column in (1, 2)], 30)
    features = random.normal(size=(240, 150)) + random.normal(size=(8, 150)).repeat(30, axis=0)
    pl.DataFrame(features, [f"F{number}" for number in range(150)]).with_columns(well=wells).write_parquet(
        tmp_path / "c.parquet"
    )
    add(tmp_path / "s", tmp_path / "c.parquet")
    result = screen(tmp_path / "s", ScreenSettings(positive="column=1", negative="column=02"))
    assert result.tables["plates"]["z_prime"][0] < 0
    assert result.tables["comparison"]["accuracy"].max() < 0.85


def test_hit_rates_of_a_ruler_leave_out_ignored_and_excluded_cells(study_of, series):
    work = Workspace(study_of(series, spread=0.5))
    ruler(work, "Cyto", "Nuc", [((0, 0), (1, 2))])
    work.label(Range(feature="Size", high=8), "Ruler", "Debris")
    work.add_node("Large", Range(feature="Size", low=10), exclusion=True)
    result = screen(work, replace(RATIO, readout=None, classes="ruler", hits="ruler 2", ignore="debris"))
    kept = work.study.cells().filter(pl.col("Size").is_between(8, 10))
    rates = kept.group_by("Metadata_Well").agg((pl.col("Nuc") > 2 * pl.col("Cyto")).mean())
    assert by_well(result) == pytest.approx(dict(rates.rows()))
    wells = result.tables["wells"]
    assert wells["score"].is_between(wells["score_low"] - 1e-9, wells["score_high"] + 1e-9).all()


def test_classes_are_counted_and_control_cells_that_were_learned_from_are_not_scored(study_of, series):
    work = Workspace(study_of(series, cells=10))
    rows, names = np.arange(480), ["plain", "hit / weak", "hit / strong"]
    codes = np.tile([1, 2, 2, 2, 0, 0, 0, 0, 0, 0], 48)
    assignment = Assignment(rows, names, codes, trained_on=rows % 10 < 2)
    everywhere, _ = chosen_cells(work.now(), None)
    work.add_labelling(work.now(), "Metadata_Called", assignment, method="classifier", settings={}, within=everywhere)
    result = screen(work, replace(RATIO, readout=None, classes="Called", hits="hit"))
    assert [by_well(result)[well] for well in ("A01", "A02", "A12")] == [2 / 8, 4 / 10, 2 / 8]
    counts = result.tables["classes"].filter(Metadata_Well="A02").select("class", "cells", "share").rows()
    assert counts == [("plain", 6, 0.6), ("hit", 4, 0.4), ("hit / weak", 1, 0.1), ("hit / strong", 3, 0.3)]
    assert result.figures()["Classes"].axes[0].images[0].get_array()[1].tolist() == pytest.approx([40] * 3)


def test_positive_controls_that_were_learned_from_whole_keep_their_scores(study_of, series):
    work, rows = Workspace(study_of(series, cells=10)), np.arange(480)
    positive = work.now().cells.column("Metadata_Well").str.ends_with("12").to_numpy()
    assignment = Assignment(rows, ["plain", "hit"], (positive | (rows % 10 == 0)).astype(int), trained_on=positive)
    everywhere, _ = chosen_cells(work.now(), None)
    work.add_labelling(work.now(), "Metadata_Called", assignment, method="classifier", settings={}, within=everywhere)
    plain = replace(RATIO, readout=None, classes="Called", hits="hit", negative="well=A01,A02,A03,B01,B02,B03")
    result = screen(work, plain)
    assert by_well(result)["A12"] == 1
    assert result.tables["plates"].select("z_prime", "ssmd").row(0) == (None, None)
    assert any("positive control cells, so there is no Z'" in problem.reason for problem in result.problems)
    turned = screen(work, replace(plain, positive=plain.negative, negative=plain.positive, brief=False))
    assert turned.tables["treatments"]["p"].count() == 0
    assert turned.tables["comparison"].filter("chosen")["z_prime"][0] is None


@pytest.mark.parametrize("effect", [0, 8])
def test_a_classifier_of_all_control_cells_is_judged_by_its_held_out_calls(cli, tmp_path, effect):
    wells = np.repeat([f"{row}{column:02}" for row in "ABCD" for column in (1, 2)], 30)
    positive = np.char.endswith(wells, "2")
    values = np.random.default_rng(1).normal(size=(len(wells), 3)) + effect * positive[:, None]
    cells = pl.DataFrame(values, ["A", "B", "C"]).with_columns(
        Metadata_Plate=pl.lit("P"), Metadata_Well=wells, Metadata_Role=np.where(positive, "pos", "neg")
    )
    cells.write_csv(tmp_path / "cells.csv")
    add(study := tmp_path / "study", tmp_path / "cells.csv")
    quick = "--model", "forest", "--brief", "--folds", 2, "--repeats", 1, "--group", "well"
    assert cli("train", study, "--labels", "role", *quick, "-o", tmp_path / "model").status == 0
    assert cli("classify", study, tmp_path / "model", "--name", "Called").status == 0
    assert (Workspace(study).now().labelling("Called").codes == positive).all()  # A forest learns noise by heart.
    result = screen(study, ScreenSettings(positive="role=pos", negative="role=neg", classes="Called", hits="pos"))
    (z_prime,) = result.tables["plates"]["z_prime"]
    assert z_prime > 0.9 if effect else z_prime < 0


def test_two_controls_a_side_do_not_teach_the_drift_of_whole_wells(tmp_path):
    random, truth = np.random.default_rng(0), np.tile(np.linspace(0, 1, 12), 2)
    wells = np.repeat([f"{row}{column}" for row in "AB" for column in range(1, 13)], 50)
    acting = random.normal(size=(1200, 40)) + 3 * truth.repeat(50)[:, None]
    drifting = random.normal(size=(1200, 10)) + 5 * random.normal(size=(24, 10)).repeat(50, axis=0)
    cells = pl.DataFrame(np.c_[acting, drifting], [f"F{number}" for number in range(50)]).with_columns(well=wells)
    cells.write_parquet(tmp_path / "c.parquet")
    add(tmp_path / "s", tmp_path / "c.parquet")
    result = screen(tmp_path / "s", ScreenSettings(positive="column=12", negative="column=1", brief=True))
    np.testing.assert_allclose(result.tables["wells"]["score"], truth, atol=0.1)


def test_controls_that_differ_only_by_their_side_give_no_z_prime_and_no_hits(study_of):
    row, column = np.divmod(np.arange(96), 12)
    names = [f"{'ABCDEFGH'[y]}{x + 1:02}" for y, x in zip(row, column, strict=True)]
    noise = np.random.default_rng(0).normal(0, 0.03, 96)
    study = study_of(pl.DataFrame({"well": names, "compound": names, "score": column / 5 + noise}))
    result = screen(study, replace(RATIO, readout=None, positive="column=12", negative="column=1"))
    assert result.tables["hits"].is_empty()
    assert result.tables["plates"]["z_prime"][0] is None
    assert "a gradient across the plate explains" in result.problems[0].reason


def test_marks_and_corrections_count_and_can_be_undone(study_of, series):
    work = Workspace(study_of(series, cells=4))
    mark_wells(work, ["a1", "B1"], "negative")
    mark_wells(work, ["A12"], "omitted", plate="p")
    work.correct("P_C05", 1 + 4 * series["well"].index_of("C05"), "Size", 1e6)
    result = screen(work, replace(RATIO, negative=None, readout="Size"))
    assert result.tables["plates"].select("positive_wells", "negative_wells").row(0) == (3, 2)
    assert by_well(result)["C05"] == pytest.approx(250_000, rel=1e-3)
    assert by_well(result, "flags")["C05"] == "few cells"
    work.undo(), work.undo()
    assert by_well(screen(work, RATIO), "role")["A12"] == "positive"


def test_time_points_are_never_pooled(study_of, series):
    late = series.with_columns(time=pl.lit("2"), score=10 - pl.col("score"))
    result = screen(
        study_of(pl.concat([series.with_columns(time=pl.lit("1")), late]), cells=10), replace(RATIO, dose="dose")
    )
    assert result.tables["plates"]["positive_mean"].round(0).to_list() == [2, 8]
    assert result.tables["curves"].drop_nulls("ec50")["ec50"].to_list() == pytest.approx([30, 30], rel=0.1)


def test_a_gene_needs_two_sirnas(study_of):
    wells = Screen(plates=1, hits=0, noise=0.03).wells()
    samples = wells.filter(control_type="sample").sample(fraction=1, shuffle=True, seed=0).with_row_index("place")
    samples = samples.with_columns(
        gene=pl.format("G{}", pl.col("place") // 4), score=pl.col("score") + pl.col("place").is_in([0, 1, 2, 4])
    )
    study = study_of(
        pl.concat([samples.drop("place"), wells.filter(pl.col("control_type") != "sample")], how="diagonal")
    )
    genes = screen(study, replace(BY_TYPE, gene="gene")).tables["genes"]
    assert genes.filter("hit")["gene"].to_list() == ["G0"]
    assert genes.filter(gene="G1")["hit_reagents"][0] == 1


def test_cells_on_the_border_take_no_part(plate, tmp_path):
    study = run(
        tmp_path / "s",
        Inputs(plate.images, channels=plate.channels, samples=plate.plate_map),
        Settings(features="basic"),
    ).study
    result = screen(
        study, replace(BY_TYPE, readout="Nuclei_AreaShape_Area", summary="median", brief=False), output=tmp_path / "o"
    )
    inner = study.cells().filter(~pl.col("Metadata_Border"))
    assert inner.height < study.cells().height
    assert by_well(result) == dict(inner.group_by("Metadata_Well").agg(pl.median("Nuclei_AreaShape_Area")).rows())


@pytest.mark.parametrize("method", ["b-score", "controls"])
def test_a_stray_cell_is_no_hit_where_all_other_hit_rates_are_zero(study_of, method):
    truth = Screen(plates=1, gradient=0, noise=0).wells()
    active = pl.col("hit") | (pl.col("control_type") == "positive")
    work = Workspace(study_of(truth.with_columns(score=3.0 * active)))
    ruler(work, "Cyto", "Nuc", [((0, 0), (1, 3))])
    work.label(Range(feature="Size", high=6.3), "Ruler", "Ruler 2")
    result = screen(work, replace(BY_TYPE, readout=None, classes="Ruler", hits="Ruler 2", normalise=method))
    assert set(result.tables["hits"]["treatment"]) == set(truth.filter("hit")["compound"])


def test_a_second_screen_removes_the_first_one_s_tables_and_no_others(study_of, series, tmp_path):
    study, out = study_of(series, cells=4), tmp_path / "out"
    screen(study, replace(RATIO, dose="dose"), output=out)
    (out / "genes.csv").write_text("mine")
    screen(study, RATIO, output=out)
    assert [(out / name).exists() for name in ("curves.csv", "genes.csv")] == [False, True]


@pytest.mark.parametrize("readout", ["Nuc / Cyto", None])
def test_a_well_listed_twice_is_omitted_until_its_map_is_corrected(study_of, series, readout):
    wells = pl.concat([series, series.with_columns(plate=pl.lit("Q"))]).with_columns(assay=pl.lit("a"))
    study, clean = study_of(wells, cells=5), wells.drop("score")
    twice = clean.filter(pl.col("well").is_in(["A01", "B09"]), plate="Q").with_columns(compound=pl.lit("other"))
    added = add(study, Inputs(samples=pl.concat([clean, twice])))
    assert [(each.subject, "listed twice" in each.reason) for each in added.problems] == [
        ("Q A01", True),
        ("Q B09", True),
    ]
    settings = replace(RATIO, negative="column=1", assay="assay", readout=readout)
    result = screen(study, settings)
    assert result.problems == added.problems
    omitted = result.tables["wells"].filter(role="omitted")
    assert omitted.select("Metadata_Well", "Metadata_dose", "p").rows() == [("A01", None, None), ("B09", None, None)]
    assert omitted["flags"].to_list() == ["few cells" if readout else "no score"] * 2
    assert result.tables["plates"]["negative_wells"].to_list() == [4, 3]
    add(study, Inputs(samples=clean.filter(plate="Q")))
    assert info(study).problems == []
    assert "Metadata_MapConflict" not in Study(study).samples().columns
    assert screen(study, settings).tables["plates"]["negative_wells"].to_list() == [4, 4]


@pytest.mark.parametrize(("plates", "repeated"), [("P", 1), ("PQ", 96)])
def test_conflicts_refuse_the_map_of_one_plate_or_of_most_wells(study_of, series, plates, repeated):
    wells = pl.concat(series.with_columns(plate=pl.lit(name)) for name in plates)
    study, clean = study_of(wells, cells=2), wells.drop("score")
    with pytest.raises(InputError, match="P A01 is listed twice, with 'DMSO' and 'other' for compound"):
        add(study, Inputs(samples=pl.concat([clean, clean.head(repeated).with_columns(compound=pl.lit("other"))])))


def test_wells_with_no_assay_are_named_as_such(study_of, series):
    wells = series.with_columns(assay=pl.when(pl.col("well") != "D05").then(pl.lit("a")))
    result = screen(study_of(wells, cells=3), replace(RATIO, assay="assay"))
    assert result.problems[0].subject == "P, wells with no assay"


def test_a_dose_of_one_thousand_is_not_read_as_one(study_of, series):
    wells = series.with_columns(dose=pl.col("dose").replace("512", "1,000 nM"))
    with pytest.raises(InputError, match="'1,000 nM' in column dose could have decimals or thousands"):
        screen(study_of(wells, cells=2), replace(RATIO, dose="dose"))


def test_two_values_below_zero_make_no_ratio(tmp_path):
    cells = pl.DataFrame({"well": ["A1"] * 3 + ["A2"], "A": [4.0, 4, -1, 1], "B": [1.0, 1, -2, 1]})
    cells.write_parquet(tmp_path / "c.parquet")
    add(tmp_path / "s", tmp_path / "c.parquet")
    result = screen(tmp_path / "s", ScreenSettings(positive="well=A1", negative="well=A2", readout="A / B", brief=True))
    assert by_well(result) == {"A01": 2, "A02": 0}


def test_sirnas_that_are_numbered_within_each_gene_are_not_replicates(study_of, series):
    wells = series.with_columns(gene=pl.col("well").str.head(1), sirna=pl.col("well").str.tail(2))
    study, settings = study_of(wells, cells=3), replace(RATIO, treatment="sirna", gene="gene")
    genes = screen(study, settings).tables["genes"]
    assert dict(genes.select("gene", "reagents").rows()) == dict.fromkeys("ABCD", 10)
    assert set(genes.filter("hit")["gene"]) == {"A", "B"}
    assert screen(study, replace(settings, treatment="well")).tables["genes"].equals(genes)
    with pytest.raises(InputError, match="--gene needs --treatment"):
        screen(study, replace(settings, treatment=None))


def test_figures_hold_the_scores_with_no_output_folder(study_of, series):
    result = screen(study_of(series, cells=3), replace(RATIO, dose="dose"))
    dots = result.figures()["=1+1"].axes[0].lines[0]
    assert dots.get_ydata().tolist() == result.tables["wells"].filter(treatment="=1+1")["percent"].to_list()


def test_replicates_on_a_plate_with_no_controls_are_not_counted_as_tested(study_of, series):
    uncontrolled = series.filter(~pl.col("compound").is_in(["DMSO", "Pos"])).with_columns(plate=pl.lit("Q"))
    result = screen(study_of(pl.concat([series, uncontrolled]), cells=3), replace(RATIO, dose="dose"))
    assert set(result.tables["hits"]["wells"]) == {2}
    assert set(result.tables["wells"].filter("hit")["Metadata_Plate"]) == {"P"}


def test_of_two_replicates_the_first_is_named_as_typical(study_of, series):
    treatments = screen(study_of(series), replace(RATIO, dose="dose")).tables["treatments"]
    assert treatments["wells"].to_list() == [2] * 20
    assert set(treatments["Metadata_Well"].str.head(1)) == {"A", "C"}
