import json
import shutil

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

import phenolens
from phenolens import Inputs, Settings, Study
from phenolens.pipeline import scheduling
from phenolens.simulate import Plate, Tissue

BLURRED, SATURATED = ["A02", "B03", "C04", "D05"], "B01"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    files = Plate("P1", wells=24, size=160, channels=("DNA", "GFP"), nucleus_diameter=12).write(folder)
    for place in ("r01c02", "r02c03", "r03c04", "r04c05"):
        for path in files.images.glob(f"{place}*"):
            tifffile.imwrite(path, cv2.GaussianBlur(tifffile.imread(path), (0, 0), 3))
    for path in files.images.glob("r02c01*ch2*"):
        tifffile.imwrite(path, cv2.multiply(tifffile.imread(path), 25))
    inputs = Inputs(files.images, channels=files.channels, pixel_size=0.65)
    return phenolens.run(folder / "study", inputs, Settings(features="markers", segmenter="watershed")).study


@pytest.fixture
def study(measured, tmp_path):
    return Study(shutil.copytree(measured, tmp_path / "study"))


def wells(table, column):
    return sorted(set(table.filter(column)["Metadata_Well"]))


def test_flagged_fields_stay_until_the_flags_are_accepted(cli, study, tmp_path):
    bad, everything, table = sorted([*BLURRED, SATURATED]), study.cells(), tmp_path / "table.parquet"
    assert wells(everything, "Metadata_QC_FlaggedField") == bad
    assert "GFP is saturated" in (study.folder / "report.html").read_text("utf-8")
    assert study.cells(cleaned=True).equals(everything)

    assert cli("exclude-fields", study.folder, "--flagged").status == 0
    lost = everything["Metadata_QC_FlaggedField"].sum()
    assert f"Left out {lost} excluded cells" in cli("export", study.folder, "cells", "-o", table).err
    assert len(pl.read_parquet(table)) == len(everything) - lost
    cli("export", study.folder, "cells", "-o", table, "--all")
    assert pl.read_parquet(table).drop("Metadata_QC_Excluded").equals(everything)

    cli("export", study.folder, "samples", "-o", table)
    samples = pl.read_parquet(table)
    assert wells(samples, "Metadata_QC_Excluded") == bad
    assert samples["Count_Excluded"].sum() == lost
    assert samples["ImageQuality_LocalFocusScore_GFP_20"].count() == 24
    reasons = dict(samples["Metadata_Image", "Metadata_QC_Reason"].drop_nulls().rows())
    assert json.loads(cli("info", study.folder, "--json").out)["excluded_fields"] == reasons
    assert json.loads((study.folder / "summary.json").read_text())["excluded_cells"] == lost

    assert cli("restore", study.folder).status == 0
    assert study.cells(cleaned=True).equals(everything)


def test_thresholds_outlast_a_new_run(study):
    phenolens.exclude_fields(study, where=["percentmaximal > 1%", "ImageQuality_Sharpness_DNA<-3"])
    assert wells(study.fields(), "Metadata_QC_BeyondThreshold") == sorted([*BLURRED, SATURATED])
    phenolens.exclude_fields(study, where="PercentMaximal_GFP > 1")
    phenolens.run(study, settings=Settings(features="basic"))
    assert wells(study.cells(), "Metadata_QC_Excluded") == [SATURATED]


def test_a_classifier_finds_the_other_blurred_fields(study, tmp_path):
    rows = [
        "well;Quality",
        "A2;Bad",
        "B3;bad ",
        "C4;bad",
        "D1;",
        *(f"{well};good" for well in ("A1", "A3", "B1", "B2", "C1", "D6")),
    ]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    overview = phenolens.exclude_fields(study, examples=tmp_path / "labels.csv", model="logistic")
    assert wells(study.fields(), "Metadata_QC_BadField") == BLURRED
    assert overview.summary()["rules"]["BadField"]["validation"]["held_out"] == "groups"


def test_slides_are_compared_too_and_a_channel_that_is_always_saturated_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "FIELD_PIXELS", 0)
    for seed in range(8):
        dna, marker = Tissue(160 + seed, 160, markers=2, seed=seed).render()
        marker = np.minimum(marker, int(np.quantile(marker, 0.9)))
        pixels = np.stack([cv2.GaussianBlur(dna, (0, 0), 3) if seed == 5 else dna, marker])
        tifffile.imwrite(tmp_path / f"slide{seed}.tif", pixels)
    result = phenolens.run(tmp_path / "study", Inputs(tmp_path, channels="DNA,panCK"), Settings(segmenter="watershed"))
    slides = result.study.fields()
    assert slides.filter("Metadata_QC_FlaggedField")["Metadata_Image"].to_list() == ["slide5"]
    assert slides["ImageQuality_PatchPercentMaximal_panCK"].to_numpy() == pytest.approx(10, abs=0.2)
    assert "ImageQuality_FocusScore_DNA" not in slides.columns
    assert "1 flagged field and 1 saturated channel" in result.report.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Say which fields"),
        (("--where", "blurry"), "not a threshold"),
        (("--where", "Focus_DNA < 1"), "FocusScore_DNA"),
        (("--examples", "well,quality\nA01,good\nA02,meh"), "as meh"),
        (("--examples", "well,quality\nA01,good\nA02,good"), "calls nothing bad"),
        (("--examples", "well,quality\nA01,good\nA02,bad\nH12,bad"), "H12"),
    ],
)
def test_bad_requests_change_nothing(cli, study, tmp_path, options, message):
    if "--examples" in options:
        (tmp_path / "labels.csv").write_text(options[1])
        options = "--examples", tmp_path / "labels.csv"
    before = study.revision()
    called = cli("exclude-fields", study.folder, *options)
    assert (called.status, study.revision()) == (2, before)
    assert message in called.err
