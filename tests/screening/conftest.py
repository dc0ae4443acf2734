import numpy as np
import polars as pl
import pytest

from phenolens import Inputs, add

CELLS = 40


@pytest.fixture
def study_of(tmp_path):
    """A study from wells with a `score`, which becomes log2 (Nuc / Cyto) of their cells. Other columns are the map."""

    def make(wells, *, cells=CELLS, spread=0.1):
        random = np.random.default_rng(0)
        keys = [name for name in ("plate", "well", "time") if name in wells.columns]
        each = wells[np.arange(wells.height).repeat(cells)]
        cytoplasm = random.lognormal(3, 0.4, each.height)
        ratio = 2 ** (each["score"].to_numpy() + random.normal(0, spread, each.height))
        table = each.select(keys).with_columns(
            Nuc=cytoplasm * ratio, Cyto=cytoplasm, Size=random.normal(9, 1, len(ratio))
        )
        table.filter(pl.col("Nuc").is_not_nan()).write_parquet(tmp_path / "cells.parquet")
        described = wells.drop("score", "row", "column", "hit", strict=False)
        add(tmp_path / "study", Inputs(tmp_path / "cells.parquet", samples=described))
        return tmp_path / "study"

    return make


@pytest.fixture
def series():
    """Controls in columns 1 and 12. Rows A and B have an EC50 of 30 nM, and C and D a compound that does nothing."""
    rows = []
    for row in "ABCD":
        rows += [(f"{row}01", "DMSO", "0.0", None, 0.0), (f"{row}12", "Pos", "1", "uM", 2.0)]
        for column, dose in enumerate(np.geomspace(1, 512, 10), start=2):
            acts = row in "AB"
            described = ("=1+1", f"{dose:g}", "nM") if acts else ("<b>", f"{dose / 1000:g}", "uM")
            rows.append((f"{row}{column:02d}", *described, 2 * acts / (1 + (30 / dose) ** 2)))
    return pl.DataFrame(rows, ["well", "compound", "dose", "unit", "score"], orient="row").with_columns(
        plate=pl.lit("P")
    )
