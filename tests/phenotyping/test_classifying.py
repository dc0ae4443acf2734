import json
import shutil
import tracemalloc

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from typer.testing import CliRunner

import phenolens
from phenolens import InputError, Inputs, Training, Workspace
from phenolens.cli.app import app
from phenolens.learning.familiarity import Drift, Ranges
from phenolens.learning.rules import Rule
from phenolens.phenotyping.anchors import anchor
from phenolens.phenotyping.classes.editing import merge_classes
from phenolens.phenotyping.classifying import inputs, on_features
from phenolens.phenotyping.classifying.examples import find_examples
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.phenotyping.classifying.grouping import choose_grouping
from phenolens.phenotyping.classifying.guesses import forecast, guessed_codes, keep_guesses
from phenolens.phenotyping.classifying.kept import square_cells
from phenolens.phenotyping.classifying.queues import CellName, Queue, next_cells
from phenolens.phenotyping.recipes import Picked, Range
from phenolens.phenotyping.scope import Scope
from phenolens.tasks.runner import Runner

TYPES = np.array(["$B_{$ <b>", "T / CD4", "T / CD8"])


def planted(seed=0, cells=360):
    """Six images of three patients. CD3 tells B from T cells outright, and CD8 the subclasses only roughly."""
    random = np.random.default_rng(seed)
    kind, image = random.integers(3, size=cells), np.arange(cells) * 6 // cells
    x, y = random.uniform(0, 500, (2, cells))
    cd3, cd8 = random.normal([[5], [5]], 1, (2, cells)) + np.array([12 * (kind > 0), 2 * (kind == 2)])
    described = {"imageid": [f"image {each}" for each in image], "patient": [f"P{each // 2}" for each in image]}
    measured = {"CD3": cd3, "CD8": np.where(np.arange(cells) % 30, cd8, np.nan), "flat": 1.0, "across": x * 0.65}
    placed = {"CellID": np.arange(cells) + 1, "X_centroid": x, "Y_centroid": y, "Parent_Nuclei": kind + x}
    return pl.DataFrame({**described, **placed, **measured, "code": kind * 1.0, "type": TYPES[kind]})


def study_of(folder, table):
    phenolens.add(folder, Inputs(cells=table))
    return Workspace(folder)


def label(work, rows, name, labelling="mine"):
    work.label(Picked(cells=anchor(work.now().cells, np.asarray(rows))), labelling, name)


def prepared(work, **settings):
    now, settings = work.now(), Training(**settings)
    learner = on_features.prepare(now, find_examples(now, settings), settings, Runner())
    return learner, choose_grouping(now, learner.examples, settings)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    study_of(folder / "study", planted())
    command = ["train", f"{folder}/study", "--labels", "TYPE", "--model", "logistic", "-o", f"{folder}/model"]
    assert "Macro-F1" in CliRunner().invoke(app, command, catch_exceptions=False).output
    return folder


@pytest.fixture
def work(trained, tmp_path):
    return Workspace(shutil.copytree(trained / "study", tmp_path / "study"))


def test_the_summary_is_of_held_out_patients_and_of_measurements_only(trained, work):
    summary = json.loads((trained / "model/summary.json").read_text())
    cells = ModelFolder.open(trained / "model").training_cells(work.now().cells)
    assert summary["macro_f1"] == pytest.approx(f1_score(cells["truth"], cells["called"], average="macro"))
    assert 0.8 < summary["accuracy"] < 0.95  # The planted overlap allows 0.89.
    assert summary["main_classes"]["accuracy"][0] == 1
    assert (summary["group"], summary["folds"], summary["repeats"]) == ("Metadata_patient", 3, 1)
    assert [(each["name"], each["missing"]) for each in summary["features"]] == [("CD3", 0), ("CD8", 12)]
    left_out = {each["subject"] for each in summary["left_out"]}
    assert left_out == {"X_centroid", "Y_centroid", "Parent_Nuclei", "flat", "across", "code"}
    assert "<b>" not in (trained / "model/report.html").read_text("utf-8")
    square = square_cells(work.now(), ModelFolder.open(trained / "model"), TYPES[1], TYPES[2])
    assert planted()["type"].filter(work.now().select(square)).to_list() == [TYPES[1]] * summary["confusion"][1][2]


def test_classify_gives_probabilities_and_marks_training_cells(trained, work, tmp_path, monkeypatch):
    CliRunner().invoke(app, ["classify", str(work.study.folder), f"{trained}/model", "--name", "p"])
    phenolens.export(work.study, "cells", tmp_path / "cells.csv")
    table = pl.read_csv(tmp_path / "cells.csv")
    assert (table["Metadata_p"] == table["Metadata_type"]).mean() > 0.8
    assert table["Metadata_p_Trained_On"].all()
    assert table["Metadata_p_Probability"].is_between(1 / 3, 1).all()

    monkeypatch.setattr(inputs, "_VALUES_AT_ONCE", 256 * 25)
    work.add_node("bright", Range(feature="CD3", low=10))
    inside = work.now().subset("bright")
    in_runs = phenolens.classify(work, trained / "model", "q", within="bright").labelling
    np.testing.assert_array_equal(in_runs.codes, np.where(inside, work.now().labelling("p").codes, -1))


