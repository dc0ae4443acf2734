import io
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

import phenolens
from phenolens import Inputs, Settings
from phenolens.phenotyping.recipes import Picked
from phenolens.stats.assay_quality import z_prime

NUCLEUS, CYTOPLASM = (f"{name}_Intensity_MeanIntensity_GFP" for name in ("Nuclei", "Cytoplasm"))


@pytest.fixture(scope="module")
def plate_study(data, tmp_path_factory):
    """BBBC013's wortmannin controls in rows A to C, with a dose that does nothing and one that does."""
    source = data / "screens/bbbc013-translocation"
    files = [
        path
        for path in sorted((source / "images").iterdir())
        if path.match("*-[ABC]-*") and path.stem[-2:] in ("01", "03", "10", "12")
    ]
    inputs = Inputs(files, channels="GFP,DNA", samples=source / "BBBC013_platemap.csv")
    return phenolens.run(tmp_path_factory.mktemp("study") / "plate", inputs, Settings(features="basic")).study.folder


def well(bench, name):
    return bench.panel("Plates").locator(f"[data-well={name}] rect")


def choose(bench, label, option):
    bench.panel("Screen").get_by_role("combobox", name=label).click(force=True)
    bench.page.get_by_role("option", name=option, exact=True).click()


def test_label_train_read_z_prime_and_open_the_top_hit(open_bench, plate_study):
    bench = open_bench(plate_study)
    keys, cells = bench.page.keyboard, bench.workspace.study.cells()
    expect(bench.panel("Plates").locator("[data-well]")).to_have_count(12)
    counts = cells.filter(~pl.col("Metadata_Border")).group_by("Metadata_Well").len()["len"]
    expect(bench.panel("Plates").get_by_test_id("lead")).to_have_text(
        f"12 wells. Cell count: {counts.min()} to {counts.max()}."
    )

    label = bench.open_panel("Label")
    label.get_by_label("New class").click()
    for name in ("nuclear", "<b>other"):
        keys.type(name)
        keys.press("Enter")
    bench.settle()
    nuclear = set(
        cells.filter(pl.col(NUCLEUS) > 1.4 * pl.col(CYTOPLASM)).select("Metadata_Image", "Metadata_Label").rows()
    )
    shown = [tile.get_attribute("aria-label").split(" ", 3) for tile in label.get_by_role("option").all()]
    keys.type("".join("1" if (image, int(number)) in nuclear else "2" for _, number, _, image in shown))
    expect(label.get_by_test_id("live-model")).to_have_text(f"Learned from {len(shown)} cells")
    more = cells.filter(Metadata_Well="A10").vstack(cells.filter(Metadata_Well="A03"))[::2]  # Too many to type.
    for (is_nuclear, image), own in more.group_by(pl.col(NUCLEUS) > 1.4 * pl.col(CYTOPLASM), "Metadata_Image"):
        picked = Picked(cells=[{"image": image, "labels": own["Metadata_Label"].to_list()}])
        bench.workspace.label(picked, "Labels", "nuclear" if is_nuclear else "<b>other")
    expect(label.get_by_test_id("live-model")).to_have_text(re.compile(r"Learned from \d{3} cells"))
    label.get_by_role("button", name="Keep…").click()
    bench.page.get_by_role("button", name="Classify all cells").click()
    expect(bench.panel("Image viewer")).to_contain_text("nuclear")
    expect(label.get_by_role("button", name="Keep…")).to_be_enabled()

    panel = bench.open_panel("Screen")
    panel.get_by_text("Classes", exact=True).click()
    choose(bench, "Labelling", "Labels predicted")
    choose(bench, "Hits", "nuclear")
    keys.press("Escape")
    panel.get_by_role("button", name="Run the screen").click()
    predicted = bench.workspace.now().labelling("Labels predicted")
    inner = cells.with_columns(hit=predicted.names() == "nuclear").filter(~pl.col("Metadata_Border"))
    inner = inner.filter(~pl.Series(predicted.trained_on).filter(~cells["Metadata_Border"]))
    rates = inner.group_by("Metadata_Well", "Metadata_control_type").agg(pl.mean("hit"))
    expected = z_prime(*(rates.filter(Metadata_control_type=role)["hit"] for role in ("positive", "negative")))
    expect(panel.get_by_test_id("lead")).to_contain_text(f"Z' is {expected:.2f}")

    top = panel.get_by_role("row").nth(1)
    expect(top).to_contain_text("125 nM")
    top.click()
    opened = bench.panel("Plates").get_by_test_id("well")
    expect(opened).to_contain_text("10")
    assert bench.count("selected") == cells.filter(Metadata_Well=opened.inner_text()).height
    expect(bench.panel("Well").get_by_alt_text(f"_{opened.inner_text()}_s1")).to_have_count(24)
    site = bench.panel("Well").get_by_alt_text("Site 1")
    site.scroll_into_view_if_needed()
    expect(site).not_to_have_js_property("naturalWidth", 0)
    picture = bench.page.request.get(site.evaluate("image => image.src")).body()
    outlines = np.asarray(Image.open(io.BytesIO(picture)))
    hit, other = (
        (outlines == list(bytes.fromhex(predicted.colour(name)[1:]))).all(axis=2).sum()
        for name in ("nuclear", "<b>other")
    )
    assert hit > 3000 + other


def test_marking_controls_and_ruling_classes(open_bench, plate_study):
    scatter = {"pair": [CYTOPLASM, NUCLEUS], "scale": "linear"}
    bench = open_bench(plate_study, view={"panels": ["plates"], "settings": {"scatter": scatter}})
    height = well(bench, "A03").bounding_box()["height"]
    bench.drag(well(bench, "A03"), [(5, 5), (5, 1.6 * height)])
    bench.panel("Plates").get_by_role("button", name="Negative").click()
    expect(bench.panel("Plates").locator("[data-well=B03] text")).to_have_text("\N{MINUS SIGN}")
    settings = phenolens.ScreenSettings(positive="control_type=positive", readout=NUCLEUS, brief=True)
    wells = phenolens.screen(bench.workspace, settings).tables["wells"]
    assert wells.filter(role="negative")["Metadata_Well"].to_list() == ["A03", "B03"]

    panel = bench.open_panel("Scatter")
    panel.get_by_role("button", name="Draw classes with a ruler").click()
    surface = panel.get_by_role("img", name="Ruler")
    box = surface.bounding_box()
    bench.drag(surface, [(20, 0.7 * box["height"]), (120, 0.7 * box["height"])])
    panel.get_by_role("button", name="Make classes").click()
    expect(surface).to_have_count(0)
    now = bench.workspace.now()
    below, above = (now.values(NUCLEUS)[now.labelling("Ruler").codes == code] for code in (0, 1))
    assert len(below) + len(above) == len(now.cells)
    assert below.max() < above.min()
