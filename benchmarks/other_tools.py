"""The time and memory of taking in CellProfiler's tables at two sizes, and of each export of a slide's cells.

    python benchmarks/other_tools.py FOLDER [--fields 40] [--cells 40000]

The inputs are made up, and written to FOLDER.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from costs import Cost, phenolens

from phenolens.simulate import Tissue

CELLS_IN_A_FIELD, FEATURES = 150, 600


def write_export(folder: Path, fields: int) -> float:
    """Three compartments, a file each. Returns their megabytes."""
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"ImageNumber": range(1, fields + 1)}).write_csv(folder / "Image.csv")
    image, number = np.divmod(np.arange(fields * CELLS_IN_A_FIELD), CELLS_IN_A_FIELD)
    values = pl.DataFrame(np.random.default_rng(0).random((len(image), FEATURES)), orient="row")
    for name, parents in {"Nuclei": [], "Cells": ["Nuclei"], "Cytoplasm": ["Cells", "Nuclei"]}.items():
        ids = {"ImageNumber": image + 1, "ObjectNumber": number + 1} | {f"Parent_{own}": number + 1 for own in parents}
        pl.DataFrame(ids).hstack(values).write_csv(folder / f"{name}.csv")
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


def show(title: str, cost: Cost) -> None:
    print(f"| {title} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fields", type=int, default=40)
    parser.add_argument("--cells", type=int, default=40_000)
    given = parser.parse_args()
    study = given.folder / "study"
    print("| Work | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    for fields in (given.fields, 4 * given.fields):
        size = write_export(given.folder / f"export-{fields}", fields)
        shutil.rmtree(study, ignore_errors=True)
        show(f"`add`, {size:,.0f} MB of CellProfiler's CSV", phenolens("add", study, given.folder / f"export-{fields}"))
    shutil.rmtree(study)
    side = round(19 * given.cells**0.5)
    slide = Tissue(side, side, markers=8, cells=given.cells).write(given.folder / "slide")
    phenolens("run", study, slide.image, "--mask", slide.cell_mask, "--nuclei-mask", slide.nuclei_mask)
    for ending in ("parquet", "h5ad", "geojson"):
        cost = phenolens("export", study, "cells", "-o", given.folder / f"cells.{ending}")
        show(f"`export`, about {given.cells:,} cells as .{ending}", cost)


if __name__ == "__main__":
    main()
