"""Three plates of simulated cells: as a study, and as tables of wells with a plate map."""

import polars as pl
from profiling_files import FEATURES, MECHANISMS, cells, plate_map, wells

import phenolens


def prepare(data):
    cells().select("plate", "well", "CellID", *FEATURES).write_parquet("cells.parquet")
    phenolens.add("study", phenolens.Inputs("cells.parquet", samples=plate_map()))
    plate_map().write_excel("map.xlsx")
    pl.DataFrame({"compound": list(MECHANISMS), "moa": list(MECHANISMS.values())}).write_csv("mechanisms.csv")
    for (plate,), own in wells().partition_by("plate", as_dict=True).items():
        own.select("well", *FEATURES).write_csv(f"{plate}.csv")
    return {"wells": wells()}
