"""Against the tables of mcquant and CellProfiler on real images."""

import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens.features import measure

TISSUES = ["imc-spleen/ROI002", "imc-spleen/ROI004", "mif-13plex-core/core", "mif-5plex-dense/image"]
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


@pytest.mark.parametrize("name", TISSUES)
def test_markers_are_mcquants_on_every_row(data, name):
    stem = data / "tissue" / name
    expected = pl.read_csv(f"{stem}_mcquant.csv")
    pixels, mask = tifffile.imread(f"{stem}.ome.tif"), tifffile.imread(f"{stem}_mask.tif")
    table = measure(pixels, mask, channels=expected.columns[1:-9])
    assert table.columns[4:] == expected.columns[1:]
    assert table["Metadata_Label"].to_list() == expected["CellID"].to_list()
    for column in expected.columns[1:]:
        np.testing.assert_allclose(table[column], expected[column], rtol=1e-6, atol=1e-12, err_msg=column)


@pytest.mark.parametrize("name", FIELDS)
def test_basic_is_cellprofilers_on_every_object(data, name):
    pattern, channels = FIELDS[name]
    folder = data / "screens" / "cellprofiler-reference" / name
    pixels = np.stack([tifffile.imread(data / "screens" / pattern.format(n)) for n in channels.values()])
    cells, nuclei = tifffile.imread(folder / "cells.tif"), tifffile.imread(folder / "nuclei.tif")
    table = measure(pixels, cells, nuclei, channels=list(channels), features="basic")
    for compartment in ("Nuclei", "Cells", "Cytoplasm"):
        expected = pl.read_csv(folder / f"{compartment}.csv.gz", infer_schema_length=None)
        expected = expected.select(pl.col("^(AreaShape|Intensity|Location)_.*$"))
        expected = expected.drop(pl.col("^.*(Zernike|Moment|Inertia|Location_Center_).*$"))
        ours = table.select(pl.col(f"^{compartment}_.*$").name.map(lambda name: name.split("_", 1)[1]))
        assert sorted(ours.columns) == sorted(expected.columns)
        for column in expected.drop(pl.col("^Location_MaxIntensity_[XY].*$")).columns:
            np.testing.assert_allclose(ours[column], expected[column], rtol=1e-4, atol=1e-6, err_msg=column)
        for plane, channel in zip(pixels, channels, strict=True):  # Either may pick any of equal pixels.
            peaks = [
                plane[tuple(side[f"Location_MaxIntensity_{axis}_{channel}"].cast(int) for axis in "YX")]
                for side in (ours, expected)
            ]
            assert np.array_equal(*peaks)
