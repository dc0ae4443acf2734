"""How well and how quickly cells are classified.

python benchmarks/classifiers.py accuracy DATA   `train` with its defaults on the labelled tables
python benchmarks/classifiers.py stream          `classify` on 1,000,000 simulated cells
python benchmarks/classifiers.py live            From a key press to the new predictions on screen, in Chromium
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np
import polars as pl
import psutil
import workbench
from playwright.sync_api import sync_playwright

import phenolens
from phenolens.phenotyping.anchors import anchor
from phenolens.phenotyping.recipes import Picked

TABLES = {
    "tissue/labelled-tables/mibi_dcis_risom.csv.gz": "CellType",
    "tissue/labelled-tables/mibi_tnbc_keren_p6.csv.gz": "cellType",
    "tissue/labelled-tables/codex_crc_schurch_reg009A.csv.gz": "ClusterName",
    "screens/hill2007-labelled-cells/cells.csv.gz": "class",
    "screens/mitocheck-labelled-nuclei/derived_features.csv.gz": "Class",
}
LABELLED, KEY_PRESSES = 1000, 12
# Resolves on the frame after the one in which the count has risen and nothing is still being fetched or drawn.
UNTIL_DRAWN = """text => new Promise(resolve => {
    const look = () => document.querySelector('[data-testid=live-model]')?.textContent === text
        && !document.querySelector('[aria-busy=true]') ? requestAnimationFrame(resolve) : requestAnimationFrame(look);
    look();
})"""


def command(*arguments):
    """The CPU seconds and the peak of resident memory in MB of a `phenolens` command."""
    before, peak = sum(os.times()[2:4]), 0
    with psutil.Popen([sys.executable, "-m", "phenolens", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return sum(os.times()[2:4]) - before, peak / 1e6


def accuracy(folder, data, only):
    print("| Table | Cells | Classes | Held out | Accuracy | Macro-F1 | CPU, s |\n|---|---|---|---|---|---|---|")
    for index, (table, labels) in enumerate(TABLES.items()):
        if only in table:
            phenolens.add(study := folder / f"study{index}", phenolens.Inputs(data / table))
            seconds, _ = command("train", study, "--labels", labels, "-o", folder / "model")
            found = json.loads((folder / "model/summary.json").read_bytes())
            scores = ("{:.3f} ({:.3f} to {:.3f})".format(*found["scores"][name]) for name in ("accuracy", "macro_f1"))
            sizes = f"{found['cells']:,}", len(found["classes"]), found["group"] or found["held_out"]
            print("", table, *sizes, *scores, f"{seconds:.0f} |", sep=" | ", flush=True)


def stream(folder):
    print("| Cells | Features | CPU, s | Peak memory, MB |\n|---|---|---|---|")
    random, cells = np.random.default_rng(0), 1_000_000
    for features in (22, 200):
        kinds = random.integers(8, size=cells)
        values = {f"m{at}": random.random(8, "f4")[kinds] + random.random(cells, "f4") for at in range(features)}
        taught = pl.Series(kinds).cast(pl.String).head(2000).extend_constant(None, cells - 2000)
        phenolens.add(
            study := folder / f"s{features}", phenolens.Inputs(cells=pl.DataFrame({**values, "kind": taught}))
        )
        phenolens.train(study, phenolens.Training(labels="kind", folds=2, repeats=1, brief=True), folder / "model")
        seconds, memory = command("classify", study, folder / "model", "--name", "called")
        print(f"| {cells:,} | {features} | {seconds:.1f} | {memory:.0f} |", flush=True)


def live(folder):
    workbench.REPEATS, workbench.SIDE = 7, 7 * workbench.TILE
    workbench.make_study(folder)
    work = phenolens.Workspace(folder / "study")
    now = work.now()
    rows = np.random.default_rng(0).choice(len(now.cells), LABELLED, replace=False)
    brightest = np.argmax([now.values(marker)[rows] for marker in now.cells.markers[1:6]], axis=0)
    for row, kind in zip(rows, brightest, strict=True):  # An entry each, as a person's keys leave them.
        work.label(Picked(cells=anchor(now.cells, np.array([row]))), "Labels", f"type {kind}")
    view = {"panels": ["label"], "colouring": {"by": "prediction", "labelling": "Labels"}}
    with workbench.serve(work.study.folder) as (url, _, _), sync_playwright() as playwright:
        software = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=software)
        page, seconds = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.goto(f"{url}#{quote(json.dumps(view))}")
        page.get_by_role("option", selected=True).wait_for(timeout=120_000)
        page.evaluate(UNTIL_DRAWN, f"Learned from {LABELLED:,} cells")
        for press in range(1, KEY_PRESSES + 1):
            page.wait_for_timeout(1000)
            start = time.perf_counter()
            page.keyboard.press("1")
            page.evaluate(UNTIL_DRAWN, f"Learned from {LABELLED + press:,} cells")
            seconds.append(time.perf_counter() - start)
    print(f"With {LABELLED:,} cells labelled and {len(now.cells):,} in view, the median is {np.median(seconds):.2f} s")
    print(f"and the slowest of {KEY_PRESSES} is {max(seconds):.2f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "stream", "live"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", default="", help="Part of a table's path.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.part == "accuracy":
            accuracy(Path(folder), arguments.data, arguments.only)
        else:
            {"stream": stream, "live": live}[arguments.part](Path(folder))


if __name__ == "__main__":
    main()
