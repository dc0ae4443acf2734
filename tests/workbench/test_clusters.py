import numpy as np
import polars as pl
from playwright.sync_api import expect
from skimage.measure import points_in_poly

import phenolens
from phenolens import Inputs
from phenolens.learning import train_classifier
from phenolens.learning.clustering import fit_clusters

MARKERS = ["CD20_Dy161", "CD3_Er170"]
CLUSTERS, PREDICTED = "Clusters of Region", "Clusters of Region predicted"


def counts(panel):
    return [int(text.replace(",", "")) for text in panel.get_by_test_id("count").all_inner_texts()]


def ask(bench, panel, action, name):
    panel.get_by_role("button", name=action, exact=True).click()
    bench.page.get_by_label("New name").fill(name)
    bench.page.keyboard.press("Enter")
    expect(panel.get_by_role("button", name=name, exact=True)).to_be_visible()
    bench.settle()


def node(bench, name):
    return bench.panel("Tree").get_by_role("button", name=name, exact=True)


def tally(names):
    return dict(names.drop_nulls().value_counts().iter_rows())


def test_from_a_drawn_region_to_a_classified_slide_and_on_to_another(open_bench, make_study, data, tmp_path):
    """Facetto's second use case."""
    stems = [data / "tissue/imc-spleen" / name for name in ("ROI002", "ROI004")]
    first, second = (
        make_study(stem.name, Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=f"{stem}_mcquant.csv"))
        for stem in stems
    )
    table, unseen = (pl.read_csv(f"{stem}_mcquant.csv") for stem in stems)
    settings = {"cluster": {"features": MARKERS}, "training": {"model": "logistic", "features": MARKERS}}
    bench = open_bench(first, view={"camera": {"x": 200, "y": 150, "zoom": 0}})
    page, viewer = bench.page, bench.panel("Image viewer")

    # A region: 400 by 300 pixels from the image's corner.
    x, y = viewer.bounding_box()["width"] / 2, viewer.bounding_box()["height"] / 2
    page.keyboard.press("r")
    bench.drag(viewer, [(x - 200, y - 150), (x, y), (x + 200, y + 150)])
    page.keyboard.press("n")
    bench.panel("Tree").get_by_role("textbox", name="Name").fill("Region")
    page.keyboard.press("Enter")
    expect(node(bench, "Region")).to_be_visible()
    bench.settle()
    region = bench.workspace.now().tree["Region"]
    inside = points_in_poly(table["X_centroid", "Y_centroid"].to_numpy(), region.recipe.points)

    # Clusters, which are those of the same cells with no study.
    bench.show(node=region.id, panels=["cluster"], cells="fill", settings=settings)
    assert bench.count("subset") == inside.sum() > 500
    panel = bench.panel("Cluster")
    panel.get_by_role("button", name="Scan k").click()
    expect(panel.get_by_role("figure")).to_have_count(2)
    panel.get_by_role("figure", name="BIC").get_by_role("button", name="4", exact=True).click()
    panel.get_by_role("button", name="Cluster", exact=True).click()
    expect(panel.get_by_test_id("count")).to_have_count(4)
    sizes = np.bincount(fit_clusters(table.filter(inside)[MARKERS], 4).clusters).tolist()
    assert counts(panel) == sizes
    colour = bytes.fromhex(bench.workspace.now().labelling(CLUSTERS).colours[2][1:])
    assert (np.abs(bench.pixels() - 0.8 * np.array(list(colour)) - 20).max(axis=2) < 35).sum() > 1000

    # Subclusters.
    panel.get_by_label("1", exact=True).click()
    assert bench.count("selected") == sizes[0]
    panel.get_by_label("2", exact=True).click(modifiers=["Shift"])
    ask(bench, panel, "Merge", "Many")
    assert counts(panel) == [sizes[0] + sizes[1], *sizes[2:]]
    panel.get_by_role("button", name="Split", exact=True).click()
    page.get_by_role("button", name="Split by clustering").click()
    panel.get_by_role("button", name="Many / 2").click()
    ask(bench, panel, "Rename", "Many / Fewer")
    panel.get_by_role("button", name="Make nodes").click()
    expect(bench.panel("Tree").get_by_test_id("node")).to_have_count(7)
    clustered = bench.workspace.now().labelling(CLUSTERS).names()
    assert tally(clustered)["Many / 1"] + tally(clustered)["Many / Fewer"] == sizes[0] + sizes[1]

    # A correction in the table.
    node(bench, "3").click()
    top = bench.open_panel("Table").locator("[aria-rowindex='2']")
    corrected = table["CellID"] == int(top.get_by_test_id("label").inner_text())
    top.locator(f"[data-column='Metadata_{CLUSTERS}']").dblclick()
    page.get_by_role("textbox", name="Class").fill("4")
    page.keyboard.press("Enter")
    for name, size in {"3": sizes[2] - 1, "4": sizes[3] + 1}.items():
        expect(node(bench, name).get_by_test_id("count")).to_have_text(f"{size:,}")

    # A classifier, for the whole slide.
    node(bench, "All cells").click()
    bench.open_panel("Model").get_by_role("button", name="Train").click()
    assert float(bench.panel("Model").get_by_test_id("accuracy").inner_text()) > 0.7
    bench.panel("Model").get_by_role("button", name="Apply").click()
    page.get_by_role("button", name="Classify all cells").click()
    expect(page.get_by_label("Legend")).to_contain_text(PREDICTED)
    bench.settle()
    page.reload()
    expect(page.get_by_label("Legend")).to_contain_text(PREDICTED)

    # The exported cells, against the same kind of model on the files' own numbers.
    exported = pl.read_csv(phenolens.export(bench.workspace.study, "cells", tmp_path / "cells.csv")[0])
    taught = clustered.clone().scatter(corrected.arg_true(), "4")
    assert exported[f"Metadata_{CLUSTERS}"].to_list() == taught.to_list()
    assert exported[f"Metadata_{PREDICTED}_Trained_On"].to_list() == inside.tolist()
    model = train_classifier(table.filter(inside)[MARKERS], taught.drop_nulls().to_list(), kind="logistic")
    assert exported[f"Metadata_{PREDICTED}"].to_list() == model.predict(table).tolist()

    # The other slide.
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export tree").click()
    saved.value.save_as(tmp_path / "tree.json")
    other = open_bench(second, view={"panels": ["tree"]})
    other.panel("Tree").locator("input[type=file]").set_input_files(tmp_path / "tree.json")
    expect(other.page.get_by_role("dialog")).to_contain_text("“Region”: is a place on another slide")
    expect(other.page.get_by_role("dialog")).to_contain_text("people's labels of 1 of the first study's cells stay")
    there = other.workspace.now()
    assert there.labelling(PREDICTED).names().to_list() == model.predict(unseen).tolist()
    assert not there.labelling(PREDICTED).trained_on.any()
    placed = fit_clusters(table.filter(inside)[MARKERS], 4).model.place(unseen).clusters
    shown = other.panel("Tree").get_by_test_id("node").get_by_test_id("count")
    expect(shown).to_have_count(6)
    replayed = tally(there.labelling(CLUSTERS).names())
    expected = [
        len(unseen),
        (placed < 2).sum(),
        replayed["Many / 1"],
        replayed["Many / Fewer"],
        *np.bincount(placed)[2:],
    ]
    assert sorted(counts(other.panel("Tree"))) == sorted(expected)


