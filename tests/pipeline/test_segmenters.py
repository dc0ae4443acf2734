import json
import shutil
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import tifffile

import phenolens
from phenolens import InputError, Runner, Settings
from phenolens.imaging.deconvolution import HED
from phenolens.imaging.segmentation import Net, matching_score, segment
from phenolens.simulate import Tissue
from phenolens.tasks.runner import Cancelled


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Three small images of 30 nuclei, with a mask and scribbles for each."""
    folder = tmp_path_factory.mktemp("drawn")
    for seed, name in enumerate(["liver", "lung", "skin"]):
        tissue = Tissue(160, 144, cells=30, markers=1, seed=seed, nucleus_diameter=18)
        nuclei = tissue.masks()[0]
        strokes = np.zeros(nuclei.shape, np.uint8)
        strokes[::12] = 1 + (nuclei[::12] > 0)
        for kind, pixels in {"images": tissue.render()[0], "masks": nuclei, "scribbles": strokes}.items():
            (folder / kind).mkdir(exist_ok=True)
            tifffile.imwrite(folder / kind / f"{name}.tif", pixels)
    return folder


@pytest.fixture(scope="module")
def tuned(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return phenolens.train_segmenter(drawn / "images", folder, mask=drawn / "masks", steps=2, runner=Runner(1))


def found(study):
    record = study.images()[0]
    with study.masks(record) as masks:
        return masks["nuclei"].read()[0]


def test_whole_images_are_held_out(tuned):
    validation = json.loads((tuned.folder / "summary.json").read_text())["validation"]
    assert sorted([*validation["trained_on"], *validation["scored_on"]]) == ["liver", "lung", "skin"]
    assert (len(validation["scored_on"]), validation["steps"]) == (1, 2)
    assert validation["baselines"]["net"] > 0.8
    assert "held-out nuclei" in tuned.report.read_text("utf-8")
    assert tuned.figures()["Held-out scores"].axes[0].lines[0].get_ydata().tolist() == [validation["accuracy"]]


def test_a_model_stands_alone_and_its_weights_name_the_step(tuned, drawn, tmp_path, monkeypatch):
    shutil.copytree(tuned.folder, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    study = phenolens.run("study", drawn / "images/lung.tif", Settings(segmenter="model")).study
    assert matching_score(tifffile.imread(drawn / "masks/lung.tif"), found(study)).accuracy > 0.8
    monkeypatch.chdir(drawn)
    assert phenolens.run(tmp_path / "study").computed == 0
    again = phenolens.train_segmenter("images/skin.tif", tmp_path / "model", mask="masks/skin.tif", steps=1)
    assert again.validation["held_out"] == "the bottom of the image"
    assert phenolens.run(tmp_path / "study").computed == 1


def test_scribbles_from_the_command_line(cli, drawn, tmp_path):
    called = cli("train-segmenter", drawn / "images", "--scribbles", drawn / "scribbles", "-o", tmp_path / "model")
    assert (called.status, "whole images" in called.out) == (0, True)
    study = phenolens.run(tmp_path / "study", drawn / "images/lung.tif", Settings(segmenter=tmp_path / "model")).study
    assert matching_score(tifffile.imread(drawn / "masks/lung.tif"), found(study)).accuracy > 0.7

    description = tmp_path / "model/segmenter.json"
    description.write_text(description.read_text().replace('"pixel_size": null', '"pixel_size": 0.3'))
    assert "learned from pixels of 0.3 µm" in cli("run", tmp_path / "study", "--pixel-size", 0.65).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --mask"),
        (["--scribbles", "masks"], "give it with --mask"),
        (["--scribbles", "scribbles", "--steps", 5], "for the network"),
        (["--mask", "masks", "--steps", 5, "--minutes", 1], "one of the two"),
        (["--mask", "masks/lung.tif"], "one mask, for 3 images"),
        (["--mask", "masks", "--nuclei", "DAPI"], "no channel 'DAPI'"),
        (["--mask", "masks", "-o", "images"], "not a segmenter's folder"),
    ],
)
def test_bad_training_input_is_refused(cli, drawn, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(drawn)
    called = cli("train-segmenter", "images", "-o", tmp_path / "model", *options)
    assert (called.status, message in called.err, (tmp_path / "model").exists()) == (2, True, False)


def test_cancelled_training_leaves_no_model(drawn, tmp_path):
    runner = Runner(1)
    runner.progress.update = lambda title, done, total: title.startswith("Training") and runner.cancel.set()
    with pytest.raises(Cancelled):
        phenolens.train_segmenter(drawn / "images", tmp_path / "model", mask=drawn / "masks", runner=runner)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("net.safetensors", "cut short", "damaged"),
        ("segmenter.json", "{", "damaged"),
        ("segmenter.json", '{"format": 99, "phenolens": "9.0"}', "Upgrade"),
    ],
)
def test_a_damaged_model_is_refused(tuned, drawn, tmp_path, name, content, message):
    shutil.copytree(tuned.folder, tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        phenolens.run(tmp_path / "study", drawn / "images", Settings(segmenter=str(tmp_path / "model")))


def test_a_lone_field_goes_through_the_network_once(drawn, tmp_path, monkeypatch):
    from phenolens import nets

    path, passes, predict = drawn / "images" / "liver.tif", [], nets.predict
    expected = segment(tifffile.imread(path), method=Net()).nuclei
    monkeypatch.setattr(nets, "predict", lambda *given: passes.append(1) or predict(*given))
    np.testing.assert_array_equal(found(phenolens.run(tmp_path / "study", path).study), expected)
    assert len(passes) == 1


def test_only_the_watershed_has_a_threshold(cli, drawn, tmp_path):
    assert cli("run", tmp_path / "study", drawn / "images/lung.tif", "--threshold", "global").status == 0
    assert "has no threshold" in cli("run", tmp_path / "study", "--segmenter", "net").err
    assert cli("run", tmp_path / "study", "--segmenter", "NET", "--threshold", "auto").status == 0


@pytest.mark.skipif(find_spec("cellpose") is not None, reason="Cellpose is installed")
def test_without_cellpose_the_install_command_is_given(cli, drawn, tmp_path):
    called = cli("run", tmp_path / "study", drawn / "images", "--segmenter", "cellpose")
    assert (called.status, 'pip install ".[cellpose]"' in called.err) == (2, True)


def test_brightfield_is_segmented_on_its_hematoxylin(drawn, tmp_path):
    truth = tifffile.imread(drawn / "masks/lung.tif")
    eosin = 0.25 + 0.5 * (truth[::-1] > 0)  # Darker than the nuclei in green, and shaped like them.
    density = np.multiply.outer(0.6 * (truth > 0), HED[0]) + np.multiply.outer(eosin, HED[1])
    rgb = np.random.default_rng(0).normal(245 * 10 ** -cv2.GaussianBlur(density, (0, 0), 0.8), 1).astype(np.uint8)
    tifffile.imwrite(tmp_path / "he.tif", rgb, photometric="rgb")
    result = phenolens.run(tmp_path / "study", tmp_path / "he.tif")
    assert matching_score(truth, found(result.study)).accuracy > 0.85
    assert "hematoxylin" in result.report.read_text("utf-8")
    assert phenolens.run(tmp_path / "study", settings=Settings(nuclei="Haematoxylin")).computed == 0


def test_nuclei_under_dab_are_found_in_the_sum_of_both_stains(drawn, tmp_path):
    truth = tifffile.imread(drawn / "masks/lung.tif")
    positive = truth % 2 == 1
    density = np.multiply.outer(0.6 * ((truth > 0) & ~positive), HED[0]) + np.multiply.outer(0.8 * positive, HED[2])
    rgb = np.random.default_rng(0).normal(245 * 10 ** -cv2.GaussianBlur(density, (0, 0), 0.8), 1).astype(np.uint8)
    tifffile.imwrite(tmp_path / "ki67.tif", rgb, photometric="rgb")
    result = phenolens.run(tmp_path / "study", tmp_path / "ki67.tif", Settings(nuclei="Haematoxylin+dab"))
    assert matching_score(truth, found(result.study)).accuracy > 0.85
    assert "hematoxylin+DAB" in result.report.read_text("utf-8")


def test_fluorescence_is_not_taken_for_brightfield(drawn, tmp_path):
    blue = (tifffile.imread(drawn / "images/lung.tif") // 64).clip(0, 255).astype(np.uint8)
    tifffile.imwrite(tmp_path / "dapi.tif", np.dstack([blue // 9, blue // 5, blue]), photometric="rgb")
    with pytest.raises(InputError, match="with --nuclei"):
        phenolens.run(tmp_path / "study", tmp_path / "dapi.tif")
    with pytest.raises(InputError, match="unmixed from red, green and blue"):
        phenolens.run(tmp_path / "study", drawn / "images", Settings(nuclei="hematoxylin"))
