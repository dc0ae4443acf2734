import numpy as np
import polars as pl
from playwright.sync_api import expect

import phenolens
from phenolens.phenotyping.recipes import Region

MARKERS = ["CD3_Er170", "CD20_Dy161"]


def counts(panel):
    return [int(text.replace(",", "")) for text in panel.get_by_test_id("count").all_inner_texts()]


def ask(bench, panel, action, name):
    panel.get_by_role("button", name=action, exact=True).click()
    bench.page.get_by_label("New name").fill(name)
    bench.page.keyboard.press("Enter")
    expect(panel.get_by_role("button", name=name, exact=True)).to_be_visible()
    bench.settle()


def test_cluster_a_region_edit_the_clusters_and_replay_them_elsewhere(open_bench, spleen, tmp_path):
    bench = open_bench(spleen)
    region = bench.workspace.add_node("Region", Region(image="ROI002", points=[(0, 0), (400, 0), (400, 300), (0, 300)]))
    bench.show(node=region.id, panels=["cluster"], cells="fill", settings={"cluster": {"features": MARKERS}})
    other = open_bench(spleen, view={"panels": ["tree"]})
    panel = bench.panel("Cluster")
    panel.get_by_role("button", name="Scan k").click()
    expect(panel.get_by_role("figure")).to_have_count(2)
    panel.get_by_role("figure", name="BIC").get_by_role("button", name="4", exact=True).click()
    panel.get_by_role("button", name="Cluster", exact=True).click()
    expect(panel.get_by_test_id("count")).to_have_count(4)
    using = {"using": MARKERS, "within": region.recipe}
    sizes = list(phenolens.cluster(other.workspace, 4, name="alone", **using).counts().values())
    other.workspace.undo()
    assert counts(panel) == sizes

    colour = bytes.fromhex(bench.workspace.now().labelling("Clusters of Region").colours[2][1:])
    assert (np.abs(bench.pixels() - 0.8 * np.array(list(colour)) - 20).max(axis=2) < 35).sum() > 1000
    panel.get_by_label("1", exact=True).click()
    assert bench.count("selected") == sizes[0]
    panel.get_by_label("2", exact=True).click(modifiers=["Shift"])
    ask(bench, panel, "Merge", "Many")
    assert counts(panel) == [sizes[0] + sizes[1], *sizes[2:]]
    panel.get_by_role("button", name="Split", exact=True).click()
    bench.page.get_by_role("button", name="Split by clustering").click()
    panel.get_by_role("button", name="Many / 2").click()
    ask(bench, panel, "Rename", "Many / Fewer")
    panel.get_by_role("button", name="Make nodes").click()
    expect(bench.panel("Tree").get_by_test_id("node")).to_have_count(7)

    with bench.page.expect_download() as saved:
        bench.page.get_by_role("button", name="Export tree").click()
    saved.value.save_as(tmp_path / "tree.json")
    other.panel("Tree").locator("input[type=file]").set_input_files(tmp_path / "tree.json")
    expect(other.page.get_by_role("dialog")).to_contain_text("“Region”: is a place on another slide")
    expect(other.panel("Tree").get_by_test_id("node")).to_have_count(6)
    here, there = bench.workspace.now(), other.workspace.now()
    assert np.array_equal(here.subset("Fewer"), there.subset("Fewer") & here.subset("Region"))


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
