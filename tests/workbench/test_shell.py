import threading

from playwright.sync_api import expect

from phenolens.errors import InputError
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
