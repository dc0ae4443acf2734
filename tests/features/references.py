"""The two fields that CellProfiler measured."""

import numpy as np
import polars as pl
import tifffile

FIELDS = {
    "phenix": (
        "phenix-field/images/orig/r03c03f03p01-ch{}sk1fk1fl1.tiff",
        {"DNA": 5, "ER": 2, "RNA": 6, "AGP": 3, "Mito": 4},
    ),
    "examplehuman": (
        "cellprofiler-examplehuman/AS_09125_050116030001_D03f00d{}.tif",
        {"DNA": 0, "PH3": 1, "CellBody": 2},
    ),
}


def reference_field(data, name):
    pattern, channels = FIELDS[name]
    folder = data / "screens" / "cellprofiler-reference" / name
    pixels = np.stack([tifffile.imread(data / "screens" / pattern.format(n)) for n in channels.values()])
    return folder, list(channels), pixels, tifffile.imread(folder / "cells.tif"), tifffile.imread(folder / "nuclei.tif")


def one_way_up(table):
    """A level cell's orientation is both -pi/2 and pi/2, and the BLAS library's rounding picks one, in mcquant too."""
    angle = pl.col("Orientation")
    return table.with_columns(pl.when(angle < 1e-12 - np.pi / 2).then(-angle).otherwise(angle).alias("Orientation"))
