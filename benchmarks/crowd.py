"""Eight browsers on one workbench, while it trains a classifier.

    python benchmarks/crowd.py FOLDER [--minutes 5] [--model auto]

The study is a copy of that of `workbench.py`, with a million cells, which is made once and kept in FOLDER.

Each browser shows three channels and the cells' outlines. It moves every 1 to 3 s, to any place and zoom, and asks for
the 4 to 12 tiles of one to three places, six at a time. After one move in four it selects cells by a range or a lasso,
which takes three requests at once. It asks for the status every 0.3 s, as the page does during a job. Training, on
20,000 labelled cells with the default settings, starts again whenever it ends. The clients share the server's machine.
"""

import argparse
import shutil
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from serving import serve
from workbench import IMAGE, SIDE, kept_study

from phenolens import Workspace
from phenolens.phenotyping.recipes import Ranked

BROWSERS, CONNECTIONS, CHANNELS, PERIODS = 8, 6, 3, 5
POLL_SECONDS = 0.3


class Crowd:
    def __init__(self, client, model):
        self.client, self.stopped, self.errors = client, threading.Event(), []
        self.milliseconds, self.trained = defaultdict(list), 0
        self.training = {"labels": "kind", "model": model, "brief": model != "auto"}
        self.image = client.get("/image", params={"image": IMAGE}).json()
        self.markers = client.get("/columns").json()["markers"]

    def ask(self, kind, path, body=None, **query):
        start = time.perf_counter()
        try:
            reply = self.client.request("POST" if body else "GET", path, params=query, json=body).raise_for_status()
        except httpx.HTTPError as error:
            self.errors.append(f"{path}: {error!r}")
            return None
        self.milliseconds[kind].append(1000 * (time.perf_counter() - start))
        return reply

    def browse(self, seed):
        rng = np.random.default_rng(seed)
        channels = rng.choice(len(self.image["channels"]), CHANNELS, replace=False).tolist()
        with ThreadPoolExecutor(CONNECTIONS) as connections:
            while not self.stopped.wait(rng.uniform(1, 3)):
                list(connections.map(lambda send: send(), self.move(rng, channels)))
                if rng.random() < 0.25:
                    list(connections.map(lambda send: send(), self.selection(rng)))

    def move(self, rng, channels):
        """Half of the moves are at full resolution, a quarter at the next level, and so on."""
        level = min(rng.geometric(0.5), len(self.image["levels"])) - 1
        across = -(-self.image["levels"][level]["width"] // self.image["tile_size"])
        column, row = rng.integers(across, size=2).tolist()
        for step in range(rng.integers(1, 4)):
            place = {"image": IMAGE, "level": level, "column": (column + step) % across, "row": row}
            yield from (partial(self.ask, "Tile", "/image/tile", channel=each, **place) for each in channels)
            yield partial(self.ask, "Tile", "/image/cell-tile", **place)

    def selection(self, rng):
        turns = np.linspace(0, 2 * np.pi, 100, endpoint=False)
        lasso = rng.uniform(0.3, 0.7, 2) * SIDE + np.c_[np.cos(turns), np.sin(turns)] * rng.uniform(0.02, 0.3) * SIDE
        recipes = [
            {"kind": "range", "feature": rng.choice(self.markers), "low": rng.uniform(100, 800)},
            {"kind": "region", "image": IMAGE, "points": lasso.tolist()},
        ]
        ask = partial(self.ask, "Selection", body={"selection": recipes[rng.integers(2)]})
        return partial(ask, "/selection"), partial(ask, "/tree"), partial(ask, "/overlay/states", image=IMAGE)

    def poll(self):
        while not self.stopped.wait(POLL_SECONDS):
            self.ask("Status", "/status")

    def train(self):
        while not self.stopped.is_set():
            job = self.client.post("/models", json=self.training | {"seed": self.trained}).raise_for_status().json()
            while job["state"] == "running" and not self.stopped.wait(POLL_SECONDS):
                job = next(each for each in self.client.get("/status").json()["jobs"] if each["id"] == job["id"])
            self.trained += job["state"] == "done"
            self.errors += [job["reason"]] * (job["state"] == "failed")


def labelled_copy(folder):
    study = kept_study(folder)
    shutil.rmtree(copy := study.with_name("crowded"), ignore_errors=True)
    work = Workspace(shutil.copytree(study, copy))
    for marker in work.now().cells.markers[1:5]:
        work.label(Ranked(column=marker, stop=5000), "kind", marker)
    return copy


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--model", default="auto", help="A quick one, such as logistic, is trained many times.")
    options = parser.parse_args()
    with serve(labelled_copy(options.folder)) as (_, client, peak), ThreadPoolExecutor(2 * BROWSERS + 1) as pool:
        crowd, peaks = Crowd(client, options.model), []
        client.post("/warm-up").raise_for_status()
        if crowd.image["wants_building"]:  # As the first page to open the study has it done.
            client.post("/image/levels", params={"image": IMAGE}).raise_for_status()
            while client.get("/status").json()["jobs"][-1]["state"] == "running":
                time.sleep(POLL_SECONDS)
        running = [pool.submit(crowd.train)]
        running += [
            each for seed in range(BROWSERS) for each in (pool.submit(crowd.browse, seed), pool.submit(crowd.poll))
        ]
        try:
            for _ in range(PERIODS):
                peak[0] = 0
                time.sleep(60 * options.minutes / PERIODS)
                peaks.append(peak[0])
        finally:
            crowd.stopped.set()
        for each in running:
            each.result()
    print("| Request | Count | Median, ms | 95th percentile, ms | Slowest, ms |\n|---|---|---|---|---|")
    for kind, times in sorted(crowd.milliseconds.items(), reverse=True):
        print(
            f"| {kind} | {len(times):,} | "
            + " | ".join(f"{x:,.0f}" for x in np.percentile(times, [50, 95, 100]))
            + " |"
        )
    print(
        f"\nThe server's peak memory in each fifth of the time: {', '.join(f'{each / 1e6:,.0f}' for each in peaks)} MB."
    )
    print(f"Models trained: {crowd.trained}. Errors: {len(crowd.errors)}.", *crowd.errors[:10], sep="\n")
    sys.exit(bool(crowd.errors))


if __name__ == "__main__":
    main()
