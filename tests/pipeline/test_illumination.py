import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

import phenolens
from phenolens import InputError, Inputs, Runner, Settings
from phenolens.imaging.tiling import Box
from phenolens.simulate import Plate
from phenolens.simulate.scene import vignette

PLATE = Plate("P1", wells=24, size=192, channels=("DNA", "GFP"), nucleus_diameter=10, shading=0.3)
BASIC = Settings(features="basic", segmenter="watershed")
MEAN = "Nuclei_Intensity_MeanIntensity_DNA"


@pytest.fixture(scope="module")
def shaded(tmp_path_factory):
    return PLATE.write(tmp_path_factory.mktemp("shaded"), masks=True)


def corner_over_middle(cells):
    far = np.hypot(cells["Metadata_X"] - 95.5, cells["Metadata_Y"] - 95.5)
    return cells.filter(far > 100)[MEAN].mean() / cells.filter(far < 50)[MEAN].mean()


def test_a_plate_is_corrected_by_default_in_the_same_units(shaded, tmp_path):
    inputs = Inputs(shaded.images, channels=shaded.channels)
    first = phenolens.run(tmp_path / "a", inputs, BASIC)
    corrected = first.study.cells()
    assert first.overview.facts()["Illumination"] == "corrected from 24 fields of the plate"
    assert "P1, DNA: 0.7" in first.report.read_text("utf-8")
    raw = phenolens.run(tmp_path / "a", settings=Settings(illumination="none")).study.cells()
    assert corner_over_middle(raw) < 0.86
    assert corner_over_middle(corrected) == pytest.approx(1, abs=0.06)
    assert corrected[MEAN].mean() == pytest.approx(raw[MEAN].mean(), rel=0.02)
    assert phenolens.run(tmp_path / "a", settings=Settings(illumination="plate")).computed == 0

    assert "offset 123" in phenolens.run(tmp_path / "a", settings=Settings(dark=123)).report.read_text("utf-8")

    backwards = replace(inputs, paths=sorted(shaded.images.iterdir(), reverse=True))
    assert_frame_equal(
        phenolens.run(tmp_path / "b", backwards, BASIC, runner=Runner(1)).study.cells(), corrected, check_exact=True
    )


def test_plates_that_are_fitted_side_by_side_each_get_their_own_light(shaded, tmp_path):
    even = replace(PLATE, name="P2", wells=24, size=96, shading=0).write(tmp_path / "even")
    inputs = Inputs([shaded.images, even.images], channels=shaded.channels)
    result = phenolens.run(tmp_path / "a", inputs, BASIC, runner=Runner(2))
    hows = {each["plate"]: each["how"] for each in result.study.setting("illumination")}
    assert hows == {
        "P1": "corrected from 24 fields of the plate",
        "P2": "not applied, as the cells show no clear shading",
    }
    assert corner_over_middle(result.study.cells().filter(Metadata_Plate="P1")) == pytest.approx(1, abs=0.06)


def test_whoever_gives_masks_is_told_how_to_get_raw_intensities(shaded, tmp_path):
    inputs = Inputs(shaded.images, channels=shaded.channels, mask=shaded.masks)
    result = phenolens.run(tmp_path, inputs, Settings(features="markers"))
    assert "use --illumination none" in result.facts()["Illumination"]
    cells = phenolens.run(tmp_path, settings=Settings(illumination="none")).study.cells(images=["P1_A01_s1"])
    pixels, labels = PLATE.render("A01")[0], PLATE.masks("A01")[1]
    np.testing.assert_allclose(cells["DNA"], [pixels[labels == label].mean() for label in cells["Metadata_Label"]])


def test_a_small_plate_says_that_it_is_not_corrected(plate, tmp_path):
    result = phenolens.run(tmp_path / "study", Inputs(plate.images, channels=plate.channels), BASIC)
    assert json.loads((tmp_path / "study/summary.json").read_text())["illumination"] == [
        "off, as it takes 16 fields of a plate"
    ]
    assert "off, as it takes" in result.report.read_text("utf-8")


@pytest.mark.parametrize("features", ["markers", "full"])
def test_an_even_flat_changes_no_feature(plate, tmp_path, features):
    tifffile.imwrite(tmp_path / "flat.tif", np.full((160, 160), 900, np.uint16))
    inputs = Inputs(sorted(plate.images.iterdir())[:2], channels=plate.channels)
    raw = phenolens.run(tmp_path / "study", inputs, replace(BASIC, features=features)).study.cells()
    result = phenolens.run(tmp_path / "study", settings=Settings(flat=tmp_path / "flat.tif"))
    assert result.computed == 1
    assert_frame_equal(result.study.cells(), raw, rel_tol=1e-4, abs_tol=1e-5)


def test_references_and_single_images_from_the_command_line(cli, shaded, tmp_path):
    field, study = Box(0, 0, 192, 192), tmp_path / "study"
    light = vignette(field, field, 0.3)
    tifffile.imwrite(tmp_path / "flat.tif", np.stack([9000 * light + 100] * 2), imagej=True)
    (tmp_path / "P1").mkdir()
    for path in sorted(shaded.images.iterdir())[:4]:
        shutil.copy(path, tmp_path / "P1")
    options = "--channels", "DNA,GFP", "--features", "markers", "--mask", shaded.masks
    assert cli("run", study, tmp_path / "P1", *options, "--flat", tmp_path / "flat.tif", "--dark", 100).status == 0
    cells = phenolens.Study(study).cells().filter(pl.col("Metadata_Well") == "A01")
    expected, labels = (PLATE.render("A01")[0] - 100.0) / light * light.mean(), PLATE.masks("A01")[1]
    np.testing.assert_allclose(
        cells["DNA"], [expected[labels == label].mean() for label in cells["Metadata_Label"]], rtol=1e-4
    )
    assert "from each image alone" in cli("run", study, "--illumination", "single").out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"illumination": "magic"}, "Choose from: plate"),
        ({"illumination": "reference"}, "needs --flat"),
        ({"illumination": "none", "flat": "flat.tif"}, "does not use --flat"),
        ({"flat": "absent.tif"}, "does not exist"),
        ({"flat": "small.tif"}, "1 channel of 9 x 8 px"),
        ({"flat": "flat.tif", "dark": 5000}, "not brighter"),
    ],
)
def test_bad_references_are_refused_before_any_work(plate, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("flat.tif", np.full((160, 160), 900, np.uint16))
    tifffile.imwrite("small.tif", np.ones((8, 9), np.uint16))
    with pytest.raises(InputError, match=message):
        phenolens.run("study", Inputs(plate.images, channels=plate.channels), Settings(**settings))
    assert not (tmp_path / "study").exists()
