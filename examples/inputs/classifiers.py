import polars as pl

import phenolens


def prepare(data):
    cells = pl.read_csv(data / "tissue/labelled-tables/mibi_dcis_risom.csv.gz", n_rows=4000)
    cells = cells.filter(pl.len().over("CellType") > 200).sample(1400, shuffle=True, seed=0)
    phenolens.add("study", phenolens.Inputs(cells=cells[:1100]))
    phenolens.add("other-study", phenolens.Inputs(cells=cells[1100:]))
