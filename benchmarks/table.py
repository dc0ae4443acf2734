"""How long the server takes over a page of the table, a profile card and the tree.

    python benchmarks/table.py FOLDER [--cells 1000000] [--markers 40]

A study of random cells is written to FOLDER once. Times are from request to parsed reply, over loopback.
"""

import argparse
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from phenolens import Inputs, Workspace, add, view
from phenolens.phenotyping.recipes import Range

ROWS, COLUMNS = 128, 16


def make_study(folder: Path, cells: int, markers: list[str]) -> None:
    random = np.random.default_rng(0)
    values = {name: random.lognormal(6, 1, cells) for name in markers}
    places = {name: random.uniform(0, 30_000, cells) for name in ("X_centroid", "Y_centroid")}
    add(folder, Inputs(cells=pl.DataFrame({"CellID": np.arange(1, cells + 1), **values, **places})))
    work = Workspace(folder)
    for name in markers[-10:]:
        work.add_node(name, Range(feature=name, low=400))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--markers", type=int, default=40)
    options = parser.parse_args()
    markers = [f"M{number}" for number in range(options.markers)]
    if not options.folder.exists():
        make_study(options.folder, options.cells, markers)

    def page(sort: str | None, start: int = 0) -> tuple[str, dict]:
        request = {"scope": {}, "columns": markers[:COLUMNS], "start": start, "count": ROWS}
        return "/table/page", request | {"sort": sort, "descending": True}

    ranges = [{"kind": "range", "feature": name, "low": 300} for name in markers]
    starts = range(0, options.cells, options.cells // 100)
    trials = {
        "The table's first page": [page(None)],
        "A page, first sort of its column": [page(name) for name in markers],
        "A page, already sorted": [page(markers[0], start) for start in starts],
        "The first profile card": [("/card", {"recipe": ranges[0], "parent": 0})],
        "A profile card of a new selection": [("/card", {"recipe": each, "parent": 0}) for each in ranges[1:]],
        "A tree of 10 nodes with a selection": [("/tree", {"selection": each}) for each in ranges],
    }
    print("| Request | Times | Median, ms | 95th percentile, ms |\n|---|---|---|---|")
    with view(options.folder, port=0, browser=False) as workbench:
        address, token = workbench.url.split("/?token=")
        headers = {"Authorization": f"token {token}"}
        with httpx.Client(base_url=f"{address}/api", headers=headers, trust_env=False, timeout=60) as client:
            for title, requests in trials.items():
                times = []
                for path, body in requests:
                    start = time.perf_counter()
                    client.post(path, json=body).raise_for_status().json()
                    times.append(1000 * (time.perf_counter() - start))
                print(f"| {title} | {len(times)} | {np.median(times):.0f} | {np.percentile(times, 95):.0f} |")


if __name__ == "__main__":
    main()
