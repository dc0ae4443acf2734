"""The product at real size.

    python benchmarks/scale.py FOLDER [slide] [segmenting] [plate] [studies] [cluster] [--share 1]

The inputs are made once, and kept in FOLDER; the plate takes 18 GB. `--share` scales them down. `studies` needs what
`segmenting` and `plate` leave there.
"""

import argparse
import math
import shutil
import sys
import threading
import time
from pathlib import Path

import psutil
from costs import apart, cost_of, phenolens

CHANNELS = "DNA,ER,RNA,AGP,Mito"
DASK_SETTINGS = {
    "Dask's defaults": {},
    "the manual's settings": {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"},
}
DECODE = """
import sys, tifffile
for path in sys.argv[1:]:
    with tifffile.TiffFile(path) as file:
        for page in file.pages:
            for _ in page.segments(maxworkers=2, buffersize=2**25, func=lambda decoded: None):
                pass
"""


def row(name, cost, remark=""):
    print(f"| {name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} | {remark} |", flush=True)


def cells_of(cost):
    return next(line.split()[1] for line in cost.printed.splitlines() if line.startswith("Cells ")) + " cells"


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def make_slide(folder, share):
    from repeated import TILE, write_slide

    from phenolens.simulate import Tissue

    files = folder / "slide.ome.tif", folder / "slide_mask.tif"
    if not files[1].exists():
        write_slide(*files, Tissue(TILE, TILE, cells=288, markers=40), round(59 * math.sqrt(share)))
    return files


def make_plate(folder, sites, size):
    from repeated import write_plate

    if not (folder / "platemap.csv").exists():
        write_plate(folder, sites=sites, size=size)
    return [folder / "plate", "--channels", CHANNELS, "--samples", folder / "platemap.csv", "--segmenter", "watershed"]


def make_edits(study):
    """A gate, two nodes, labels by hand, and a computed labelling."""
    import numpy as np

    from phenolens import Workspace
    from phenolens.phenotyping.computed import Assignment
    from phenolens.phenotyping.recipes import Gated, InNode, Range, Ranked

    work = Workspace(study)
    now = work.now()
    marker, rows = now.cells.markers[1], np.arange(len(now.cells))
    work.set_gate(marker, middle := float(np.nanmedian(now.values(marker))))
    work.add_node("Bright", Gated(feature=marker))
    work.add_node("Dim", Range(feature=marker, high=middle))
    work.label(Ranked(column=marker, stop=50), "by_hand", "Brightest")
    work.add_labelling(
        now, "thirds", Assignment(rows, [*"ABC"], rows % 3), method="import", settings={}, within=InNode()
    )


def make_studies(folder):
    """The edits are made before the repeating, so the nodes span all images, and the labels lie in the first repeat."""
    from repeated import copy_study, repeat_study

    made = []
    for name, target, times in (("plate-study", "100-plates", 100), ("slide-study", "50-slides", 50)):
        source, edited = folder / name, fresh(folder / f"{name}-edited")
        make_edits(copy_study(source, edited))
        for study, repeated in ((source, folder / target), (edited, folder / f"{target}-edited")):
            repeat_study(study, fresh(repeated), times)
            made.append(repeated)
    return made


def opening(study):
    from serving import chromium, first_image_drawn, serve

    cells = ["states"] + ["cell-tile"] * ("plate" in study.name)  # A whole slide's cells are too small to outline.
    with chromium() as browser:
        seconds = sorted(first_image_drawn(study, browser, cells) for _ in range(3))
        with serve(study) as (url, _, peak), browser.new_context() as context:
            page = context.new_page()
            with page.expect_response("**/api/warm-up", timeout=300_000):
                page.goto(url)
    what = f"`view {study.name}`, to the first image and its cells"
    remark = f"Median of three; slowest {seconds[2]:.1f} s"
    print(f"| {what} | {seconds[1]:.1f} | | {peak[0] / 1e6:,.0f} | {remark} |", flush=True)


def slide(folder, share):
    image, mask = apart(make_slide, folder, share)
    floor = cost_of([sys.executable, "-c", DECODE, str(image), str(mask)])
    row("Only decoding the slide and its mask with tifffile", floor)
    cost = phenolens("quantify", image, "--mask", mask, "-o", folder / "cells.parquet")
    row("`quantify`", cost, f"{cost.wall / floor.wall:.2f}x decoding")


def segmenting(folder, share):
    image, _ = apart(make_slide, folder, share)
    cost = phenolens("run", fresh(folder / "slide-study"), image)
    row("`run` on the slide", cost, cells_of(cost))
    apart(opening, folder / "slide-study")


def plate(folder, share):
    inputs = apart(make_plate, folder, 4, round(1080 * math.sqrt(share)))
    cost = phenolens("run", study := fresh(folder / "plate-study"), *inputs)
    row("`run` on the plate", cost, cells_of(cost))
    design = ["--controls", "control_type=negative", "--treatment", "compound,dose"]
    row("`profile` on its study", phenolens("profile", study, *design, "-o", fresh(folder / "profiles")))


def studies(folder, _):
    for study in apart(make_studies, folder):
        (study / "index.zip").unlink(missing_ok=True)
        row(f"`info {study.name}`, with the index still to make, as `run` does at its end", phenolens("info", study))
        cost = phenolens("info", study)
        row(f"`info {study.name}`", cost, cells_of(cost))
        apart(opening, study)


def on_dask(study, inputs, settings, kill_after=None):
    """The command's cost and the scheduler's CPU time, on new workers, which have imported nothing of ours."""
    import dask
    from distributed import LocalCluster

    with (
        dask.config.set(settings),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started,
    ):
        if kill_after:
            threading.Timer(kill_after, psutil.Process(started.workers[0].pid).kill).start()
        before = time.process_time()
        cost = phenolens("run", fresh(study), *inputs, "--scheduler", started.scheduler_address)
        return cost, time.process_time() - before


def same_cells(*studies):
    from phenolens import Study

    first, second = (Study(study).cells() for study in studies)
    return first.equals(second)


def cluster(folder, share):
    """Each kind of run forwards and then backwards, so that a steady drift of the machine's speed cancels."""
    inputs = apart(make_plate, folder / "small", 1, round(1080 * math.sqrt(share)))
    here, there = folder / "local", folder / "spread"
    row("`run` on 384 fields, on two local processes", first := phenolens("run", fresh(here), *inputs))
    spread = {name: [] for name in DASK_SETTINGS}
    for name in (*spread, *reversed(spread)):
        spread[name].append(on_dask(there, inputs, DASK_SETTINGS[name]))
    row("The same again, after the next four", last := phenolens("run", fresh(here), *inputs))
    for name, ((once, _), (again, scheduler)) in spread.items():
        overhead = (once.wall + again.wall) / (first.wall + last.wall) - 1
        walls, shares = f"{once.wall:.1f}, {again.wall:.1f}", f"Command {again.cpu:.1f}, scheduler {scheduler:.1f}"
        print(f"| On two Dask workers with {name}, twice | {walls} | {shares} | | {overhead:+.1%} |")
    killed, _ = on_dask(there, inputs, {}, kill_after=first.wall / 2)
    if not apart(same_cells, here, there):
        sys.exit("The cells differ after a worker was killed.")
    print(f"| With one worker killed half way, which Dask starts again | {killed.wall:.1f} | | | The same cell table |")
    for study in (here, there):
        shutil.rmtree(study)


TRIALS = {trial.__name__: trial for trial in (slide, segmenting, plate, studies, cluster)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*")
    parser.add_argument("--share", type=float, default=1)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Trial | Wall, s | CPU, s | Peak, MB | |\n|---|---|---|---|---|")
    for name in options.trials or TRIALS:
        TRIALS[name](options.folder, options.share)