def test_another_study_with_the_same_names_is_new_and_other_units_are_noticed(trained, tmp_path):
    result = phenolens.classify(study_of(tmp_path / "same", planted(1)), trained / "model", "p")
    assert (result.trained_on, result.warnings) == (0, [])
    brighter = study_of(tmp_path / "brighter", planted(1).with_columns(pl.col("CD8") * 50))
    assert "1 feature: CD8" in phenolens.classify(brighter, trained / "model", "p").warnings[0]
    with pytest.raises(InputError, match=r"lacks: CD8\. It has instead: .*CD8a"):
        phenolens.classify(study_of(tmp_path / "other", planted(1).rename({"CD8": "CD8a"})), trained / "model", "p")
    with pytest.raises(InputError, match="not a model"):
        phenolens.classify(brighter, tmp_path, "p")


def test_a_column_that_gives_the_labels_away_stays_out_after_corrections(tmp_path):
    table = planted()
    noise = np.random.default_rng(1).random(len(table))
    more = {"type_Probability": pl.col("code") / 4 + noise / 9, "batch": noise.round()}
    work = study_of(tmp_path / "study", table.with_columns(**more, spots=(pl.col("code") == 0) * (noise * 5).round()))
    label(work, np.flatnonzero(table["code"] == 0)[:8], TYPES[1], "type")
    assert prepared(work, labels="type")[0].names == ["CD3", "CD8", "spots"]


def test_a_column_of_class_numbers_stays_out_after_classes_were_merged(tmp_path):
    number = np.random.default_rng(1).integers(12, size=360)
    columns = {"code": number, "fine": [f"c{each}" for each in number], "coarse": np.take(["a", "b", "b"], number % 3)}
    work = study_of(tmp_path / "study", planted().with_columns(**{k: pl.Series(v) for k, v in columns.items()}))
    assert prepared(work, labels="coarse")[0].names == ["CD3", "CD8"]
    merge_classes(work, "fine", [f"c{each}" for each in range(6)], "low")
    merge_classes(work, "fine", [f"c{each}" for each in range(6, 12)], "high")
    assert prepared(work, labels="fine")[0].names == ["CD3", "CD8"]
    label(work, np.flatnonzero(number < 6), "few spots")  # As a count that was gated, the same column is a feature.
    label(work, np.flatnonzero(number >= 6), "many spots")
    assert "code" in prepared(work, labels="mine")[0].names


@pytest.mark.parametrize(
    ("name", "lists"),
    [
        ("model.json", ["colours"]),
        ("model.json", ["classes", "colours"]),
        ("classifier.json", ["features"]),
        ("classifier.json", ["classes"]),
        ("ranges.json", ["limits"]),
    ],
)
def test_a_model_whose_files_disagree_is_refused(trained, work, tmp_path, name, lists):
    path = shutil.copytree(trained / "model", tmp_path / "model") / name
    said = json.loads(path.read_bytes())
    path.write_text(json.dumps(said | {each: said[each][1:] for each in lists}))
    with pytest.raises(InputError, match="damaged"):
        phenolens.classify(work, path.parent, "p")


def test_a_model_cannot_bring_a_file_from_outside_its_folder_into_the_study(trained, work, tmp_path):
    model = shutil.copytree(trained / "model", tmp_path / "model")
    (model / "report.html").rename(tmp_path / "private.txt")
    (model / "report.html").symlink_to(tmp_path / "private.txt")
    with pytest.raises(InputError, match=r"links to files outside it: report\.html"):
        phenolens.classify(work, model, "p")


def test_training_on_classes_whose_gate_has_moved_says_so(work):
    work.set_gate("CD3", 10)
    phenolens.gate(work, [Rule(parent="all", phenotype="T", markers={"CD3": "pos"})], name="ruled")
    assert prepared(work, labels="ruled")[0].examples.notices == []
    work.set_gate("CD3", 12)
    assert "before the gate on CD3 moved" in prepared(work, labels="ruled")[0].examples.notices[0]


def test_a_table_with_its_columns_in_another_order_gets_the_same_classes(trained, work, tmp_path):
    turned = study_of(tmp_path / "turned", planted()[:, ::-1])
    one, other = (phenolens.classify(each, trained / "model", "p").labelling for each in (work, turned))
    np.testing.assert_array_equal(one.probabilities, other.probabilities)
    assert "Y_centroid" not in turned.now().cells.channel_features


def test_logarithms_are_noticed_though_they_lie_inside_a_range_that_starts_at_zero():
    raw = np.random.default_rng(0).uniform(0, 5000, (400, 9)).astype(np.float32)
    raw[:10] = 0
    ranges, logged = Ranges.fit(raw), np.column_stack([np.log1p(raw[:, :3]), raw[:, 3:]])
    assert "3 features: a, b, c." in Drift.of(logged, ranges).warnings(ranges, "abcdefghi")[0]


