"""Diagnosis from crops and from segmented images."""

import json
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import phenolens
from phenolens import DiagnosisSettings, InputError, Inputs, Workspace
from phenolens.diagnosis import training
from phenolens.diagnosis.galleries import deciding_cells
from phenolens.learning.bags import Bags
from phenolens.phenotyping.recipes import InClass
from phenolens.simulate import Blood

QUICK = {"patient": "patient", "repeats": 1, "folds": 2, "permutations": 1}


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(training, "_write", lambda trained, now: trained.model.save(trained.folder))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Eight patients of ten cells, in whom all or none are abnormal."""
    folder = tmp_path_factory.mktemp("small")
    files = Blood(patients=8, cells=10, abnormal=1).write(folder / "blood")
    phenolens.add(folder / "study", Inputs(files.crops, crops=True, samples=files.patients))
    return folder


def test_the_demo_finds_the_planted_cells(tmp_path, cli):
    assert cli("demo", "diagnose", "-o", tmp_path, "--no-view").status == 0
    assert json.loads((tmp_path / "model" / "summary.json").read_text())["auc"] > 0.9
    assert "These images are simulated" in (tmp_path / "model" / "report.html").read_text()
    cells, truth = pl.read_parquet(tmp_path / "model" / "cells.parquet"), pl.read_csv(tmp_path / "simulated/truth.csv")
    assert roc_auc_score(truth["abnormal"], cells["score_lymphoma"]) > 0.95
    bags = Bags(truth["abnormal"].to_numpy(), np.full(24, 80))
    assert bags.values[deciding_cells(bags, cells["score_lymphoma"].to_numpy(), np.arange(1, 24, 2), 16)].sum() >= 15


def test_real_crops_join_on_the_patient_and_faulty_ones_are_listed(data, tmp_path, cli):
    source = data / "pathology" / "malaria-bags"
    patients = pl.read_csv(source / "patients.csv").group_by("label").head(5).sort("label", "patient")["patient"]
    with zipfile.ZipFile(source / "cells.zip") as archive:
        archive.extractall(tmp_path / "crops", [f"{name}/{cell:02d}.jpg" for name in patients for cell in range(8)])
    broken, resized, emptied = (tmp_path / "crops" / name for name in patients[:3])
    (broken / "00.jpg").write_bytes(b"no picture")
    Image.open(resized / "00.jpg").resize((51, 97)).save(resized / "00.jpg")
    shutil.rmtree(emptied)
    emptied.mkdir()
    study, model = tmp_path / "study", tmp_path / "model"
    assert cli("add", study, tmp_path / "crops", "--crops", "--samples", source / "patients.csv").status == 0
    options = "--label label --patient patient --encoder measured --repeats 1 --permutations 1"
    trained = cli("diagnose", "train", study, *options.split(), "-o", model)
    assert trained.status == 0
    assert "label 0: 4, label 1: 5; 71 cells" in trained.out
    assert "00.jpg" in trained.err
    assert "holds no crops" in trained.err


def test_two_columns_that_could_name_the_folders_are_refused(small, tmp_path):
    table = pl.DataFrame({"donor": ["P01", "P02"], "match": ["P02", "P01"]})
    with pytest.raises(InputError, match="each of donor, match could name"):
        phenolens.add(tmp_path / "study", Inputs(small / "blood" / "cells", crops=True, samples=table))


@pytest.mark.parametrize(("model", "encoder"), [("naive", None), ("naive", "end-to-end")])
def test_an_encoder_that_is_trained_is_saved_with_the_model(small, tmp_path, no_report, model, encoder):
    settings = DiagnosisSettings(label="diagnosis", model=model, encoder=encoder, steps=3, **QUICK)
    trained = phenolens.train_diagnosis(small / "study", settings, tmp_path)
    assert trained.model.about.source.kind == (encoder or "autoencoder")
    kept, loaded = (phenolens.diagnose(small / "study", each, "patient").table for each in (trained.model, tmp_path))
    assert roc_auc_score([0, 1] * 4, loaded["p_lymphoma"]) > 0.5
    assert loaded["p_healthy"].to_list() == pytest.approx(kept["p_healthy"].to_list(), abs=1e-4)


def test_a_pretrained_encoder_is_known_by_its_files_and_a_patient_by_their_pixels(small, tmp_path, no_report):
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=28)
    for seed, name in enumerate(("encoder", "other")):
        torch.manual_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / name)
    settings = DiagnosisSettings(label="diagnosis", encoder=str(tmp_path / "encoder"), **QUICK)
    phenolens.train_diagnosis(small / "study", settings, tmp_path / "model")
    with pytest.raises(InputError, match="not those that the model was trained with"):
        phenolens.DiagnosisModel.load(tmp_path / "model", encoder=str(tmp_path / "other"))

    model = phenolens.DiagnosisModel.load(
        tmp_path / "model", encoder=str((tmp_path / "encoder").rename(tmp_path / "e"))
    )
    shutil.copytree(small / "blood" / "cells" / "P02", tmp_path / "new" / "renamed")
    (tmp_path / "new" / "noise").mkdir()
    for number, noise in enumerate(np.random.default_rng(0).integers(0, 255, (10, 48, 48, 3), np.uint8)):
        Image.fromarray(noise).save(tmp_path / "new" / "noise" / f"{number}.png")
    phenolens.add(tmp_path / "study", Inputs(tmp_path / "new", crops=True))
    calls = phenolens.diagnose(tmp_path / "study", model, "sample").table
    assert calls.select("patient", pl.col("call") == "no call", "trained_on").rows() == [
        ("noise", True, False),
        ("renamed", False, True),
    ]


def test_an_encoder_that_cannot_be_had_names_the_ways_out(small, tmp_path):
    settings = DiagnosisSettings(label="diagnosis", encoder=str(tmp_path), **QUICK)
    with pytest.raises(InputError, match="--encoder measured and --model icellcnn need no download"):
        phenolens.train_diagnosis(small / "study", settings, tmp_path / "model")


def test_segmented_fields_are_bags_and_an_empty_one_gets_no_call(plate, tmp_path):
    wells = pl.read_csv(plate.plate_map)[:, 0]
    samples = pl.DataFrame({"well": wells, "patient": list("abcdef"), "label": [0, 1] * 3})
    phenolens.run(tmp_path / "study", Inputs(plate.images, channels=plate.channels, samples=samples))
    trained = phenolens.train_diagnosis(tmp_path / "study", DiagnosisSettings(label="label", **QUICK), tmp_path / "m")
    work = Workspace(tmp_path / "study")
    assert len(trained.rows.values) == (~work.now().cells.column("Border")).sum()
    assert "DNA is blue, GFP is green" in (tmp_path / "m" / "report.html").read_text()
    work.add_node("lost", InClass(labelling="Metadata_patient", classes=["a"]), exclusion=True)
    calls = phenolens.diagnose(work, tmp_path / "m", "patient").table
    assert calls.filter(patient="a").select("call", "cells", "note").row(0) == ("no call", 0, "no cells")


def test_one_sample_under_two_patients_is_warned_of(small, tmp_path, no_report):
    crops = shutil.copytree(small / "blood" / "cells", tmp_path / "crops")
    shutil.copytree(crops / "P02", crops / "P09")
    samples = pl.DataFrame({"patient": [f"P0{number}" for number in range(1, 10)], "label": [0, 1] * 4 + [1]})
    phenolens.add(tmp_path / "study", Inputs(crops, crops=True, samples=samples))
    settings = DiagnosisSettings(label="label", encoder="measured", **QUICK)
    notices = phenolens.train_diagnosis(tmp_path / "study", settings, tmp_path / "model").notices
    assert any("seem to be copies: P09 and P02." in each for each in notices)
