"""How quickly the workbench answers on a slide of 1,000,000 cells and 40 markers.

python benchmarks/workbench.py FOLDER [--requests 100]

The slide is made once, and kept in FOLDER. It is one simulated block, repeated: its compressed tiles stand
in many places, its labels are offset, and its measured table is jittered. Each request goes over
HTTP to `phenolens view`, with parameters that the server has not seen. The percentiles are of one session, in
the order printed; the first time is that of a request to a server of its own. Both servers have first
been warmed up, as the page does once it has drawn the first image.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from repeated import TILE, write_slide
from serving import chromium, first_image_drawn, serve

import phenolens
from phenolens.simulate import Tissue

REPEATS, BLOCK_CELLS, MARKERS = 20, 2500, 40
SIDE = TILE * REPEATS
IMAGE = "slide"


def make_study(folder):
    tissue = Tissue(TILE, TILE, cells=BLOCK_CELLS, markers=MARKERS, nucleus_diameter=6)
    files = tissue.write(folder / "block", pyramid=False)
    image, mask, table = folder / f"{IMAGE}.ome.tif", folder / f"{IMAGE}_mask.tif", folder / f"{IMAGE}.parquet"
    write_slide(image, mask, tissue, REPEATS)
    measure = ["quantify", files.image, "--mask", files.cell_mask, "-o", folder / "block.csv"]
    subprocess.run([sys.executable, "-m", "phenolens", *measure], check=True, capture_output=True)
    measured, rng = pl.read_csv(folder / "block.csv"), np.random.default_rng(0)
    blocks = pl.DataFrame({"block": range(REPEATS**2)}).join(measured, how="cross")
    blocks.with_columns(
        pl.col("CellID") + pl.col("block") * BLOCK_CELLS,
        pl.col("X_centroid") + pl.col("block") % REPEATS * TILE,
        pl.col("Y_centroid") + pl.col("block") // REPEATS * TILE,
        *(pl.col(name) * rng.lognormal(0, 0.1, blocks.height) for name in tissue.channels),
    ).drop("block").write_parquet(table)
    phenolens.add(folder / "study", phenolens.Inputs(image, mask=mask, cells=table))


def kept_study(folder):
    """In a folder of its own, since other benchmarks keep a slide too."""
    if not (study := folder / "million-cells" / "study").exists():
        make_study(study.parent)
    return study


def requests(client):
    """For each kind of request: its target in ms, if it has one, and a function that sends a fresh one."""
    rng, columns = np.random.default_rng(0), client.get("/columns").json()
    markers = columns["markers"]
    tiles = [itertools.cycle(rng.permutation(REPEATS**2).tolist()) for _ in range(2)]

    def tile(path, places, **more):
        row, column = divmod(next(places), REPEATS)
        return client.get(path, params={"image": IMAGE, "level": 0, "row": row, "column": column, **more})

    def some_range():
        """Anything from nearly all cells to a few."""
        return {"kind": "range", "feature": rng.choice(markers), "low": rng.uniform(100, 800)}

    def lasso(centre, radius):
        turns = np.linspace(0, 2 * np.pi, 200, endpoint=False)
        reach = radius * rng.uniform(0.3, 1) * (1 + 0.2 * np.sin(5 * turns))
        return (centre + np.c_[np.cos(turns), np.sin(turns)] * reach[:, None]).tolist()

    def region():
        return {"kind": "region", "image": IMAGE, "points": lasso(rng.uniform(0.3, 0.7, 2) * SIDE, SIDE / 2)}

    def shape():
        x, y = rng.choice(markers[:4], 2, replace=False)
        return {"kind": "shape", "x": x, "y": y, "x_scale": "log", "y_scale": "log", "points": lasso(6, 2)}

    def selected():
        return {"show": "selection", "selection": some_range()}

    def page():
        order = {"sort": rng.choice(markers), "descending": bool(rng.integers(2)), "start": int(rng.integers(900_000))}
        return client.post("/table/page", json={"scope": {}, "columns": markers[:20], "count": 100, **order})

    def post(path, **body):
        return client.post(path, json=body)

    return {
        "Image tile": (15, lambda: tile("/image/tile", tiles[0], channel=rng.integers(MARKERS))),
        "Label tile": (15, lambda: tile("/image/cell-tile", tiles[1])),
        "All ridges for a selection": (150, lambda: post("/ridges", scope=selected())),
        "Range selection": (50, lambda: post("/selection", selection=some_range())),
        "Polygon in the image": (50, lambda: post("/selection", selection=region())),
        "Polygon in a plot": (50, lambda: post("/selection", selection=shape())),
        "Sorted table page": (100, page),
        "Profile card": (None, lambda: post("/card", recipe=some_range(), parent=0)),
        "Scatter of 4 markers": (None, lambda: post("/cloud", scope=selected(), features=markers[:4], most=15_000)),
        "Gate trial": (
            None,
            lambda: post("/gating/trial", scope={}, feature=markers[2], threshold=some_range()["low"]),
        ),
    }


def milliseconds(send):
    start = time.perf_counter()
    send().raise_for_status()
    return 1000 * (time.perf_counter() - start)


def warm_up(client):
    return milliseconds(lambda: client.post("/warm-up"))


def first_image_served(study):
    start = time.perf_counter()
    with serve(study) as (_, client, _):
        top = len(client.get("/image", params={"image": IMAGE}).json()["levels"]) - 1
        client.get("/image/contrast", params={"image": IMAGE, "channel": 0}).raise_for_status()
        place = {"level": top, "row": 0, "column": 0, "channel": 0}
        client.get("/image/tile", params={"image": IMAGE, **place}).raise_for_status()
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--requests", type=int, default=100)
    arguments = parser.parse_args()
    study = kept_study(arguments.folder)
    cells = len(phenolens.Workspace(study).now().cells)
    print(f"{cells:,} cells and {MARKERS} markers on a slide of {SIDE:,} pixels square:\n")
    print("| Request | First, ms | Median, ms | 95th percentile, ms | Target, ms |\n|---|---|---|---|---|")
    with serve(study) as (_, client, peak):
        print(f"| Warming up, in the background | {warm_up(client):.0f} | | | |")
        for name, (target, send) in requests(client).items():
            with serve(study) as (_, fresh, _):
                warm_up(fresh)
                first = milliseconds(requests(fresh)[name][1])
            rest = [milliseconds(send) for _ in range(arguments.requests)]
            print(f"| {name} | {first:.0f} | {np.median(rest):.1f} | {np.percentile(rest, 95):.1f} | {target or ''} |")
        shutil.rmtree(study / "projections", ignore_errors=True)
        pca = milliseconds(lambda: client.post("/projection", json={"method": "PCA"}))
        print(f"| PCA of all cells | {pca:.0f} | | | |")
    served = np.median([first_image_served(study) for _ in range(3)])
    with chromium() as browser:
        drawn = np.median([first_image_drawn(study, browser) for _ in range(3)])
    print(f"\nThe server peaks at {peak[0] / 1e6:,.0f} MB. From `phenolens view`, the first tile is served in")
    print(f"{served:.1f} s, and drawn in Chromium with no GPU in {drawn:.1f} s (medians of three).")


if __name__ == "__main__":
    main()
