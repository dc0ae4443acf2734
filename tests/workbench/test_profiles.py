import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import phenolens
from phenolens import Inputs, Settings
from phenolens.profiling.treatment_views import treatment_view


@pytest.fixture(scope="module")
def plate(data, tmp_path_factory):
    """From BBBC013: four negative controls, and two wells each of a high dose of its two compounds and of a low one."""
    wells = {"DMSO": "A01 B01 C01 D01", "<b>wortmannin": "A10 B10", "LY294002": "E10 F10", "trace": "A03 B03"}
    places = [(well, compound) for compound, own in wells.items() for well in own.split()]
    images = data / "screens/bbbc013-translocation/images"
    files = [path for well, _ in places for path in images.glob(f"*-{well[0]}-{well[1:]}.png")]
    inputs = Inputs(files, channels="GFP,DNA", samples=pl.DataFrame(places, ["well", "compound"], orient="row"))
    return phenolens.run(tmp_path_factory.mktemp("study") / "plate", inputs, Settings(features="basic")).study.folder


def test_profile_a_plate_and_go_from_a_treatment_to_its_cells(open_bench, plate):
    bench = open_bench(plate)
    panel, cells = bench.open_panel("Treatments"), bench.workspace.study.cells()
    expect(panel.get_by_role("combobox", name="Negative controls")).to_have_value("compound=DMSO")
    panel.get_by_role("button", name="Profile the wells").click()
    expect(panel.locator("figure circle")).to_have_count(3)
    panel.get_by_label("Find a treatment").fill("WORT")
    expect(panel.locator("figure circle")).to_have_count(1)
    panel.get_by_role("cell", name="<b>wortmannin").click()

    inner = cells.filter(~pl.col("Metadata_Border"))
    features = panel.get_by_role("region", name="Sets it apart").get_by_role("button")
    bench.settle()
    name, shown = features.first.locator("span").all_inner_texts()
    feature = name.replace(" ", "_")
    medians = inner.group_by("Metadata_Well", "Metadata_compound").agg(pl.median(feature))
    treated, controls = (medians.filter(Metadata_compound=each)[feature] for each in ("<b>wortmannin", "DMSO"))
    shift = (treated.mean() - controls.mean()) / controls.std()
    assert float(shown.replace("\N{MINUS SIGN}", "-")) == pytest.approx(shift, abs=0.06)
    before = bench.pixels()
    features.first.click()
    assert (bench.pixels() != before).any()

    panel.get_by_role("button", name="Select cells").click()
    assert bench.count("selected") == cells.filter(Metadata_compound="<b>wortmannin").height
    panel.get_by_role("region", name="Wells").get_by_role("button", name="B10").click()
    assert bench.count("selected") == cells.filter(Metadata_Well="B10").height

    view = treatment_view(bench.workspace, "<b>wortmannin")
    own = inner.filter(Metadata_compound="<b>wortmannin")
    picked = pl.DataFrame({"Metadata_Image": cell.image, "Metadata_Label": cell.label} for cell in view.typical)
    typical = own.join(picked, picked.columns)
    assert typical.height == 8
    apart = [np.abs(each[feature] - own[feature].median()).mean() for each in (typical, own)]
    assert apart[0] < apart[1] / 2
    control = panel.get_by_role("region", name="Typical controls").get_by_role("button").first
    control.scroll_into_view_if_needed()
    assert bench.pixels(control).max() > 100
    control.click()
    expect(control).to_have_attribute("aria-current", "true")
    expect(bench.page).to_have_url(re.compile("zoom"))

    panel.get_by_role("region", name="Neighbours").get_by_role("button").first.click()
    expect(panel.get_by_test_id("treatment")).to_have_text("LY294002")
