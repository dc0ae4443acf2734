"""The real server and the compiled page, in Chromium, on real data.

def test_counts(bench):                       # On a copy of the `spleen` study.
    bench.open_panel("Channels")
    assert bench.count("total") == 6953

def test_another(open_bench, core):           # Any study, with any view state (web/src/state/view.ts).
    bench = open_bench(core, view={"cells": "fill"}, size=(1920, 1080))
    other = open_bench(bench)                 # A second browser on the same server.
"""

import io
import json
import os
import shutil
from contextlib import ExitStack
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import phenolens
from phenolens import Inputs

TIMEOUT_MS = 60_000
SOFTWARE_GL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
# One reply often leads to the next request, so the page has to be idle for some frames in a row.
SETTLED = """timeout => new Promise((resolve, reject) => {
    let calm = 0;
    const start = performance.now(), look = () => {
        const busy = document.querySelector('[aria-busy=true]') || [...document.images].find(
            image => !image.complete && image.loading !== 'lazy');
        calm = busy || !document.querySelector('.status-bar, .start') ? 0 : calm + 1;
        if (calm === 4) resolve();
        else if (performance.now() - start > timeout) reject(new Error(`Still busy: ${busy?.outerHTML.slice(0, 200)}`));
        else requestAnimationFrame(look);
    };
    look();
})"""


class Bench:
    """One browser's workbench. The test fails if `errors` holds anything at its end."""

    def __init__(self, page, server):
        self.page, self.server, self.errors = page, server, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._logged)
        page.on("requestfailed", self._failed)

    @property
    def workspace(self):
        return self.server.workspace

    def _logged(self, message):
        """Chromium logs refused requests as errors, and WebGL's faults as warnings."""
        if message.type == "error" or "INVALID_" in message.text:
            self.errors.append(f"{message.text} ({message.location['url']})")

    def _failed(self, request):
        if request.failure != "net::ERR_ABORTED":  # The page withdrew it.
            self.errors.append(f"{request.failure} ({request.url})")

    def settle(self):
        """Wait until all is fetched and drawn. Running jobs are not waited for."""
        self.page.evaluate(SETTLED, TIMEOUT_MS)

    def show(self, **view):
        """Go to the URL of a view."""
        self.page.goto(f"{self.server.url}#{quote(json.dumps(view))}")
        self.settle()

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def open_panel(self, title):
        if not self.panel(title).count():
            self.page.get_by_role("navigation").get_by_role("button", name=title, exact=True).click()
        self.settle()
        return self.panel(title)

    def count(self, what):
        """The status bar's "total", "excluded", "subset" or "selected"; 0 if it does not show that."""
        self.settle()
        shown = self.page.locator(".status-bar").get_by_test_id(what).all_inner_texts()
        return int(shown[0].split()[0].replace(",", "")) if shown else 0

    def pixels(self, locator=None):
        """What is on screen, by default in the image viewer, as (y, x, RGB) of int."""
        self.settle()
        shot = self.page.screenshot(clip=(locator or self.panel("Image viewer")).bounding_box())
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)

    def drag(self, locator, points, *, holding=None):
        """Press, move through (x, y) from the element's corner, and let go. `holding` is "Shift" or "Alt"."""
        box, mouse, keyboard = locator.bounding_box(), self.page.mouse, self.page.keyboard
        if holding:
            keyboard.down(holding)
        for index, (x, y) in enumerate(points):
            mouse.move(box["x"] + x, box["y"] + y)
            if index == 0:
                mouse.down()
        mouse.up()
        if holding:
            keyboard.up(holding)
        self.settle()


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        (pytest.fail if os.environ.get("PHENOLENS_REQUIRE_DATA") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=SOFTWARE_GL)


@pytest.fixture
def open_bench(browser, tmp_path_factory):
    """Open a copy of a study, or a new folder; or, given a `Bench`, open its server in a second browser."""
    benches = []
    with ExitStack() as stack:

        def open_one(study, *, view=None, size=(1280, 800)):
            if isinstance(study, Bench):
                server = study.server
            else:
                if study.exists():
                    study = shutil.copytree(study, tmp_path_factory.mktemp("served") / study.name)
                server = stack.enter_context(phenolens.view(study, port=0, browser=False))
            context = browser.new_context(viewport={"width": size[0], "height": size[1]}, reduced_motion="reduce")
            stack.enter_context(context).set_default_timeout(TIMEOUT_MS)
            benches.append(Bench(context.new_page(), server))
            benches[-1].show(**(view or {}))
            return benches[-1]

        yield open_one
        errors = [error for bench in benches for error in bench.errors]
    assert not errors


@pytest.fixture
def bench(open_bench, spleen):
    return open_bench(spleen)


@pytest.fixture(scope="session")
def make_study(tmp_path_factory):
    """A study's folder, from a name and one or more `Inputs`."""

    def make(name, *inputs):
        folder = tmp_path_factory.mktemp("study") / name
        for each in inputs:
            phenolens.add(folder, each)
        return folder

    return make


@pytest.fixture(scope="session")
def spleen(make_study, data):
    """Imaging mass cytometry in 13 channels: ROI002 with 2,749 cells, and ROI004 with 4,204."""
    stems = [data / "tissue/imc-spleen" / name for name in ("ROI002", "ROI004")]
    files = [(f"{stem}.ome.tif", f"{stem}_mask.tif", f"{stem}_mcquant.csv") for stem in stems]
    return make_study("spleen", *(Inputs(image, mask=mask, cells=cells) for image, mask, cells in files))


@pytest.fixture(scope="session")
def core(make_study, data):
    """Immunofluorescence in 13 channels: one image, "core", with 386 cells."""
    stem = data / "tissue/mif-13plex-core/core"
    return make_study("core", Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=f"{stem}_mcquant.csv"))


@pytest.fixture(scope="session")
def exemplar(make_study, data):
    """MCMICRO's table of 11,201 cells, with no image."""
    return make_study("exemplar", Inputs(data / "tissue/cycif-exemplar001-table/exemplar-001--unmicst_cell.csv"))
