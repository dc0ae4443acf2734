"""How many cells of each class a well has. A main class counts its subclasses' cells too."""

import numpy as np
import polars as pl

from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.screening.controls import ROLE
from phenolens.screening.design import ASSAY, DOSE, GENE, TREATMENT, UNIT
from phenolens.screening.layout import KEYS
from phenolens.screening.well_cells import WellReader


def count_classes(reader: WellReader, wells: pl.DataFrame, labelling: Labelling) -> pl.DataFrame:
    """A row for each well and class, with its `cells` and their `share` of the well's cells that have a class."""
    size = len(labelling.classes)
    own = np.array([np.bincount(codes[codes != NONE], minlength=size) for codes in reader.classes(wells, labelling)])
    names, lineages = list(labelling.outline()), list(map(labelling.lineage, labelling.classes))
    counts = own @ np.array([[name in lineage for name in names] for lineage in lineages])
    totals = own.sum(axis=1, keepdims=True)
    table = wells.select(*KEYS, ASSAY, TREATMENT, DOSE, UNIT, GENE, ROLE)
    return table.join(pl.DataFrame({"class": names}), how="cross", maintain_order="left_right").with_columns(
        cells=counts.ravel(), share=pl.Series((counts / np.where(totals, totals, np.nan)).ravel(), nan_to_null=True)
    )
