import subprocess
import sys
import threading

from playwright.sync_api import expect

import phenolens
from phenolens.errors import InputError
from phenolens.study.cell_table import JoinedCells
from phenolens.tasks.runner import Cancelled


def test_channels_are_saved_as_a_group_that_another_browser_gets(bench, open_bench):
    assert bench.count("total") == 2749 + 4204
    panel = bench.panel("Channels")
    expect(panel.get_by_role("listitem").first).to_contain_text("DNA1_Ir191")
    panel.get_by_role("button", name="CD3_Er170").click()
    panel.get_by_role("button", name="Colour, range and opacity of CD3_Er170").click()
    bench.page.get_by_label("Full", exact=True).fill("12.5")
    panel.get_by_role("button", name="Save as a group").click()
    bench.page.get_by_label("Name of the group").fill("<b>T cells")
    bench.page.keyboard.press("Enter")

    other = open_bench(bench, view={"image": "ROI004"})
    other.page.get_by_role("button", name="<b>T cells", exact=True).click()
    expect(other.page.get_by_role("listitem", name="CD3_Er170")).to_contain_text("– 12.5")
    before = other.pixels()
    other.page.keyboard.press("PageDown")
    expect(other.page.get_by_role("combobox", name="Image")).to_have_value("ROI002")
    assert (other.pixels() != before).mean() > 0.3


def test_jobs_show_their_progress_and_why_they_failed(bench):
    page, jobs, fail = bench.page, bench.server.app.state.jobs, threading.Event()

    def endless(runner):
        runner.progress.update("Tiles", 1, 4)
        runner.cancel.wait(60)
        raise Cancelled

    def failing(_):
        fail.wait(60)
        raise InputError("slide.tif is damaged.")

    jobs.start("Waiting", endless)
    jobs.start("Reading", failing)
    expect(page.get_by_role("progressbar", name="Waiting")).to_have_attribute("aria-valuenow", "25")
    page.get_by_role("button", name="Cancel Waiting").click()
    fail.set()
    expect(page.get_by_role("alert")).to_contain_text("Reading failedslide.tif is damaged.")
    expect(page.get_by_test_id("job")).to_have_count(0)

    page.keyboard.press("Shift+?")
    expect(page.get_by_role("dialog")).to_contain_text("Select with a lasso")


def test_a_view_waits_for_a_long_reading_which_is_listed_as_a_job(open_bench, core, monkeypatch):
    bench, go, whole = open_bench(core), threading.Event(), JoinedCells.whole
    monkeypatch.setattr(JoinedCells, "takes_long", lambda _, names: "Solidity" in names)
    monkeypatch.setattr(JoinedCells, "whole", lambda *given: go.wait(60) and whole(*given))
    before = bench.pixels()
    bench.page.get_by_role("combobox", name="Colour cells by").fill("Solidity")
    bench.page.get_by_role("option", name="Solidity").click()
    expect(bench.page.get_by_test_id("job")).to_contain_text("Reading Solidity")
    go.set()
    expect(bench.page.get_by_label("Legend")).to_contain_text("Solidity")
    assert (bench.pixels() != before).mean() > 0.02
    bench.errors[:] = [error for error in bench.errors if "503" not in error]


def test_the_page_is_served_before_the_api_is_imported():
    heavy = {"fastapi", "numpy", "polars"}
    probe = f"import sys, phenolens.server.serving; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_the_server_starts_without_heavy_libraries():
    heavy = {"numba", "scipy.special", "scipy.stats", "sklearn", "torch"}
    probe = f"import sys, phenolens.server.app; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_the_page_follows_runs_and_rules_and_a_picked_cell_does_not_pass_to_another(open_bench, make_study, data):
    image = phenolens.Inputs(data / "tissue/mif-13plex-core/core.ome.tif")
    bench = open_bench(make_study("bare", image), view={"panels": ["table"]})
    study, status = bench.workspace.study, bench.page.locator(".status-bar")
    expect(bench.panel("Table")).to_contain_text("No cells yet")
    assert bench.page.get_by_role("navigation").evaluate("bar => bar.scrollWidth <= bar.clientWidth")

    def run(diameter):
        phenolens.run(study.folder, settings=phenolens.Settings(diameter=diameter))
        expect(status.get_by_test_id("total")).to_have_text(f"{study.cells().height:,} cells")

    run(20)
    bench.panel("Table").get_by_role("rowheader").nth(2).click()
    assert bench.count("selected") == 1
    run(35)
    expect(status).to_contain_text("0 selected1 cell of an earlier segmentation")
    phenolens.find_outliers(study.folder, method="z", action="winsorise", using=["CD45"])
    expect(status).to_contain_text("Shown as measured; exports Winsorise 1 feature")


def test_a_selection_on_an_outdated_projection_can_be_cleared(open_bench, core):
    axes = {name: f"PCA {number}@{'0' * 24}" for number, name in enumerate("xy", 1)}
    bench = open_bench(core, view={"selection": {"kind": "shape", **axes, "points": [[0, 0], [1, 0], [0, 1]]}})
    expect(bench.page.locator(".status-bar")).to_contain_text("out of date")
    assert all("400" in error for error in bench.errors)
    bench.errors.clear()
    bench.page.get_by_role("button", name="Clear the selection").click()
    assert bench.count("total") == 386
