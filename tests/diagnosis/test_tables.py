"""Diagnosis from a cell table alone, where cohorts with any fault are cheap to make."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import phenolens
from phenolens import DiagnosisSettings, InputError, Workspace
from phenolens.diagnosis import training
from phenolens.diagnosis.learner import Learner
from phenolens.diagnosis.validation import _permutation_test
from phenolens.learning import make_folds
from phenolens.learning.bags import Bags, Reduction
from phenolens.tasks.runner import Runner

CELLS = 30


def cohort(patients=24, *, seed=0, classes=("healthy", "ill"), effect=6):
    """Two samples a patient. A fifth of the cells of each disease are raised in a marker of its own."""
    rng, number = np.random.default_rng(seed), np.arange(patients).repeat(CELLS)
    codes = number % len(classes)
    abnormal = (np.arange(len(number)) % 5 == 0) & (codes > 0)
    values = rng.normal(size=(len(number), 5)) + rng.normal(0, 0.3, (patients, 5))[number]
    values[abnormal, codes[abnormal]] += effect
    return pl.DataFrame(values, [f"CD{marker}" for marker in range(5)]).with_columns(
        image=pl.Series([f"s{seed}-{cell // (CELLS // 2):03d}" for cell in range(len(number))]),
        patient=pl.Series([f"0{seed}{each:02d}" for each in number]),
        state=pl.Series(np.take(classes, codes)),
        planted=pl.Series(np.where(abnormal, "yes", "no")),
    )


def study_of(table, folder):
    folder.mkdir(exist_ok=True)
    table.write_csv(folder / "cells.csv")
    phenolens.add(folder / "study", folder / "cells.csv")
    return folder / "study"


def train(table, folder, **settings):
    settings = {"label": "state", "patient": "patient", "repeats": 1, "permutations": 1} | settings
    return phenolens.train_diagnosis(study_of(table, folder), DiagnosisSettings(**settings), folder / "model")


def of_patients(values):
    return pl.Series(np.repeat(values, CELLS))


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than learning."""
    monkeypatch.setattr(training, "_write", lambda *arguments: None)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    ages, leak = np.random.default_rng(0).integers(30, 80, 24), np.arange(24) % 2 * 3.5
    table = cohort().with_columns(age=of_patients(ages), stage=of_patients(leak))
    return train(table, tmp_path_factory.mktemp("trained"), covariates="age", permutations=19)


def test_the_summary_holds_the_scores_the_shuffles_and_all_four_shortcuts(trained):
    summary = json.loads((trained.folder / "summary.json").read_text())
    calls = pl.read_csv(trained.folder / "patients.csv")
    assert summary["auc"] == pytest.approx(roc_auc_score(calls["label"] == "ill", calls["p_ill"]))
    assert summary["balanced_accuracy"] == pytest.approx((calls["label"] == calls["call"]).mean())
    assert summary["auc"] > 0.95 > summary["intervals"]["auc"][0]
    assert summary["permutation_test"]["p_value"] == 0.05
    assert list(summary["baselines"]) == ["mean_colour", "bag_size", "covariates", "batch"]
    assert summary["baselines"]["bag_size"]["auc"] == 0.5
    page = (trained.folder / "report.html").read_text()
    assert all(text in page for text in ("For research use only", summary["verdict"], "CD1"))


def test_a_notebook_gets_the_figures_and_the_facts(trained):
    dots = trained.figures()["Calls of ill"].axes[0].lines
    calls = trained.patients().sort("label", maintain_order=True)
    assert np.concatenate([line.get_ydata() for line in dots]) == pytest.approx(calls["p_ill"].to_numpy())
    assert "state: healthy, ill" in str(trained.model)


def test_no_class_is_guessed_to_be_the_healthy_one(tmp_path, no_report):
    result = train(cohort(8, classes=("type A", "type B")), tmp_path)
    assert result.findings.scores.sensitivity is None
    assert result.patients().columns[5:7] == ["share_type A", "share_type B"]