def test_gate_by_rules_see_why_correct_and_delete(open_bench, exemplar, data):
    folder = data / "tissue/cycif-exemplar001-table"
    bench = open_bench(exemplar, view={"panels": ["labellings"]})
    page, panel = bench.page, bench.panel("Labellings")
    panel.get_by_role("button", name="New labelling").click()
    page.get_by_role("menuitem", name="From gates and rules").click()
    for place, name in enumerate(["phenotype_workflow.csv", "manual_gates.csv"]):
        page.locator("input[type=file]").nth(place).set_input_files(folder / name)
    page.get_by_role("button", name="Make the labelling").click()
    panel.get_by_role("button", name="ECAD+").click()
    theirs = pl.read_csv(folder / "scimap_phenotypes.csv").filter(phenotype="ECAD+")
    assert bench.count("selected") == counts(panel)[0] == len(theirs)

    cell = {"image": next(iter(bench.workspace.now().cells.images)), "labels": [theirs["CellID"][0]]}
    bench.show(panels=["labellings", "profile"], selection={"kind": "picked", "cells": [cell]})
    why = bench.panel("Profile").get_by_test_id("why").first
    expect(why).to_contain_text(f"gate {np.expm1(7.35):,.0f}")
    panel.get_by_placeholder("A class, old or new").fill("Odd")
    page.keyboard.press("Enter")
    expect(why).to_contain_text("A person gave it this class, in place of ECAD+")
    bench.settle()
    assert (counts(panel)[0], counts(panel)[-1]) == (len(theirs) - 1, 1)
    panel.get_by_role("button", name="Delete the labelling").click()
    expect(panel.get_by_role("button", name="ECAD+")).to_have_count(0)
