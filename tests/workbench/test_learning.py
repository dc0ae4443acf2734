import json
import zipfile

import numpy as np
import polars as pl
from playwright.sync_api import expect

import phenolens
from phenolens import Training, Workspace
from phenolens.phenotyping.recipes import Range

CD20 = "CD20_Dy161"


def cell_of(tile):
    _, label, _, image = tile.get_attribute("aria-label").split(" ", 3)
    return image, int(label)


def marked_cell(bench):
    bench.settle()
    return cell_of(bench.page.get_by_role("option", selected=True))


def test_labelling_by_key_teaches_the_image_and_undo_takes_back_the_label(open_bench, spleen, data):
    bench = open_bench(spleen, view={"panels": ["label"], "cells": "fill", "cellOpacity": 1, "channels": []})
    panel, keys = bench.panel("Label"), bench.page.keyboard
    tables = {name: pl.read_csv(data / f"tissue/imc-spleen/{name}_mcquant.csv") for name in ("ROI002", "ROI004")}
    threshold = tables["ROI002"][CD20].median()
    panel.get_by_label("New class").click()
    for name in ("<b>B", "other"):
        keys.type(name)
        keys.press("Enter")
    marked_cell(bench)
    given = {}
    for image, label in map(cell_of, panel.get_by_role("option").all()):
        is_b = tables[image].row(by_predicate=pl.col("CellID") == label, named=True)[CD20] > threshold
        given[image, label] = "<b>B" if is_b else "other"
    keys.type("".join("1" if name == "<b>B" else "2" for name in given.values()))  # A whole page, with no pause.
    expect(panel.get_by_test_id("live-model")).to_have_text(f"Learned from {len(given)} cells")
    assert marked_cell(bench) not in given
    now = bench.workspace.now()
    rows = np.array([now.cells.find(image, [label])[0] for image, label in given])
    assert now.labelling("Labels").names(rows).to_list() == list(given.values())
    assert len(bench.workspace.study.edits.entries()) == len(given)
    assert not (bench.workspace.study.folder / "labellings").exists()

    pixels, labels = bench.pixels(), now.labelling("Labels")
    b, other = (
        (np.abs(pixels - list(bytes.fromhex(labels.colour(name)[1:]))).max(axis=2) < 30).sum()
        for name in ("<b>B", "other")
    )
    areas = tables["ROI002"].select(b=pl.col("Area").filter(pl.col(CD20) > threshold).sum() / pl.col("Area").sum())
    assert abs(b / (b + other) - areas.item()) < 0.15

    keys.press("Control+z")
    expect(panel.get_by_test_id("live-model")).to_have_text(f"Learned from {len(given) - 1} cells")
    shown = int(panel.get_by_test_id("predicted").first.get_attribute("data-cells"))
    panel.get_by_role("button", name="Keep").click()
    bench.page.get_by_role("button", name="Classify all cells").click()
    expect(bench.page.get_by_label("Legend")).to_contain_text("Labels predicted")
    kept = bench.workspace.now().labelling("Labels predicted").names()
    assert (kept.null_count(), (kept == "<b>B").sum()) == (0, shown)


def test_a_table_alone_is_labelled_by_its_brightest_markers(open_bench, exemplar, data):
    bench = open_bench(exemplar, view={"panels": ["label"], "settings": {"label": {"typed": {"Labels": ["a"]}}}})
    table = pl.read_csv(data / "tissue/cycif-exemplar001-table/exemplar-001--unmicst_cell.csv")
    first = marked_cell(bench)
    name, value = bench.page.locator(".label-bar").first.inner_text().split("\n")
    expected = table.row(by_predicate=pl.col("CellID") == first[1], named=True)[name]
    assert abs(float(value.replace(",", "")) / expected - 1) < 0.01
    bench.page.get_by_role("option").first.click()
    for key, count in (("1", "1"), ("ArrowLeft", "1"), ("Delete", "0")):
        bench.page.keyboard.press(key)
        expect(bench.page.get_by_test_id("labelled")).to_have_text(count)
    bench.page.get_by_role("button", name="Cells like the marked one").click()
    assert marked_cell(bench) != first


def test_a_model_is_trained_opened_applied_and_downloaded(open_bench, core, tmp_path):
    view = {"panels": ["model"], "settings": {"training": {"model": "bayes", "features": ["MajorAxisLength"]}}}
    bench = open_bench(core, view=view)
    work, panel = bench.workspace, bench.panel("Model")
    middle = float(np.median(work.now().values("Area")))
    work.label(Range(feature="Area", high=middle), "size", "small")
    work.label(Range(feature="Area", low=middle), "size", "large")
    panel.get_by_role("button", name="Train").click()
    expect(panel.get_by_test_id("accuracy")).to_be_visible()
    settings = Training(labels="size", model="bayes", using="MajorAxisLength", brief=True)
    found = phenolens.train(Workspace(work.study), settings, tmp_path / "same").findings
    expect(panel.get_by_test_id("accuracy")).to_have_text(f"{found.scores['accuracy'].value:.3f}")

    panel.get_by_title("large, small:").click()
    expect(bench.panel("Label").get_by_role("option").first).to_have_text("large")
    assert bench.count("selected") == found.confusion[0][1] > 0
    for tab, shown in {"Classes": "ROC curves", "Features": "Ranked features", "Models": "Kinds of model"}.items():
        panel.get_by_role("tab", name=tab).click()
        expect(panel.get_by_label(shown)).to_be_visible()

    panel.get_by_role("button", name="Apply").click()
    bench.page.get_by_role("button", name="Classify all cells").click()
    expect(bench.page.get_by_label("Legend")).to_contain_text("size predicted")
    with bench.page.expect_download() as download:
        panel.get_by_role("button", name="Download the model").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path / "model")
    assert json.loads((tmp_path / "model/summary.json").read_text())["accuracy"] == found.scores["accuracy"].value
    again = phenolens.classify(work, tmp_path / "model", "again").labelling
    np.testing.assert_array_equal(again.codes, work.now().labelling("size predicted").codes)