def test_a_number_that_describes_the_patient_is_no_feature(trained):
    assert trained.model.about.source.features == tuple(f"CD{marker}" for marker in range(5))
    assert [each.subject for each in trained.unused] == ["stage"]


def test_the_planted_cells_are_labelled(trained):
    now = Workspace(trained.folder.parent / "study").now()
    found = now.labelling("Disease_cells").names() == "associated with ill"
    assert (found == (now.cells.column("planted") == "yes")).mean() > 0.98


def test_new_patients_are_called_or_refused_with_a_reason(trained, tmp_path, cli):
    table, markers = cohort(8, seed=1).with_row_index().with_columns(age=50), pl.col("^CD.$")
    table = table.filter((pl.col("patient") != "0104") | (pl.col("index") % CELLS < 2)).drop("index")
    table = table.with_columns(pl.when(patient="0105").then(markers * 50).otherwise(markers).name.keep())
    table = table.with_columns(pl.when(pl.col("patient") != "0106").then(pl.col("CD0", "CD1", "CD2")).name.keep())
    table = table.with_columns(pl.col("patient").replace("0107", "0003"), pl.when(patient="0100").then("age"))
    study, model = study_of(table, tmp_path), shutil.copytree(trained.folder, tmp_path / "moved")
    called = cli("diagnose", "predict", study, model, "--patient", "patient", "-o", tmp_path / "calls.csv")
    assert called.status == 0
    assert "research use" in called.out
    calls = pl.read_csv(tmp_path / "calls.csv", schema_overrides={"patient": pl.String}).sort("patient")
    assert calls.columns[:4] == ["patient", "call", "p_healthy", "p_ill"]
    assert calls["call"].to_list() == ["ill", "healthy", "ill", "healthy", "ill", *["no call"] * 3]
    assert calls["p_ill"].is_null().to_list() == [False] * 5 + [True] * 3
    assert calls.filter("trained_on")["patient"].to_list() == ["0003"]
    for note, words in zip(calls["note"][4:], ("age missing", "too few", "unlike", "missing"), strict=True):
        assert words in note
    assert Workspace(study).now().labelling("Predicted_cells").names().count() == 5 * CELLS


def test_a_study_in_which_nobody_can_be_called_still_gives_its_table(trained, tmp_path):
    study = study_of(cohort(1, seed=2).head(1).with_columns(age=50), tmp_path)
    assert phenolens.diagnose(study, trained.model, "patient").table["call"].to_list() == ["no call"]


def test_a_saved_model_says_what_the_trained_one_does(trained):
    study = trained.folder.parent / "study"
    kept, loaded = (phenolens.diagnose(study, each, "patient").table for each in (trained.model, trained.folder))
    assert loaded["p_ill"].to_list() == pytest.approx(kept["p_ill"].to_list(), abs=1e-5)
    assert loaded["trained_on"].all()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("diagnosis.json", lambda text: text.replace(b'"format": 1', b'"format": 2'), "later Phenolens"),
        ("diagnosis.json", lambda text: text[:99], "damaged"),
        ("weights.safetensors", lambda text: text[:-4] + b"\1\2\3\4", "damaged"),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, name, change, words):
    path = shutil.copytree(trained.folder, tmp_path / "model") / name
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=words):
        phenolens.DiagnosisModel.load(path.parent)


def test_a_missing_covariate_or_feature_is_named(trained, tmp_path):
    with pytest.raises(InputError, match="needs the covariate age"):
        phenolens.diagnose(study_of(cohort(2), tmp_path / "a"), trained.model, "patient")
    with pytest.raises(InputError, match="lacks: CD3"):
        phenolens.diagnose(
            study_of(cohort(2).drop("CD3").with_columns(age=1), tmp_path / "b"), trained.model, "patient"
        )


