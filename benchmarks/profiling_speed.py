"""Profiling's steps beside pycytominer, from table to table, and the memory that aggregating a large plate takes.

python benchmarks/profiling_speed.py speed [--scale 1] [--only sphere]
python benchmarks/profiling_speed.py memory [--scale 1] [--row-groups 16] [--keep FOLDER]

Times are CPU seconds on one thread, with the same pandas table as input. `--scale` multiplies the number of values.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pycytominer
from threadpoolctl import threadpool_limits

from phenolens.profiling import aggregate, normalise, select, sphere

WELLS = np.array([f"{row}{column:02}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)])
CONTROLS, QUERY = "role=control", "Metadata_role == 'control'"
OPERATIONS = ["drop_na_columns", "variance_threshold", "frequency_threshold", "blocklist", "correlation_threshold"]
MISSING = 0.01


def names(count: int) -> list[str]:
    return [f"Cells_Texture_Feature_{number}" for number in range(count)]


def cells(rows: int, features: int) -> pd.DataFrame:
    """One plate, in no order."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((features, rows)).T, columns=names(features), copy=False)
    table.insert(0, "Metadata_Well", rng.choice(WELLS, rows))
    table.insert(0, "Metadata_Plate", "P1")
    return table


def wells(rows: int, features: int) -> pd.DataFrame:
    """A tenth are controls. Features come in families of ten, some of which correlate above 0.9."""
    rng = np.random.default_rng(0)
    families = rng.normal(size=(features // 10 + 1, rows)).repeat(10, axis=0)[:features]
    values = families + rng.uniform(0.2, 1.5, (features, 1)) * rng.normal(size=(features, rows))
    table = pd.DataFrame(values.T, columns=names(features), copy=False)
    table.insert(0, "Metadata_role", np.where(np.arange(rows) % 10, "sample", "control"))
    return table


def punched(table: pd.DataFrame) -> pd.DataFrame:
    """With some values missing."""
    features = table.filter(like="Cells_", axis=1)
    values = features.to_numpy().T.copy()
    values.flat[np.random.default_rng(1).integers(values.size, size=int(MISSING * values.size))] = np.nan
    return pd.concat([table.drop(columns=features.columns), pd.DataFrame(values.T, columns=features.columns)], axis=1)


def cases(scale: float) -> Iterator[tuple[str, bool, Callable[[], pl.DataFrame], Callable[[], pd.DataFrame]]]:
    table = cells(200_000, round(1000 * scale))
    for gaps in (False, True):
        yield "aggregate", gaps, partial(aggregate, table), partial(pycytominer.aggregate, table)
        table = table if gaps else punched(table)
    table = wells(round(4000 * scale**0.5), round(3000 * scale**0.5))
    for gaps in (False, True):
        peer = partial(pycytominer.normalize, table, samples=QUERY, method="mad_robustize")
        yield "normalise", gaps, partial(normalise, table, controls=CONTROLS), peer
        yield "select", gaps, partial(select, table), partial(pycytominer.feature_select, table, operation=OPERATIONS)
        # pycytominer refuses missing values here, so it is given them filled in, and that is not timed.
        filled = table.fillna(table.query(QUERY).mean(numeric_only=True)).copy() if gaps else table
        peer = partial(pycytominer.normalize, filled, samples=QUERY, method="spherize")
        yield "sphere", gaps, partial(sphere, table, controls=CONTROLS, epsilon=1e-6), peer
        table = table if gaps else punched(table)


def timed(function: Callable[[], pl.DataFrame | pd.DataFrame], repeats: int) -> tuple[float, np.ndarray]:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        table = function()
        seconds.append(time.process_time() - start)
    return min(seconds), table[[name for name in table.columns if name.startswith("Cells_")]].to_numpy()


def speed(scale: float, only: str | None) -> None:
    warnings.simplefilter("ignore")
    print("| Step | Missing | pycytominer, s | Phenolens, s | Ratio | Greatest difference |\n" + "|---" * 6 + "|")
    totals = {False: np.zeros(2), True: np.zeros(2)}
    for step, gaps, ours, theirs in cases(scale):
        if only in (None, step):
            (peer, expected), (own, found) = timed(theirs, 1 if step in ("select", "sphere") else 2), timed(ours, 2)
            difference = np.nanmax(abs(found - expected)) if found.shape == expected.shape else np.inf
            totals[gaps] += peer, own
            print(f"| {step} | {MISSING * gaps:.0%} | {peer:.2f} | {own:.2f} | {peer / own:.1f} | {difference:.0e} |")
    for gaps, (peer, own) in totals.items():
        print(f"| together | {MISSING * gaps:.0%} | {peer:.2f} | {own:.2f} | {peer / own:.1f} | |")
    print("\nWith missing values the spheres differ a little: pycytominer's SDs count the values filled in for it.")


def write_plate(path: Path, rows: int, features: int, row_groups: int) -> None:
    """Every row group holds cells of every well. Columns are shifted views of one array, which is quick to make."""
    rng, height = np.random.default_rng(0), rows // row_groups
    schema = pa.schema([("Metadata_Well", pa.string()), *((name, pa.float32()) for name in names(features))])
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False, write_statistics=False) as file:
        for _ in range(row_groups):
            noise = pa.array(rng.random(height + features, np.float32))
            columns = [pa.array(rng.choice(WELLS, height)), *(noise.slice(start, height) for start in range(features))]
            file.write_table(pa.table(columns, schema=schema), row_group_size=height)


def memory(scale: float, row_groups: int, folder: Path) -> None:
    rows, features = 1_000_000, round(3000 * scale)
    path, output = folder / f"plate-{features}-{row_groups}.parquet", folder / "profiles.parquet"
    if not path.exists():
        write_plate(path, rows, features, row_groups)
    code = "import sys; from phenolens.profiling import aggregate; aggregate(sys.argv[1]).write_parquet(sys.argv[2])"
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, "-c", code, path, output]) as child:
        watched = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.005)
    seconds, last = time.perf_counter() - start, names(features)[-1]
    exact = pl.read_parquet(path, columns=["Metadata_Well", last]).cast({last: pl.Float64})
    exact = exact.group_by("Metadata_Well").median().sort("Metadata_Well")
    difference = (exact[last] - pl.read_parquet(output)[last]).abs().max()
    print(
        f"{rows:,} cells x {features:,} features in {row_groups} row groups ({path.stat().st_size / 1e9:.1f} GB): "
        f"{seconds:.0f} s, {peak / 1e9:.2f} GB at most; medians within {difference:.0e} of polars'."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=["aggregate", "normalise", "select", "sphere"])
    parser.add_argument("--row-groups", type=int, default=16)
    parser.add_argument("--keep", type=Path, help="A folder in which the plate is kept for another run.")
    options = parser.parse_args()
    if options.what == "speed":
        with threadpool_limits(1):
            speed(options.scale, options.only)
    else:
        with tempfile.TemporaryDirectory() as folder:
            memory(options.scale, options.row_groups, options.keep or Path(folder))


if __name__ == "__main__":
    main()
