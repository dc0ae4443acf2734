import json
import pickle
import shutil
import sqlite3
from concurrent.futures import Executor, Future
from dataclasses import replace
from unittest.mock import patch

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile
import torch
from PIL import Image

import phenolens
from phenolens import Inputs, Training
from phenolens.errors import InputError
from phenolens.nets.encoders import Encoder
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.phenotyping.pixels.cutting import Cutter
from phenolens.phenotyping.pixels.describing import embed_cells
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.workspace import Workspace
from phenolens.simulate import Plate
from phenolens.tasks.runner import Runner


def tiny_encoder(folder, kind="transformer", seed=0):
    import transformers

    transformers.logging.disable_progress_bar()
    torch.manual_seed(seed)
    if kind == "transformer":
        config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=28)
    else:
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 12, 16], depths=[1, 1, 1])
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def write_crops(folder, seed):
    """Discs and rings of any size and brightness, from four movies."""
    rng = np.random.default_rng(seed)
    for name, thickness in {"disc": -1, "ring": 2}.items():
        (folder / name).mkdir(parents=True)
        for number in range(16):
            side = 2 * int(rng.integers(14, 18))
            picture = rng.integers(0, 20, (side, side), np.uint8)
            cv2.circle(picture, (side // 2, side // 2), int(rng.integers(6, 10)), int(rng.integers(99, 250)), thickness)
            Image.fromarray(picture).save(folder / name / f"{number % 4}_{number}.png")
    phenolens.add(folder.with_suffix(".study"), Inputs(folder, crops=True, pattern=r"^(?P<movie>\d)"))
    return folder.with_suffix(".study")


def write_tissue(folder, seed, *, zoom=1, channels="A,B", gain=1):
    """144 square cells in a grid, each bright in channel A or in B."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(2, size=(12, 12))
    mask = np.kron(np.arange(1, 145).reshape(12, 12), np.pad(np.ones((8, 8), int), 2))
    of_pixel = np.kron(kinds, np.ones((12, 12), int))
    pixels = rng.poisson(np.stack([20 + 60 * (of_pixel == kind) * (mask > 0) for kind in (0, 1)])) * gain
    folder.mkdir()
    grown = [array.repeat(zoom, -1).repeat(zoom, -2).astype(np.uint16) for array in (pixels, mask)]
    tifffile.imwrite(folder / "slide.ome.tif", grown[0], metadata={"axes": "CYX"})
    tifffile.imwrite(folder / "mask.tif", grown[1])
    cells = pl.DataFrame(
        {"CellID": range(1, 145), "Kind": np.take(["a", "b"], kinds.ravel()), "Noise": rng.random(144)}
    )
    files = {"mask": folder / "mask.tif", "cells": cells, "channels": channels, "pixel_size": 1 / zoom}
    phenolens.add(folder / "study", Inputs(folder / "slide.ome.tif", **files))
    return folder / "study", cells["Kind"].to_list()


def calls(study, model):
    classified = phenolens.classify(study, model, "Called")
    return np.take(classified.labelling.classes, classified.labelling.codes).tolist(), classified.warnings


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cnn")
    study, _ = write_tissue(folder / "tissue", 0)
    return phenolens.train(study, Training(labels="Kind", model="cnn", steps=20, folds=2), folder / "model")


def test_the_cnn_is_validated_and_records_its_steps(cnn):
    summary = json.loads((cnn.folder / "summary.json").read_bytes())
    assert (summary["held_out"], summary["method"]["steps"]) == ("spatial blocks", 20)
    assert summary["accuracy"] > 0.95


@pytest.mark.parametrize("zoom", [1, 2])
def test_the_cnn_calls_another_image_at_any_pixel_size(cnn, tmp_path, zoom):
    study, truth = write_tissue(tmp_path / "other", 1, zoom=zoom)
    assert calls(study, cnn.folder) == (truth, [])


def test_the_cnn_reads_only_around_the_asked_cells_and_calls_them_alike(cnn, tmp_path, monkeypatch):
    now, model = Workspace.of(write_tissue(tmp_path / "other", 1)[0]).now(), ModelFolder.open(cnn.folder).load()
    (together,) = model.predict(now, np.arange(144), Runner(), [])
    boxes, read = [], Cutter.pixels
    monkeypatch.setattr(Cutter, "pixels", lambda cutter, box: boxes.append(box) or read(cutter, box))
    (alone,) = model.predict(now, np.array([65]), Runner(), [])
    assert np.log(alone[0]) == pytest.approx(np.log(together[65]), abs=0.01)
    assert sum(box.width * box.height for box in boxes) <= 60**2


def test_the_cnn_refuses_other_channels_and_warns_of_other_units(cnn, tmp_path):
    with pytest.raises(InputError, match="needs the channels B"):
        calls(write_tissue(tmp_path / "renamed", 1, channels="A,C")[0], cnn.folder)
    assert "outside what the model" in calls(write_tissue(tmp_path / "bright", 1, gain=50)[0], cnn.folder)[1][0]


def test_the_cnn_tells_discs_from_rings_in_crops(tmp_path):
    settings = Training(labels="Sample", model="cnn", steps=40, folds=2)
    assert phenolens.train(write_crops(tmp_path / "crops", 0), settings).findings.scores["accuracy"].value > 0.9


def test_the_cnn_scores_at_chance_on_crops_of_noise(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(60):
        (tmp_path / "crops" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(255, size=(16, 16), dtype=np.uint8)).save(
            tmp_path / "crops" / "ab"[number % 2] / f"{number}.png"
        )
    phenolens.add(tmp_path / "study", Inputs(tmp_path / "crops", crops=True))
    found = phenolens.train(tmp_path / "study", Training(labels="Sample", model="cnn", steps=15, folds=2)).findings
    assert found.held_out == "ungrouped"
    assert found.scores["accuracy"].low < 0.5


def test_the_default_on_crops_carries_over_to_new_crops_and_knows_its_encoder(cli, tmp_path):
    study, encoder = write_crops(tmp_path / "first", 0), tiny_encoder(tmp_path / "encoder")
    options = "--labels", "Sample", "--group", "movie", "--encoder", encoder, "--repeats", 1
    assert not cli("train", study, *options, "-o", tmp_path / "model").status
    summary = json.loads((tmp_path / "model" / "summary.json").read_bytes())
    assert (summary["settings"]["model"], summary["group"], summary["accuracy"]) == ("crops", "Metadata_movie", 1)
    other = write_crops(tmp_path / "second", 1)
    assert calls(other, tmp_path / "model")[0] == ["disc"] * 16 + ["ring"] * 16
    tiny_encoder(tmp_path / "encoder", seed=1)
    with pytest.raises(InputError, match="not those that the model was trained with"):
        calls(other, tmp_path / "model")


def test_without_an_encoder_the_ways_out_are_named_and_work(tmp_path):
    study = write_crops(tmp_path / "crops", 0)
    with pytest.raises(InputError, match=r"lacks config\.json.*--model measured"):
        phenolens.train(study, Training(labels="Sample", encoder=str(tmp_path)))
    trained = phenolens.train(study, Training(labels="Sample", model="measured", repeats=1))
    assert trained.findings.scores["accuracy"].value > 0.9


def test_a_failed_download_names_the_way_out(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(InputError, match=r"could not be fetched.*--encoder FOLDER"):
        Encoder.find("some/encoder")


class Elsewhere(Executor):
    """As a cluster's worker does, it gets a copy of each task, and cannot open the catalogue."""

    tasks = 0

    def submit(self, task, *arguments):
        task, arguments = pickle.loads(pickle.dumps((task, arguments)))
        self.tasks += bool(getattr(task, "__name__", "") != "is_dir")
        with patch.object(sqlite3, "connect", None):
            (future := Future()).set_result(task(*arguments))
        return future


@pytest.mark.parametrize("kind", ["cnn", "crops", "logistic"])
def test_every_family_classifies_on_workers_as_it_does_here(cnn, tmp_path, kind):
    study, model = write_tissue(tmp_path / "tissue", 1)[0], cnn.folder
    if kind != "cnn":
        encoder = tiny_encoder(tmp_path / "encoder") if kind == "crops" else None
        settings = Training(labels="Kind", model=kind, encoder=encoder, folds=2, repeats=1, brief=True)
        model = phenolens.train(study, settings).folder
    here, workers = phenolens.classify(study, model, "here").labelling, Elsewhere()
    shutil.rmtree(study / "embeddings", ignore_errors=True)
    there = phenolens.classify(study, model, "there", runner=Runner(executor=workers)).labelling
    assert workers.tasks == {"cnn": 1, "crops": 144 // 16 + 1, "logistic": 1}[kind]
    assert np.array_equal(there.probabilities, here.probabilities)


def test_new_models_see_a_plate_in_the_light_that_its_cells_were_measured_in(tmp_path):
    files = Plate(wells=24, size=128, channels=("DNA", "GFP"), nucleus_diameter=10, shading=0.3).write(
        tmp_path / "plate", masks=True
    )
    inputs = Inputs(files.images, channels=files.channels, mask=files.masks)
    phenolens.run(tmp_path / "study", inputs, phenolens.Settings(features="markers"))
    cells = Workspace(tmp_path / "study").now().cells
    image, rows = next(iter(cells.by_image(np.arange(len(cells))).items()))

    def means(framing):
        cutter = Cutter.of(cells, image, rows, replace(framing, side=64, size=64))
        return np.average(cutter.pictures()[:, 0], (1, 2), cutter.outlines() == cutter.labels[:, None, None])

    framing, measured = Framing.of(cells, rows), cells.values("DNA")[rows]
    assert means(framing) == pytest.approx(measured, rel=1e-4)
    assert means(replace(framing, corrected=False)) != pytest.approx(measured, rel=0.02)


def test_each_cell_is_embedded_once(tmp_path, monkeypatch):
    cells = Workspace.of(write_tissue(tmp_path / "tissue", 0)[0]).now().cells
    encoder, everyone = Encoder.find(tiny_encoder(tmp_path / "encoder")), np.arange(144)
    framing, counts, embed = Framing.of(cells, everyone), [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda self, crops: counts.append(len(crops)) or embed(self, crops))
    some = embed_cells(cells, everyone[::3], framing, encoder, Runner())
    assert np.array_equal(embed_cells(cells, everyone, framing, encoder, Runner())[::3], some)
    assert sum(counts) == 144
    embed_cells(cells, everyone[:5], Framing.of(cells, everyone, ["B"]), encoder, Runner())
    assert sum(counts) == 149


@pytest.mark.parametrize(("kind", "width"), [("transformer", 2 * 16), ("resnet", 8 + 12)])
def test_any_number_of_channels_goes_in_by_threes(tmp_path, kind, width):
    encoder = Encoder.find(tiny_encoder(tmp_path, kind))
    for channels, threes in {1: 1, 3: 1, 7: 3}.items():
        assert encoder.embed(np.ones((2, channels, 20, 20), np.float32)).shape == (2, threes * width)


def test_dinov2_finds_a_turned_shape_nearer_than_another():
    shapes = np.zeros((3, 1, 64, 64), np.float32)
    shapes[0, 0, 28:36, 12:52] = shapes[1, 0, 12:52, 28:36] = 1
    cv2.circle(shapes[2, 0], (32, 32), 10, 1, -1)
    bar, turned, disc = Encoder.find().embed(shapes)
    assert np.linalg.norm(bar - turned) < np.linalg.norm(bar - disc) / 5


def test_options_that_would_do_nothing_and_tables_alone_are_refused(tmp_path):
    table = pl.DataFrame({"CD3": range(20), "Kind": ["a", "b"] * 10})
    phenolens.add(tmp_path / "study", Inputs(cells=table))
    with pytest.raises(InputError, match="--steps has no effect"):
        phenolens.train(tmp_path / "study", Training(labels="Kind", steps=5))
    with pytest.raises(InputError, match="cell table with no image"):
        phenolens.train(tmp_path / "study", Training(labels="Kind", model="cnn"))