def test_shuffled_labels_give_chance_although_each_patient_can_be_recognised(tmp_path, no_report):
    rng = np.random.default_rng(0)
    marks = {f"mark{number}": of_patients(rng.normal(0, 5, 40)) + rng.normal(size=40 * CELLS) for number in range(30)}
    table = cohort(40).with_columns(**marks, state=of_patients(rng.permutation(["healthy", "ill"] * 20)))
    result = train(table, tmp_path, repeats=2)
    assert result.findings.scores.auc.low < 0.5 < result.findings.scores.auc.high
    assert "better than chance" in result.notices[0]


def test_nothing_about_a_held_out_patient_reaches_the_model(tmp_path, no_report, monkeypatch):
    learners, fit = [], Learner.fit
    monkeypatch.setattr(Learner, "fit", lambda self, seen: learners.append(self) or fit(self, seen))
    train(cohort(12).with_columns(age=of_patients(np.arange(12.0))), tmp_path, covariates="age")
    learner, seen = learners[0], np.arange(10)
    features, ages = learner.bags.take(seen), learner.covariates_of(seen)
    before = fit(learner, seen)[0].read(features, ages)
    learner.bags.values[10 * CELLS :] *= 99
    learner.truth[10:], learner.covariates["age"][10:] = 0, 999
    assert all(map(np.array_equal, before, fit(learner, seen)[0].read(features, ages)))


def test_labels_that_only_follow_the_batch_give_the_warning(tmp_path, no_report):
    table = cohort(effect=0).with_columns(batch=of_patients(np.arange(24) % 4))
    result = train(table.with_columns(pl.col("CD0") + 4 * (pl.col("batch") % 2)), tmp_path)
    assert result.findings.scores.auc.value > 0.9
    assert "does no better than batch alone" in result.findings.verdict
    assert any("The labels follow the batch" in each and "cannot be told apart" in each for each in result.notices)


def test_a_label_that_bag_size_gives_away_is_told(tmp_path, no_report):
    table = cohort(effect=0).filter((pl.col("state") == "ill") | (pl.int_range(pl.len()) % 3 == 0))
    assert "bag size alone (AUC 1.00)" in train(table, tmp_path).findings.verdict


def test_three_classes_each_get_their_own_cells(tmp_path):
    result = train(cohort(classes=("control", "CLL", "$MCL$")), tmp_path)
    assert result.findings.scores.balanced_accuracy.value > 0.85
    shares = result.patients().group_by("label").agg(pl.col("^share.*$").mean()).sort("label").drop("label")
    assert shares.to_numpy() == pytest.approx(np.array([[0.2, 0], [0, 0.2], [0, 0]]), abs=0.04)


def test_three_patients_a_class_are_enough_and_the_unlabelled_are_listed(tmp_path, no_report):
    table = cohort(8).with_columns(pl.when(pl.col("patient") < "0006").then("state"))
    result = train(table, tmp_path, model="chosen", chosen="planted=yes", folds=2)
    assert result.findings.scores.auc.value == 1
    assert list(map(str, result.cohort.left_out)) == ["0006: no state", "0007: no state"]


