import json
import shutil
import threading
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import InputError, Pairing, Runner, StainSettings, apply_stain, score_stain, stain_models, train_stain
from phenolens.staining.scores import Score
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled


def test_misaligned_dab_slides_give_a_model_that_finds_the_cells_of_a_new_slide(dab_model, dab_pairs):
    scored = score_stain(dab_model.model, dab_pairs[2:], runner=Runner(1))
    own, linear = scored.evaluation.scores["DAB"], scored.evaluation.baseline["DAB"]
    assert (dab_model.tally.registered, scored.tally.registered) == (2, 1)
    assert own["pearson"].value > 0.95
    assert min(own["precision"].value, own["recall"].value) > 0.85
    assert own["psnr"].value > linear["psnr"].value
    assert "better than the H&E's colour alone does for DAB" in scored.as_report().lead
    dots = scored.figures()["DAB: mean of each tile"].axes[0].lines[-1].get_xydata()
    np.testing.assert_array_equal(dots, scored.evaluation.table()["real_mean", "virtual_mean"].to_numpy())


def test_the_command_scores_what_apply_renders(marker_model, write_tiles, tmp_path, cli):
    pairs = write_tiles(tmp_path / "tiles", range(40, 52))
    assert cli("stain", "score", marker_model.model.path, pairs, "-o", tmp_path / "out", "--workers", 1).status == 0
    markers = json.loads((tmp_path / "out" / "summary.json").read_text())["markers"]
    sources = sorted(pairs.parent.glob("*_he.tif"))
    files = apply_stain(marker_model.model, sources, tmp_path / "virtual", runner=Runner(1)).files
    virtual = [tifffile.imread(files[path])[1].mean() for path in sources]
    real = [tifffile.imread(str(path).replace("_he", "_cd3")).mean() for path in sources]
    assert markers["CD3"]["pearson"] == pytest.approx(np.corrcoef(real, virtual)[0, 1], abs=1e-4)
    assert markers["CD3"]["intervals"]["pearson"][0] < markers["CD3"]["pearson"]
    assert min(markers["CD3"][name] for name in ("pearson", "precision", "recall")) > 0.8
    assert markers["DAPI"]["ssim"] > markers["DAPI"]["baseline"]["ssim"]
    assert pl.read_csv(tmp_path / "out" / "tiles.csv").height == 24


def test_rejected_tiles_are_declared_and_can_be_scored_as_apply_renders_them(marker_model, write_tiles, tmp_path):
    def spoil(seed, images):
        he, *markers = images
        if seed == 41:
            he[:, 24:] = 250
        return [he, *(plane.T if seed == 40 else plane for plane in markers)]

    model, pairs = marker_model.model, write_tiles(tmp_path / "tiles", range(40, 44), spoil)
    some = score_stain(model, pairs, pairing=Pairing(min_match=0.3), runner=Runner(1))
    assert any(f"{4 - len(some.evaluation.tiles)} of 4 tiles were rejected" in notice for notice in some.notices)
    every = score_stain(model, pairs, pairing=Pairing(min_match=0), runner=Runner(1)).evaluation.table()
    files = apply_stain(model, sorted(pairs.parent.glob("*_he.tif")), tmp_path / "virtual", runner=Runner(1)).files
    rendered = np.concatenate([tifffile.imread(path).mean(axis=(1, 2)) for path in files.values()])
    assert every["virtual_mean"].to_numpy() == pytest.approx(rendered, rel=1e-5)


def test_scoring_on_training_groups_or_another_stain_is_pointed_out(marker_model, tile_pairs, dab_pairs):
    assert "trained on groups named 000" in score_stain(marker_model.model, tile_pairs, runner=Runner(1)).notices[-1]
    with pytest.raises(InputError, match="predicts fluorescence, but The table lists DAB"):
        score_stain(marker_model.model, dab_pairs)


def test_a_model_that_loses_to_its_baseline_says_so_first(marker_model):
    own = marker_model.evaluation
    worse = replace(
        own,
        baseline={
            "DAPI": {**own.baseline["DAPI"], "pearson": Score(1.0)},
            "CD3": {**own.baseline["CD3"], "pearson": Score(0.0)},
        },
    )
    assert "not for DAPI" in replace(marker_model, evaluation=worse).as_report().lead


def test_the_best_check_is_kept_and_samples_are_drawn(marker_model):
    folder = marker_model.model.path
    summary = json.loads((folder / "summary.json").read_text())
    assert [path.name for path in sorted(folder.glob("samples/*"))] == ["step-0000100.png", "step-0000120.png"]
    assert (summary["steps"], summary["held_out"]) == (120, "1 group of 4")
    assert summary["best_step"] in (100, 120)
    assert not list(folder.glob(".*"))


class StopAt(Progress):
    def __init__(self, percent):
        self.percent, self.cancel, self.notes = percent, threading.Event(), []

    def update(self, title, done, total):
        if title.startswith("Training") and done >= self.percent:
            self.cancel.set()

    def note(self, message):
        self.notes.append(message)


def test_a_stopped_training_goes_on_to_the_very_same_weights(tile_pairs, tmp_path):
    settings, stop, again = StainSettings(preset="tiny", steps=20), StopAt(90), StopAt(200)
    train_stain(tile_pairs, tmp_path / "whole", settings, runner=Runner(1))
    with pytest.raises(Cancelled):
        train_stain(tile_pairs, tmp_path / "parts", settings, runner=Runner(1, stop, cancel=stop.cancel))
    train_stain(tile_pairs, tmp_path / "parts", settings, runner=Runner(1, again))
    assert again.notes[0] == "Going on from the last checkpoint."
    whole, parts = ((tmp_path / name / "generator.safetensors").read_bytes() for name in ("whole", "parts"))
    assert whole == parts


def test_real_tiles_train_from_the_command_line(data, tmp_path, cli):
    source = data / "pathology" / "hemit-he-mif"
    tiles = pl.read_csv(source / "tiles.csv").filter(split="train")[:60:6]
    endings = {"source": "he", "target_panCK": "panck", "target_DAPI": "dapi"}
    table = tiles.select(group="region", **{name: pl.col("tile") + f"_{end}.jpg" for name, end in endings.items()})
    with zipfile.ZipFile(source / "tiles.zip") as archive:
        archive.extractall(tmp_path, table.drop("group").to_numpy().ravel().tolist())
    table.write_csv(tmp_path / "pairs.csv")
    options = "--preset", "tiny", "--steps", 3, "--workers", 1
    called = cli("stain", "train", tmp_path / "pairs.csv", "-o", tmp_path / "model", *options)
    assert (called.status, "10 kept, 0 misaligned" in called.out) == (0, True)
    assert stain_models(tmp_path)[0][0].markers == ("panCK", "DAPI")


def test_a_folder_of_models_is_listed_with_what_is_damaged(marker_model, dab_model, tmp_path, cli):
    for name, trained in (("a", marker_model), ("b", dab_model), ("c", dab_model)):
        shutil.copytree(trained.model.path, tmp_path / name)
    (tmp_path / "c" / "stain.json").write_text("{")
    models, problems = stain_models(tmp_path)
    assert [(model.name, model.markers) for model in models] == [("a", ("DAPI", "CD3")), ("b", ("DAB",))]
    assert models[0].scores == marker_model.evaluation.scores
    assert [problem.subject for problem in problems] == ["c"]
    assert f"tile Pearson {models[0].scores['CD3']['pearson']}" in cli("stain", "models", tmp_path).out


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"steps": 1, "minutes": 1}, {"preset": "huge"}, {"pixel_size": -1}, {"min_match": 2}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        StainSettings(**options)