def test_nothing_else_is_replaced_in_silence(trained, work, tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(InputError, match="Choose another -o"):
        phenolens.train(work, Training(labels="type"), tmp_path)
    phenolens.cluster(work, 2, name="p", using=["CD3"])
    assert "replace those that p had" in phenolens.classify(work, trained / "model", "p").warnings[0]
    assert phenolens.classify(work, trained / "model", "p").warnings == []


def test_classify_holds_a_bounded_block_of_a_wide_table(tmp_path, monkeypatch):
    cells, features = 6000, 300
    values = np.random.default_rng(0).random((cells, features))
    table = pl.DataFrame(values).with_columns(CellID=np.arange(cells) + 1, type=TYPES[np.arange(cells) % 3])
    work = study_of(tmp_path / "study", table)
    work.add_node("few", Picked(cells=anchor(work.now().cells, np.arange(60))))
    settings = Training(labels="type", within="few", model="bayes", using="column*", folds=2, repeats=1, brief=True)
    model = phenolens.train(work, settings).folder
    monkeypatch.setattr(inputs, "_VALUES_AT_ONCE", features * 100)
    tracemalloc.start()
    phenolens.classify(work, model, "p", runner=Runner(workers=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4


def test_numbers_nodes_and_peoples_labels_can_be_learned(trained, work):
    learner, _ = prepared(work, labels="code", using="CD*,code")
    assert (learner.examples.classes, learner.names) == (("0", "1", "2"), ["CD3", "CD8"])
    work.add_node("B", Range(feature="CD3", high=10))
    work.add_node("T", Range(feature="CD3", low=10))
    work.add_node("CD8", Range(feature="CD8", low=6))
    assert prepared(work, nodes="B, T")[0].examples.counts[0] == (planted()["CD3"] < 10).sum()
    with pytest.raises(InputError, match="'B' and 'CD8' share"):
        prepared(work, nodes="B,CD8")
    phenolens.classify(work, trained / "model", "p")
    label(work, [0, 1], "rare", "p")
    with pytest.raises(InputError, match=r"only 'rare'.*--all-labels"):
        prepared(work, labels="p")
    assert len(prepared(work, labels="p", all_labels=True)[0].examples.rows) == 360


def test_a_class_of_two_cells_is_trained_with_a_notice(work):
    label(work, np.flatnonzero(planted()["CD3"] > 10)[:20], "T")
    label(work, np.flatnonzero(planted()["CD3"] < 10)[:2], "B")
    result = phenolens.train(work, Training(labels="mine", model="quick", repeats=1, brief=True))
    found, squares = result.findings, result.figures()["Confusion matrix"].axes[0].texts
    assert [int(each.get_text()) for each in squares] == [count for row in found.confusion for count in row if count]
    assert found.held_out == "spatial blocks"
    assert "under 5 cells" in found.notices[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "flat"}, "only '1'"),
        ({"labels": "CD3"}, "360 different values"),
        ({"labels": "kind"}, "no labelling or column 'kind'"),
        ({"labels": "type", "using": "flat"}, "flat: does not vary"),
        ({"labels": "type", "group": "CD8"}, "missing in 12"),
        ({"labels": "patient", "group": "patient"}, "single patient"),
        ({"labels": "type", "model": "magic"}, "Choose from: auto"),
    ],
)
def test_bad_requests_say_why_and_write_nothing(trained, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        phenolens.train(trained / "study", Training(**settings), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_labels_that_follow_the_patient_are_held_out_by_image_with_a_warning(work):
    label(work, np.arange(120), "ill")
    label(work, np.arange(120, 360), "well")
    grouping = prepared(work, labels="mine")[1]
    assert grouping.column == "Metadata_Image"
    assert "telling one patient from another" in grouping.notices[0]


def test_the_live_model_follows_labels_and_feeds_the_queues(work):
    table = planted()
    cd3, is_t = table["CD3"].to_numpy(), table["CD3"].to_numpy() > 11

    def queue(kind, **more):
        return next_cells(work.now(), Queue(labelling="mine", kind=kind, count=5, **more))

    assert len(queue("uncertain")) == len(queue("unlike")) == 5
    label(work, np.flatnonzero(is_t)[:30], "T")
    assert forecast(work.now(), "mine", Scope()) is None
    assert not is_t[queue("unlike")].all()
    label(work, np.flatnonzero(~is_t)[:30], "B")
    assert forecast(work.now(), "mine", Scope()).counts == {"T": is_t.sum(), "B": (~is_t).sum()}
    assert np.median(np.abs(cd3[queue("uncertain")] - 11)) < np.median(np.abs(cd3 - 11))
    assert (is_t[queue("similar", like=CellName(image="image 0", label=2))] == is_t[1]).all()
    label(work, [wrong := np.flatnonzero(is_t)[40]], "B")
    assert queue("mistakes", of_class="B")[0] == wrong
    assert len(work.study.edits.entries()) == 3

    kept = keep_guesses(work, "mine", "mine").labelling
    on_screen = np.take(work.now().labelling("mine").classes, guessed_codes(work.now(), "mine", np.arange(360)))
    assert kept.names().to_list() == on_screen.tolist()
    assert kept.trained_on.sum() == 61
