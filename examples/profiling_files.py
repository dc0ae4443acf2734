"""Small simulated plates of cells, for the pages on profiling."""

import numpy as np
import polars as pl

FEATURES = [
    "Cells_AreaShape_Area",
    "Cells_Intensity_IntegratedIntensity_Mito",
    *(f"Cells_Texture_{n}" for n in range(8)),
]
MECHANISMS = {"taxol": "tubulin", "colchicine": "tubulin", "etoposide": "DNA", "cisplatin": "DNA", "AZ-1": None}
_CELLS = 12


def plate_map():
    """Three plates of eight controls, and five compounds at two doses, each plate in its own order."""
    random, wells = np.random.default_rng(0), [f"{row}{column:02}" for row in "ABC" for column in range(1, 7)]
    held = [("DMSO", 0)] * 8 + [(compound, dose) for compound in MECHANISMS for dose in (1, 3)]
    rows = [
        (f"plate{plate}", well, *each, 1 + plate // 3)
        for plate in (1, 2, 3)
        for well, each in zip(random.permutation(wells), held, strict=True)
    ]
    return pl.DataFrame(rows, ["plate", "well", "compound", "dose", "week"], orient="row")


def cells():
    """Each well's cells, with its row of the plate map and its mechanism."""
    random, wells = np.random.default_rng(1), plate_map()
    rows = wells[np.arange(wells.height).repeat(_CELLS)].with_row_index("CellID", 1)
    rows = rows.with_columns(moa=pl.col("compound").replace_strict(MECHANISMS, default=None))
    effects = {name: random.normal(size=len(FEATURES)) for name in ("tubulin", "DNA", None)}
    values = 10 + random.normal(size=(rows.height, len(FEATURES)))
    values += [dose * effects[moa] for dose, moa in rows.select("dose", "moa").rows()]
    return rows.hstack(pl.DataFrame(values, FEATURES))


def wells():
    """The cells' medians."""
    described = ["plate", "well", "compound", "dose", "moa"]
    return cells().group_by(described, maintain_order=True).agg(pl.median(*FEATURES))


def write_plates():
    """`plate1.parquet` to `plate3.parquet`, with a row for each cell."""
    for (plate,), own in cells().partition_by("plate", as_dict=True).items():
        own.drop("week").write_parquet(f"{plate}.parquet")
