import re
import shutil

import pytest
from playwright.sync_api import expect

import phenolens
from phenolens import Inputs, Settings, Study


@pytest.fixture
def lab(data, tmp_path):
    """Three wells of BBBC013 and a stray file, with the plate map beside their folder."""
    source, images = data / "screens/bbbc013-translocation", tmp_path / "lab" / "P1"
    images.mkdir(parents=True)
    for path in (source / "images").glob("*-A-0[123].png"):
        shutil.copyfile(path, images / path.name)
    (images / "notes.docx").touch()
    (images.parent / "map.csv").write_text("well,drug\nA1,DMSO\nA2,<b>X</b>\n")
    return images.parent


def click(bench, name):
    bench.page.get_by_role("button", name=name, exact=True).click()
    bench.settle()


def test_from_a_new_folder_to_the_cells_of_the_librarys_own_run(open_bench, lab, tmp_path):
    bench = open_bench(lab / "first")
    page = bench.page
    expect(page.get_by_text("There is no study “first” yet")).to_be_visible()
    click(bench, "P1")
    click(bench, "Use this folder")
    page.go_back()
    expect(page.get_by_role("heading", name="Where are your images?")).to_be_visible()
    page.go_forward()
    expect(page.get_by_text("Left out (1)")).to_be_visible()
    click(bench, "Choose: Plate map")
    page.get_by_role("navigation", name="Places").get_by_role("button", name="lab").click()
    click(bench, "map.csv")
    expect(page.locator("[data-well][data-mapped=true]")).to_have_count(2)
    page.get_by_label("Name of channel 1").fill("GFP")
    click(bench, "Looks right")
    click(bench, "Channel2")

    page.get_by_label("Diameter").fill("9um")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“Diameter” is in microns")
    bench.errors = [error for error in bench.errors if "/try" not in error]
    page.get_by_label("Diameter").fill("15")
    page.keyboard.press("Enter")
    bench.settle()
    previewed, picture = int(page.get_by_test_id("Cells").inner_text()), bench.pixels(page.locator(".start-picture"))
    assert ((picture[..., 0] > 200) & (picture[..., 2] < 120)).sum() > previewed  # Only outlines are yellow.
    click(bench, "Looks right")
    assert not (lab / "first").exists()

    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_text("Your study is ready")).to_be_visible()
    expect(page.get_by_test_id("command")).to_have_text(re.compile("--nuclei Channel2 --diameter 15$"))
    expect(page.get_by_role("link", name="Report of the run")).to_be_visible()
    inputs = Inputs(lab / "P1", channels="GFP,Channel2", samples=lab / "map.csv")
    expected = phenolens.run(tmp_path / "own", inputs, Settings(nuclei="Channel2", diameter=15)).study.cells()
    assert Study(lab / "first").cells().equals(expected)
    assert (bench.count("total"), previewed) == (expected.height, (expected["Metadata_Well"] == "A01").sum())


def test_a_plate_with_no_cells_offers_to_go_on(open_bench, make_study, lab):
    bench = open_bench(make_study("added", Inputs(lab / "P1")))
    click(bench, "Find the cells")
    expect(bench.page.get_by_role("heading", name="Which channel shows the nuclei?")).to_be_visible()
    click(bench, "Back to the workbench")
    click(bench, "added")
    click(bench, "Add images or a plate map")
    expect(bench.page.get_by_role("button", name="Go on with the study's own images")).to_be_visible()
