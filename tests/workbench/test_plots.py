"""Ridges, gating, scatter plots and the projection. Counts are checked against mcquant's own tables."""

import json
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
import tifffile
from matplotlib.path import Path
from playwright.sync_api import expect
from sklearn.decomposition import PCA

import phenolens
from phenolens import Inputs
from phenolens.phenotyping.recipes import Range

CD3, CD20 = "CD3_Er170", "CD20_Dy161"
PAD = 5


@pytest.fixture(scope="module")
def table(data):
    folder = data / "tissue/imc-spleen"
    names = "ROI002", "ROI004"
    return pl.concat(pl.read_csv(folder / f"{name}_mcquant.csv").with_columns(image=pl.lit(name)) for name in names)


def view_of(bench):
    bench.settle()
    return json.loads(unquote(bench.page.url.partition("#")[2]))


def orange(pixels):
    red, green, blue = np.moveaxis(pixels, 2, 0)
    return (red > 110) & (green > 0.55 * red) & (green < 0.9 * red) & (blue < 0.35 * red)


def at(locator, *fractions):
    box = locator.bounding_box()
    return [(round(x * box["width"]), round(y * box["height"])) for x, y in fractions]


def on_screen(plot, shape, x, y):
    """Where a plot should draw values that are on its scales, given the limits that its shapes carry."""
    box = plot.bounding_box()
    across = np.interp(x, shape["x_limits"], [PAD, box["width"] - PAD])
    return np.c_[across, np.interp(y, shape["y_limits"], [box["height"] - PAD, PAD])]


def test_sliders_filter_together_and_come_back(open_bench, spleen, table):
    bench = open_bench(spleen, view={"panels": ["ridges"]})
    tracks = {name: bench.page.get_by_test_id(f"ridge {name}").locator(".ridge-track") for name in (CD3, CD20)}
    assert not orange(bench.pixels(tracks[CD3])).any()

    def limit(name):
        return float(bench.page.get_by_role("slider", name=name).get_attribute("aria-valuenow"))

    bench.drag(tracks[CD3], at(tracks[CD3], (0.3, 0.4), (0.5, 0.4), (0.7, 0.4)))
    first = table[CD3].is_between(limit(f"Least {CD3}"), limit(f"Most {CD3}"))
    assert bench.count("selected") == first.sum() > 500
    columns = np.flatnonzero(orange(bench.pixels(tracks[CD3])).any(axis=0)) / tracks[CD3].bounding_box()["width"]
    assert (columns.min(), columns.max()) == pytest.approx((0.3, 0.7), abs=0.04)

    # The count follows the handle before it is let go, and the other end stays open.
    bench.page.get_by_role("slider", name=f"Least {CD20}").hover()
    bench.page.mouse.down()
    box = tracks[CD20].bounding_box()
    bench.page.mouse.move(box["x"] + box["width"] / 2, box["y"])
    expect(bench.page.get_by_role("button", name=f"Clear the range of {CD20}")).to_be_visible()
    both = first & (table[CD20] >= limit(f"Least {CD20}"))
    assert bench.count("selected") == both.sum() > 0
    bench.page.mouse.up()

    bench.settle()
    bench.page.reload()
    assert bench.count("selected") == both.sum()
    bench.page.get_by_role("button", name=f"Clear the range of {CD3}").click()
    assert bench.count("selected") == (table[CD20] >= limit(f"Least {CD20}")).sum()


def test_a_ridge_sets_the_display_range_in_pixel_values(open_bench, data, tmp_path):
    stem = data / "tissue/mif-13plex-core/core"
    inputs = Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif")
    phenolens.run(tmp_path / "basic", inputs, settings=phenolens.Settings(features="basic"))
    selection = {"kind": "range", "feature": "Cells_Intensity_MeanIntensity_CD45", "low": 0.002, "high": 0.02}
    bench = open_bench(tmp_path / "basic", view={"panels": ["ridges"], "selection": selection, "channels": []})
    bench.page.get_by_role("button", name="Display CD45 over this range").click()
    switch = bench.panel("Ridges").get_by_role("button", name="CD45", exact=True)
    expect(switch).to_have_attribute("aria-pressed", "true")
    assert view_of(bench)["channels"][0]["range"] == pytest.approx([131.07, 1310.7])
    switch.click()
    assert not view_of(bench)["channels"][0]["visible"]