def relabelled(where, state):
    return cohort(10).with_columns(state=pl.when(where).then(pl.lit(state)).otherwise("state"))


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        (relabelled(pl.col("image") == "s0-001", "ill"), {}, r"have several: 0000 \(healthy, ill\)"),
        (relabelled(pl.col("patient") < "0002", "other"), {}, "needs 3 patients.*'other' has 2"),
        (relabelled(pl.col("patient") == "0001", "Ill"), {}, "only in letter case"),
        (relabelled(True, "ill"), {}, "only 'ill'"),
        (cohort(10), {"covariates": "state"}, "cannot be a covariate"),
        (cohort(6).with_columns(n=of_patients([*"12345", ">9"])), {"covariates": "n"}, "numbers, and also '>9'"),
        (cohort(10), {"encoder": "autoencoder"}, "table alone"),
        (cohort(10), {"name": "state"}, "name"),
        (cohort(10), {"model": "chosen"}, "go together"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_anything_is_written(tmp_path, table, settings, words):
    with pytest.raises(InputError, match=words):
        train(table, tmp_path, **settings)
    assert not (tmp_path / "model").exists()


def test_musk_molecules_are_told_apart(data, tmp_path, no_report):
    table = pl.read_csv(data / "pathology" / "mil-musk1" / "musk1.csv", has_header=False)
    table.columns = ["state", "patient", *(f"f{number}" for number in range(166))]
    result = train(table, tmp_path)
    assert len(result.cohort.patients) == 92
    assert result.findings.scores.auc.value > 0.8


def test_a_class_column_may_be_headed_label(tmp_path, no_report):
    table = cohort(8).with_columns(label=(pl.col("state") == "ill").cast(int)).drop("state")
    result = train(table, tmp_path, label="label")
    assert result.cohort.classes == ("0", "1")
    assert result.model.about.source.features == tuple(f"CD{marker}" for marker in range(5))


def test_a_number_that_describes_a_sample_is_no_feature_and_a_site_is_a_batch(tmp_path, no_report):
    table = cohort(8).with_columns(count=pl.int_range(pl.len()) // (CELLS // 2), study_site=of_patients([*"aabb"] * 2))
    result = train(table, tmp_path)
    assert [each.subject for each in result.unused] == ["count"]
    assert result.cohort.batches == ["Metadata_study_site"]


def test_marks_on_diseased_cells_are_warned_of_and_the_chosen_ones_are_no_feature(tmp_path, no_report):
    table = cohort(8, effect=0).with_columns(marked=(pl.col("planted") == "yes").cast(int))
    assert any("one class have the same marked" in each for each in train(table, tmp_path / "a").notices)
    assert "marked" not in train(table, tmp_path / "b", model="chosen", chosen="marked=1").model.about.source.features


def test_a_covariate_in_another_unit_gives_no_call(trained, tmp_path):
    study = study_of(cohort(4, seed=3).with_columns(age=of_patients([85, 25, 50 * 12, -999])), tmp_path)
    calls = phenolens.diagnose(study, trained.folder, "patient").table
    assert calls["call"].to_list() == ["healthy", "ill", "no call", "no call"]
    assert "age is 600" in calls["note"][2]


def test_a_rerun_that_fails_leaves_the_earlier_model_whole(trained, tmp_path, monkeypatch):
    model = shutil.copytree(trained.folder, tmp_path / "model")
    before = {path.name: path.read_bytes() for path in model.iterdir()}
    monkeypatch.setattr(training.TrainedDiagnosis, "as_report", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(cohort(8), tmp_path)
    assert {path.name: path.read_bytes() for path in model.iterdir()} == before


def null_p_value(seed, kind="naive"):
    rng, truth = np.random.default_rng([seed, 1]), np.arange(12) % 2
    cells = rng.normal(size=(12, 5, 3)) + rng.normal(size=(12, 1, 3))
    bags = Bags(cells.reshape(-1, 3).astype(np.float32), np.full(12, 5))
    learner = Learner(kind, bags, truth, {}, np.zeros(60, bool), seed, None, None, None, Runner(1))
    codes = Reduction.fit(bags).codes(bags)
    return _permutation_test(learner, [codes] * 2, make_folds(truth, folds=2, seed=seed).of_row, 4).p_value


def test_the_permutation_test_keeps_its_level_where_labels_mean_nothing():
    assert 0.1 < np.mean([null_p_value(seed) <= 0.2 for seed in range(200)]) < 0.25


def test_no_probability_claims_more_than_the_patients_can_vouch_for(trained, tmp_path):
    glaring = study_of(cohort(6, seed=3, effect=7).with_columns(age=50), tmp_path)
    called = phenolens.diagnose(glaring, trained.folder, "patient").table["p_ill"]
    assert 0.9 < called.max() <= 25 / 26
    assert called.min() >= 1 / 26
