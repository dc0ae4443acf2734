import polars as pl
from tissue_files import spleen


def prepare(data):
    spleen(data)
    pl.DataFrame({"CellID": [1, 2, 3], "phenotype": ["T cell", "B cell", "T cell"]}).write_csv("phenotypes.csv")