def test_shapes_on_a_scatter_plot_select_add_and_subtract(open_bench, spleen, table):
    settings = {"scatter": {"features": [CD3, CD20, "Area"], "scale": "sqrt"}}
    bench = open_bench(spleen, view={"panels": ["ridges", "scatter"], "settings": settings}, size=(1920, 1080))
    assert bench.panel("Scatter").get_by_role("img", name="against").count() == 3
    bench.page.get_by_role("button", name=f"Enlarge {CD20} against {CD3}").click()
    expect(bench.panel("Scatter").get_by_role("img", name="against")).to_have_count(1)
    plot = bench.panel("Scatter").get_by_role("img", name="against")

    lasso = at(plot, (0.1, 0.6), (0.3, 0.1), (0.6, 0.3), (0.35, 0.5), (0.4, 0.8))
    bench.drag(plot, lasso)
    points = on_screen(plot, view_of(bench)["selection"], table[CD3].sqrt(), table[CD20].sqrt())
    chosen = Path(lasso).contains_points(points)
    assert bench.count("selected") == pytest.approx(chosen.sum(), abs=1)
    lit = np.argwhere(orange(bench.pixels(plot)))[:, ::-1]
    assert len(lit) > 1000
    assert Path(lasso).contains_points(lit).mean() > 0.95
    expect(bench.panel("Ridges")).to_contain_text(f"{bench.count('selected'):,} selected cells")

    bench.page.keyboard.press("R")
    (left, top), _, (right, bottom) = corners = at(plot, (0.5, 0.6), (0.8, 0.8), (1.02, 1.02))
    bench.drag(plot, corners, holding="Shift")
    chosen |= ((points > (left, top)) & (points < (right, bottom))).all(axis=1)
    assert bench.count("selected") == pytest.approx(chosen.sum(), abs=1)

    bench.page.keyboard.press("P")
    polygon = at(plot, (0.05, 0.3), (0.9, 0.5), (0.3, 0.9))
    for x, y in polygon:
        bench.drag(plot, [(x, y)], holding="Alt")
    bench.page.keyboard.press("Enter")
    assert bench.count("selected") == pytest.approx((chosen & ~Path(polygon).contains_points(points)).sum(), abs=1)

    bench.page.keyboard.press("V")
    loneliest = np.argmax(points[:, 0] - points[:, 1])
    bench.drag(plot, [points[loneliest]])
    assert view_of(bench)["focus"] == {
        "image": table["image"][int(loneliest)],
        "label": table["CellID"][int(loneliest)],
    }


def test_a_lasso_on_the_pca_of_a_subset(open_bench, spleen, table):
    bench = open_bench(spleen, view={"panels": ["projection"]})
    node = bench.workspace.add_node("Large", Range(feature="Area", low=60))
    bench.show(panels=["projection"], node=node.id)
    markers = table.filter(pl.col("Area") >= 60)[:, 1:14].to_numpy()
    scaled = np.arcsinh(markers / np.nanmedian(np.where(markers > 0, markers, np.nan), axis=0))
    model = PCA(2)
    components = model.fit_transform(((scaled - scaled.mean(0)) / scaled.std(0)).clip(-6, 6))
    plot = bench.panel("Projection").get_by_role("img", name=f"PCA 1 ({model.explained_variance_ratio_[0]:.0%} of")

    lasso = at(plot, (0.2, 0.2), (0.7, 0.3), (0.5, 0.5), (0.4, 0.9))
    bench.drag(plot, lasso)
    points = on_screen(plot, view_of(bench)["selection"]["parts"][1], *components.T)
    expected = pytest.approx(Path(lasso).contains_points(points).sum(), abs=1)
    assert bench.count("selected") == expected != 0
    bench.page.reload()
    assert bench.count("selected") == expected


