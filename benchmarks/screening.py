"""Screens: how well hits are called on simulated plates, and the time and memory for 10,000,000 cells.

python benchmarks/screening.py calibration [--seeds 20]
python benchmarks/screening.py speed [--cells 10000000] [--keep FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenolens import Inputs, Workspace, add
from phenolens.columns import PLATE, TIME, WELL
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.recipes import InNode
from phenolens.screening.design import Design
from phenolens.screening.hits import call_hits
from phenolens.screening.layout import Layout
from phenolens.screening.normalising import normalise
from phenolens.simulate.screen import Screen

CASES = {
    "96 wells": Screen(),
    "384 wells": Screen(size=384, hits=8, controls=16),
    "2 controls a side": Screen(controls=2),
    "heavy tails": Screen(tails="heavy"),
    "skewed noise": Screen(tails="skewed"),
    "duplicate plates, heavy tails": Screen(replicates=2, tails="heavy"),
    "one plate": Screen(plates=1),
    "controls as the null, no gradients": Screen(gradient=0),
    "the same, 2 controls a side": Screen(gradient=0, controls=2),
    "the same, heavy tails": Screen(gradient=0, tails="heavy"),
}
READOUTS = {
    "ratio": ["--readout", "F0 / F1"],
    "hit rate": ["--classes", "Class", "--hits", "hit"],
    "learned": [],
}
FEATURES = 20


def called(screen: Screen) -> tuple[int, int, int]:
    """True hits called, false hits called, and hits planted."""
    truth, blank = screen.wells(), pl.lit(None, pl.String)
    wells = truth.rename({"plate": PLATE, "well": WELL, "compound": "treatment", "control_type": "role"})
    wells = wells.with_row_index("number").with_columns(
        **dict.fromkeys([TIME, "assay", "unit", "gene", "flags"], blank),
        dose=blank.cast(pl.Float64),
        cells=500,
        scored_cells=500,
        cell_sd=0.5,
        viability=1.0,
        seen=False,
    )
    design = Design(wells, Layout(wells, [], {}, []), [])
    normalised = normalise(wells, design, None if screen.gradient else "controls")[0]
    hits = set(call_hits(normalised, 0.05).treatments.filter("hit")["treatment"])
    planted = set(truth.filter("hit")["compound"])
    return len(hits & planted), len(hits - planted), len(planted)


def calibration(seeds: int) -> None:
    fresh = range(100, 100 + seeds)  # The null's constants were chosen on lower seeds.
    print("| Case | Hits found | Real false-discovery rate | Called with none planted, per screen |\n|---|---|---|---|")
    for name, screen in CASES.items():
        true, false, planted = np.array([called(replace(screen, seed=seed)) for seed in fresh]).T
        empty = np.mean([called(replace(screen, hits=0, seed=1000 + seed))[1] for seed in fresh])
        rates = false / np.maximum(true + false, 1)
        error = rates.std(ddof=1) / seeds**0.5
        print(
            f"| {name} | {true.sum() / planted.sum():.1%} | {rates.mean():.1%} ± {error:.1%} | {empty:.2f} |",
            flush=True,
        )


def make_study(folder: Path, cells: int) -> None:
    """Twenty plates of 384 wells, with a cell table for each."""
    random, wells = np.random.default_rng(0), Screen(size=384, hits=8, controls=16).wells()
    each, tables = cells // wells.height + 1, []
    for (plate,), own in wells.partition_by("plate", as_dict=True).items():
        values = random.lognormal(0, 0.4, (own.height * each, FEATURES))
        values[:, 0] *= 2 ** own["score"].to_numpy().repeat(each)
        places = own.select("plate", "well")[np.arange(own.height).repeat(each)]
        tables.append(folder.parent / f"{plate}.parquet")
        places.hstack(pl.DataFrame(values, [f"F{number}" for number in range(FEATURES)])).write_parquet(tables[-1])
    add(folder, Inputs(tables, samples=wells.select("plate", "well", "compound", "control_type")))
    for table in tables:
        table.unlink()
    work = Workspace(folder)
    now = work.now()
    codes = (now.values("F0") > 2 * now.values("F1")).astype(np.int32)
    classes = Assignment(np.arange(len(codes)), ["other", "hit"], codes)
    work.add_labelling(now, "Class", classes, method="threshold", settings={}, within=InNode())


def speed(study: Path, cells: int) -> None:
    if not study.exists():  # In another process, whose memory the measured ones do not inherit.
        subprocess.run([sys.executable, __file__, "make", "--keep", study, "--cells", str(cells)], check=True)
    print(
        f"| Read-out, {cells:,} cells of {FEATURES} features | Wall, s | CPU, s | Peak memory, GB |\n|---|---|---|---|"
    )
    command: list[str | Path] = [sys.executable, "-m", "phenolens", "screen", study, "-o", study.parent / "screened"]
    command += ["--positive", "control_type=positive", "--negative", "control_type=negative", "--treatment", "compound"]
    for name, options in READOUTS.items():
        start = time.perf_counter()
        with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, used = os.wait4(process.pid, 0)
        assert status == 0, f"{name} failed"
        cpu, wall = used.ru_utime + used.ru_stime, time.perf_counter() - start
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {used.ru_maxrss / 2**20:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["calibration", "speed", "make"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cells", type=int, default=10_000_000)
    parser.add_argument("--keep", type=Path, help="Where the study is made, and found again.")
    options = parser.parse_args()
    if options.what == "calibration":
        calibration(options.seeds)
    elif options.what == "make":
        make_study(options.keep, options.cells)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(options.keep or Path(scratch, "study"), options.cells)
