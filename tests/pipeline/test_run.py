import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
import tifffile
from scipy import ndimage

from phenolens import Inputs, Runner, Settings, Study, export, run
from phenolens.imaging.segmentation import matching_score
from phenolens.pipeline import scheduling, segmenting
from phenolens.tasks.progress import Progress


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def inputs(plate):
    return Inputs(plate.images, channels=plate.channels, samples=plate.plate_map)


def test_bbbc013_shows_its_translocation(data, study):
    folder = data / "screens" / "bbbc013-translocation"
    inputs = Inputs(folder / "images", channels="GFP,DNA", samples=folder / "BBBC013_platemap.csv")
    result = run(study, inputs, Settings(segmenter="watershed", features="basic"))
    assert (result.overview.contents.wells, result.overview.problems) == (96, [])
    assert 17_000 <= result.overview.cells <= 22_000
    ratio = pl.col("Nuclei_Intensity_MeanIntensity_GFP") / pl.col("Cytoplasm_Intensity_MeanIntensity_GFP")
    wells = result.study.cells().group_by("Metadata_Well", "Metadata_control_type").agg(ratio=ratio.median())
    negative, positive = (wells.filter(Metadata_control_type=kind)["ratio"] for kind in ("negative", "positive"))
    assert negative.max() < 1.2 < 2 < positive.min()


def test_a_folder_of_41_channels_is_segmented_and_measured(data, study):
    folder = data / "tissue" / "format-zoo" / "per-channel-folder" / "Point2203"
    result = run(study, folder)
    assert set(result.overview.contents.channels) == {path.stem for path in folder.iterdir()}
    _, mask = map(tifffile.imread, export(study, "masks", study.parent / "masks"))
    cells = result.study.cells()
    assert cells.height == mask.max() > 500
    assert np.allclose(cells["CD45"], ndimage.mean(tifffile.imread(folder / "CD45.tif"), mask, cells["Metadata_Label"]))


def test_the_planted_nuclei_of_a_slide_are_found(slide, study):
    run(study, slide.image)
    nuclei, _ = map(tifffile.imread, export(study, "masks", study.parent / "masks"))
    found, false, missed = matching_score(tifffile.imread(slide.nuclei_mask), nuclei)
    assert found / (found + false + missed) > 0.7


def test_a_slide_in_tiles_equals_the_slide_whole(slide, study, tmp_path, monkeypatch):
    settings = Settings(features="basic", cell_channel="panCK")
    whole = run(tmp_path / "whole", slide.image, settings).study.cells()
    for module in (scheduling, segmenting):
        monkeypatch.setattr(module, "FIELD_PIXELS", 0)
    monkeypatch.setattr(segmenting, "TILE_SIZE", 150)
    assert run(study, slide.image, settings).study.cells().equals(whole)


def test_the_table_is_the_same_on_one_thread_and_in_other_processes(inputs, study, tmp_path):
    alone = run(tmp_path / "alone", inputs, runner=Runner(1)).study.cells()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert run(study, inputs, runner=Runner(2, executor=pool)).study.cells().equals(alone)


def test_new_features_reuse_the_masks_and_earlier_settings_hold(inputs, study):
    run(study, inputs, Settings(cell_radius="2px"))
    masks = {path: path.stat().st_mtime_ns for path in study.glob("masks/*/*")}
    assert "Solidity" in run(study, settings=Settings(features="markers")).study.columns()
    assert {path: path.stat().st_mtime_ns for path in study.glob("masks/*/*")} == masks
    assert run(study, settings=Settings(features="full")).computed == 0
    assert run(study, defaults=True).computed == 6


def test_plates_get_the_full_features_and_costes_on_request(inputs, study):
    columns = set(run(study, inputs).study.columns())
    assert {"Cytoplasm_Granularity_1_GFP", "Nuclei_Correlation_RWC_DNA_GFP", "Cells_Context_LocalDensity"} <= columns
    more = set(run(study, settings=Settings(costes=True)).study.columns()) - columns
    assert len(more) == 6
    assert all("_Correlation_Costes_" in name for name in more)


def test_an_image_that_was_written_to_is_measured_again(slide, study, tmp_path):
    pixels, path = tifffile.imread(slide.image, key=0), tmp_path / "one.tif"
    tifffile.imwrite(path, pixels)
    before = run(study, Inputs(path, mask=slide.cell_mask, channels="DNA")).study.cells()
    tifffile.imwrite(path, pixels + 1)
    os.utime(path, ns=(1, 1))
    assert np.allclose(run(study).study.cells()["DNA"], before["DNA"] + 1)


def test_an_interrupted_run_leaves_the_earlier_table_whole(inputs, study):
    class Interrupt(Progress):
        def update(self, title, done, total):
            if title == "Segmenting and measuring" and done == 3:
                raise KeyboardInterrupt

    before = run(study, inputs).study.cells()
    with pytest.raises(KeyboardInterrupt):
        run(study, settings=Settings(cell_radius="1px"), runner=Runner(1, Interrupt()))
    assert Study(study).cells().equals(before)
    resumed = run(study)
    assert (resumed.computed, resumed.reused) == (3, 3)
    assert resumed.study.cells()["Cells_AreaShape_Area"].sum() < before["Cells_AreaShape_Area"].sum()


def test_time_points_stay_apart(plate, study):
    for path in list(plate.images.iterdir()):
        shutil.copy(path, path.with_name(path.name.replace("sk1", "sk2")))
    result = run(study, Inputs(plate.images, channels=plate.channels))
    first, second = result.study.cells().partition_by("Metadata_Time")
    assert (first.height, result.facts()["Time points"]) == (
        second.height,
        "2, kept apart as separate images",
    )


def test_the_report_stands_alone_and_keeps_text_as_text(plate, study):
    result = run(study, Inputs(plate.images, channels=["DNA", "<b>$GFP_$"]))
    page = result.report.read_text()
    assert "<b>$GFP" not in page
    assert "&lt;b&gt;$GFP" in page
    assert page.count('src="data:image/png') == page.count("src=") >= 7
    summary = json.loads((study / "summary.json").read_text())
    assert (summary["cells"], summary["simulated"]) == (result.study.cells().height, True)


def test_the_figures_hold_the_counts_and_the_page_follows_the_study(inputs, study):
    result = run(study, inputs, Settings(segmenter="watershed", features="markers"))
    whole = (
        result.study.cells().filter(~pl.col("Metadata_Border")).group_by("Metadata_Well").len().sort("Metadata_Well")
    )
    assert result.figures()["Cells in P1"].axes[0].collections[0].get_array().ravel().tolist() == whole["len"].to_list()
    drawn = result.report.stat().st_mtime_ns
    assert run(study).report.stat().st_mtime_ns == drawn
    assert json.loads((study / "summary.json").read_text())["work"] == {"computed": 0, "reused": 6}
    assert "0.123 µm" in run(study, Inputs(pixel_size=0.123)).report.read_text("utf-8")