def test_the_pca_stands_in_for_a_umap_that_can_be_cancelled(open_bench, exemplar):
    bench = open_bench(exemplar, view={"panels": ["projection"]})
    panel = bench.panel("Projection")
    panel.get_by_text("UMAP", exact=True).click()
    panel.get_by_role("button", name="Cancel").click()
    expect(panel.get_by_role("status")).to_contain_text("UMAP was cancelled")
    assert (bench.pixels(panel.get_by_role("img", name="PCA 2")).max(axis=2) > 60).sum() > 5000


def test_gating_marker_after_marker(open_bench, spleen, table):
    bench = open_bench(spleen, view={"panels": ["gating"], "settings": {"gating": {"feature": CD20}}})
    panel, own, keys = bench.panel("Gating"), table.filter(image="ROI002"), bench.page.keyboard
    slider = panel.get_by_role("slider")

    def saved(feature, image="ROI002"):
        bench.settle()
        return bench.workspace.now().gate(feature, image)

    assert saved(CD20) is None
    assert bench.count("selected") == (own[CD20] > float(slider.get_attribute("aria-valuenow"))).sum()
    bench.drag(slider, at(slider, (0.3, 0.5), (0.5, 0.5), (0.7, 0.5)))
    gate = saved(CD20)
    assert (gate.scale, saved(CD20, "ROI004")) == ("log", None)
    assert bench.count("selected") == (own[CD20] > gate.threshold).sum()
    above = own.filter(pl.col(CD20) > gate.threshold).sort(CD20)["CellID"][0]
    crop = panel.get_by_role("figure", name="Just above").get_by_role("img").first
    expect(crop).to_have_attribute("alt", f"Cell {above} of ROI002")
    assert bench.pixels(crop).std() > 20

    for key in "..,.":
        keys.press(key)
    assert saved(CD20).threshold > gate.threshold
    keys.press("Control+z")
    assert saved(CD20) == gate

    keys.press("J")
    panel.get_by_text("All images").click()
    bench.settle()
    panel.get_by_role("button", name="Add nodes").click()
    threshold, now = saved(CD3, "ROI004").threshold, bench.workspace.now()
    positive = (table[CD3] > threshold).sum()
    assert (now.subset(f"{CD3}+").sum(), now.subset(f"{CD3}\N{MINUS SIGN}").sum()) == (positive, len(table) - positive)
    expect(panel.get_by_role("button", name=f"gated {CD3}")).to_contain_text(
        f"{positive / len(table):.1%}".replace(".0", "")
    )

    keys.press("J")
    bench.settle()
    keys.press("G")
    assert saved("CD45_Sm152")
    assert view_of(bench)["settings"]["gating"]["feature"] == "CD4_Gd156"

    bench.show(panels=["channels"])  # Another address ends the gating, and has the default channels.
    expect(bench.panel("Channels").get_by_role("listitem", name="DNA1_Ir191")).to_be_visible()


def test_the_image_shows_the_cells_above_the_gate(open_bench, core, data):
    stem = data / "tissue/mif-13plex-core/core"
    cells, mask = pl.read_csv(f"{stem}_mcquant.csv"), tifffile.imread(f"{stem}_mask.tif")
    camera = {"x": 320, "y": 288, "zoom": 0}
    view = {"panels": ["gating"], "settings": {"gating": {"feature": "CK14"}}, "camera": camera, "cells": "fill"}
    bench = open_bench(core, view=view | {"cellOpacity": 1}, size=(1280, 1080))
    for threshold in cells["CK14"].quantile([0.4, 0.8], "midpoint"):
        bench.panel("Gating").get_by_label("Positive above").fill(str(threshold))
        bench.page.keyboard.press("Enter")
        lit = orange(bench.pixels())
        x, y = (cells.select("X_centroid", "Y_centroid").to_numpy().round().astype(int)).T
        left, top = x - 320 + lit.shape[1] // 2, y - 288 + lit.shape[0] // 2
        clear = (mask[y, x] == cells["CellID"].to_numpy()) & (cells["Area"].to_numpy() > 100)
        clear &= (top > 60) & (top < lit.shape[0] - 60)
        assert clear.sum() > 200
        assert (lit[top[clear], left[clear]] == (cells["CK14"].to_numpy() > threshold)[clear]).mean() > 0.99
