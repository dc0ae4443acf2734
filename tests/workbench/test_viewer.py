"""What is on screen, against the files' own pixels."""

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect
from skimage.measure import points_in_poly

from phenolens import Inputs
from phenolens.phenotyping.recipes import Range, Region

SIZE = (900, 560)
BARE = {"panels": [], "cellsShown": False}
ORANGE, GREY_BACKGROUND = [255, 176, 0], [10, 12, 16]
COLOURS = ["#3d6bff", "#00e070", "#ff33cc", "#ffd000", "#00e5ff", "#ff7a1a", "#ffffff", "#a070ff", "#ff0000"]


def style(name, colour, limits=None, opacity=1, visible=True):
    return {"name": name, "colour": colour, "range": limits, "opacity": opacity, "visible": visible}


def rgb(colour):
    return np.array(list(bytes.fromhex(colour[1:])))


class Window:
    """The viewer, showing the image from pixel (left, top) on, each pixel `factor` screen pixels wide."""

    def __init__(self, bench, left, top, factor):
        self.bench, self.left, self.top, self.factor = bench, left, top, factor
        self.area = bench.panel("Image viewer")
        self.box = self.area.bounding_box()

    def show(self, **view):
        x, y = self.left + self.box["width"] / 2 / self.factor, self.top + self.box["height"] / 2 / self.factor
        self.bench.show(**{"panels": [], **view}, camera={"x": x - 0.5, "y": y - 0.5, "zoom": np.log2(self.factor)})

    def cut(self, plane):
        """The part that neither the legend, the scale bar nor the overview covers."""
        return plane[..., self.top : self.top + 300 // self.factor, self.left : self.left + 600 // self.factor]

    def shown(self):
        return self.bench.pixels()[self.factor // 2 : 300 : self.factor, self.factor // 2 : 600 : self.factor]

    def on_screen(self, x, y):
        return (x + 0.5 - self.left) * self.factor, (y + 0.5 - self.top) * self.factor

    def point_at(self, x, y):
        right, down = self.on_screen(x, y)
        return self.box["x"] + right, self.box["y"] + down


@pytest.fixture(scope="module")
def files(data):
    stem = data / "tissue/mif-13plex-core/core"
    return tifffile.imread(f"{stem}.ome.tif"), tifffile.imread(f"{stem}_mask.tif"), pl.read_csv(f"{stem}_mcquant.csv")


def test_nine_channels_in_each_blending_mode_across_tiles(open_bench, core, files):
    pixels, _, table = files
    window = Window(open_bench(core, view=BARE, size=SIZE), 400, 450, 3)
    names, highs = table.columns[1:10], np.quantile(pixels, 0.999, axis=(1, 2))
    channels = [style(*each, [50, high], 0.5) for *each, high in zip(names, COLOURS, highs, strict=False)]
    strengths = 0.5 * np.clip((window.cut(pixels) - 50.0) / (highs[:, None, None] - 50), 0, 1)[..., None]
    added, painted, stained = 0, 0, 255
    for strength, colour in zip(strengths, map(rgb, COLOURS), strict=False):
        added = np.minimum(added + strength * colour, 255)
        painted = painted * (1 - strength) + strength * colour
        stained = stained * (1 - strength + strength * colour / 255)
    for blending, expected in {"additive": added, "alpha": painted, "multiply": stained}.items():
        window.show(**BARE, channels=[*channels, style(table.columns[10], "#ffffff", visible=False)], blending=blending)
        assert expected.std() > 20
        assert np.abs(window.shown() - expected).max() <= 4.5, blending  # Each channel rounds to 8 bits.


def test_float_8_bit_and_rgb_images(open_bench, make_study, data, tmp_path):
    floats, bytes_ = data / "tissue/imc-pancreas/E34_imc.tiff", data / "tissue/format-zoo/qptiff/small_vectra.qptiff"
    photograph = tifffile.imread(bytes_)[:, :300, :400].transpose(1, 2, 0)
    tifffile.imwrite(tmp_path / "colour.tif", photograph, photometric="rgb")
    studies = [make_study("kinds", Inputs(path)) for path in (floats, bytes_, tmp_path / "colour.tif")]
    for study, path, factor, high in ((studies[0], floats, 6, 12.5), (studies[1], bytes_, 3, 15)):
        window = Window(open_bench(study, view=BARE, size=SIZE), 0, 0, factor)
        window.show(channels=[style(window.bench.workspace.study.images()[0].channels[0], "#ffffff", [0, high])])
        expected = np.clip(window.cut(tifffile.imread(path)[0]) / high, 0, 1) * 255
        assert expected.std() > 5
        assert np.abs(window.shown()[..., 0] - expected).max() <= 1
    window = Window(open_bench(studies[2], view=BARE, size=SIZE), 0, 0, 3)
    window.show()
    assert np.array_equal(window.shown(), photograph[:100, :200])


def test_labels_above_2_to_the_24_are_exact_and_outlines_have_no_seams(open_bench, make_study, data, files, tmp_path):
    _, mask, table = files
    mask = np.where(mask, mask + np.uint32(2**32 - 1000), 0).astype(np.uint32)  # As floats, neighbours would be equal.
    table = table.with_columns(pl.col("CellID") + 2**32 - 1000, Odd=pl.col("CellID") % 2)
    tifffile.imwrite(tmp_path / "mask.tif", mask)
    inputs = Inputs(data / "tissue/mif-13plex-core/core.ome.tif", mask=tmp_path / "mask.tif", cells=table)
    bench = open_bench(make_study("large", inputs), view=BARE, size=SIZE)
    window, odd = Window(bench, 440, 330, 3), {"kind": "range", "feature": "Odd", "low": 1}
    view = {"channels": [], "selection": odd, "rest": "hidden", "cellOpacity": 1}
    large = mask.repeat(3, axis=0).repeat(3, axis=1)
    padded = np.pad(large, 2)
    edges = np.any(
        [padded[y : y + len(large), x : x + large.shape[1]] != large for y, x in ((0, 2), (4, 2), (2, 0), (2, 4))],
        axis=0,
    )
    part = np.s_[3 * 330 : 3 * 330 + 300, 3 * 440 : 3 * 440 + 600]
    assert (mask[330:430, 511] % 2 * (mask[330:430, 511] == mask[330:430, 512])).any(), "a cell straddles two tiles"

    window.show(**view, cells="fill")
    assert np.array_equal(window.shown()[..., 0] > 100, window.cut(mask) % 2 == 1)
    window.show(**view)
    assert np.array_equal((bench.pixels()[:300, :600] == ORANGE).all(axis=2), (edges & (large % 2 == 1))[part])

    cell = table.filter(pl.col("X_centroid") > 500, pl.col("Y_centroid").is_between(340, 420)).row(0, named=True)
    bench.page.mouse.click(*window.point_at(cell["X_centroid"], cell["Y_centroid"]))
    assert bench.count("selected") == 1
    assert str(cell["CellID"]) in bench.page.url


def test_selecting_in_the_image_hover_and_the_url(open_bench, core, files):
    table = files[2]
    bench = open_bench(core, view=BARE, size=SIZE)
    window, page = Window(bench, 0, 50, 1), bench.page
    window.show()

    def inside(*corners):
        return points_in_poly(table["X_centroid", "Y_centroid"].to_numpy(), np.add(corners, (-0.5, 49.5)))

    page.keyboard.press("r")
    bench.drag(window.area, [(50, 40), (120, 100), (300, 250)])
    chosen = inside((50, 40), (300, 40), (300, 250), (50, 250))
    assert bench.count("selected") == chosen.sum() > 50

    page.keyboard.press("l")
    lasso = [(280, 60), (500, 90), (450, 330), (330, 200)]
    bench.drag(window.area, lasso, holding="Shift")
    assert bench.count("selected") == (chosen | inside(*lasso)).sum() > chosen.sum()

    page.keyboard.press("p")
    polygon = [(100, 100), (400, 120), (200, 220)]
    for x, y in [*polygon, polygon[0]]:
        window.area.click(position={"x": x, "y": y}, modifiers=["Alt"])
    chosen = (chosen | inside(*lasso)) & ~inside(*polygon)
    assert bench.count("selected") == chosen.sum()

    page.keyboard.press("v")
    cell = table.filter(pl.col("Y_centroid").is_between(150, 250)).sort("Area").row(-1, named=True)
    page.mouse.move(*window.point_at(cell["X_centroid"], cell["Y_centroid"]))
    expect(window.area.get_by_role("tooltip")).to_contain_text(f"Cell {cell['CellID']}DAPI{cell['DAPI']:,.0f}")

    page.keyboard.press("f")
    page.mouse.wheel(0, -200)
    bench.drag(window.area, [(400, 200), (380, 190), (360, 180), (340, 170)])
    page.mouse.move(0, 0)
    before = bench.pixels()
    assert "%22zoom%22%3A0%7D" not in page.url
    page.reload()
    assert bench.count("selected") == chosen.sum()
    assert np.abs(bench.pixels() - before).max() <= 1


def test_classes_features_regions_and_the_exported_picture(open_bench, core, files):
    _, mask, table = files
    bench = open_bench(core, view=BARE, size=SIZE)
    window, view = Window(bench, 100, 100, 3), {"channels": [], "cells": "fill", "cellOpacity": 1}
    cells = table.filter(pl.col("X_centroid").is_between(101, 298), pl.col("Y_centroid").is_between(101, 198))
    x, y = cells["X_centroid", "Y_centroid"].to_numpy().round().astype(int).T
    assert np.array_equal(mask[y, x], cells["CellID"])

    window.show(**view, colouring={"by": "feature", "column": "DAPI"})
    greens = window.shown()[y - 100, x - 100, 1]  # Viridis gets steadily greener.
    assert (np.diff(greens[np.argsort(cells["DAPI"].to_numpy())]) >= 0).all()
    assert np.ptp(greens) > 80

    window.show(**view, colouring={"by": "subset"})
    bench.workspace.add_node("Large", Range(feature="Area", low=400), colour="#d55e00")  # As from another browser.
    corners = [(120, 205), (250, 205), (250, 230)]
    bench.workspace.add_node("Fold", Region(image="core", points=corners), colour="#00ffff")
    expect(bench.page.get_by_role("complementary", name="Legend")).to_contain_text("Fold")
    assert np.array_equal((window.shown()[y - 100, x - 100] == [213, 94, 0]).all(axis=1), cells["Area"] >= 400)
    assert (np.abs(bench.pixels()[316, 70:440] - [0, 255, 255]) < 10).all()

    window.show(channels=[style("DAPI", "#ff00ff")], cellsShown=False, regionsShown=False)
    with bench.page.expect_download() as saved:
        bench.page.get_by_role("button", name="Save as PNG").click()
    picture = np.asarray(Image.open(saved.value.path()).convert("RGB")).astype(int)
    assert np.array_equal(picture[:300, :600], bench.pixels()[:300, :600])
    assert (picture[-22] == 255).all(axis=1).sum() == 20 * 3, "a bar of 20 pixels"
    assert (picture[24:34, -90:] == [255, 0, 255]).all(axis=2).sum() >= 90, "the legend's swatch"


def test_a_table_alone_is_drawn_as_points(open_bench, exemplar, data):
    table = pl.read_csv(data / "tissue/cycif-exemplar001-table/exemplar-001--unmicst_cell.csv")
    bench = open_bench(exemplar, view={"panels": []}, size=SIZE)
    window = Window(bench, 900, 900, 1)
    window.show(cellOpacity=1)
    centres = table["X_centroid", "Y_centroid"].to_numpy()
    x, y = (centres[(np.abs(centres - (1200, 1050)) < (298, 148)).all(axis=1)] - 900).round().astype(int).T
    shown = window.shown()
    assert len(x) > 50
    assert (shown[y, x] > 200).all()
    distances = np.hypot(np.arange(600)[None, :, None] - x, np.arange(300)[:, None, None] - y).min(axis=2)
    assert (shown[20:-20, 20:-20][distances[20:-20, 20:-20] > 16] == GREY_BACKGROUND).all()


def test_very_many_points_become_a_density_picture_of_the_same_colours(open_bench, make_study):
    x, y = np.random.default_rng(0).uniform(0, 10_000, (2, 300_000))
    side = np.where(x < 5000, "left", "right")
    table = pl.DataFrame({"CellID": range(1, len(x) + 1), "X_centroid": x, "Y_centroid": y, "CD3": x, "Side": side})
    view = {"panels": [], "colouring": {"by": "class", "column": "Metadata_Side"}}
    bench = open_bench(make_study("many", Inputs(cells=table)), view=view, size=SIZE)
    shown, colours = bench.pixels(), bench.workspace.now().labelling("Side").colours
    for half, colour in zip((shown[50:400, 250:440], shown[50:400, 460:650]), colours, strict=True):
        assert np.corrcoef(half.mean(axis=(0, 1)), rgb(colour))[0, 1] > 0.99
