"""Against the tables of mcquant and CellProfiler on real images."""

import warnings
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import tifffile
from features.references import FIELDS, one_way_up, reference_field
from polars.testing import assert_frame_equal
from skimage.segmentation import relabel_sequential

from phenolens.features import measure

TISSUES = ["imc-spleen/ROI002", "imc-spleen/ROI004", "mif-13plex-core/core", "mif-5plex-dense/image"]


@pytest.mark.parametrize("name", TISSUES)
def test_markers_are_mcquants_on_every_row(data, name):
    stem = data / "tissue" / name
    expected = one_way_up(pl.read_csv(f"{stem}_mcquant.csv"))
    pixels, mask = tifffile.imread(f"{stem}.ome.tif"), tifffile.imread(f"{stem}_mask.tif")
    table = one_way_up(measure(pixels, mask, channels=expected.columns[1:-9]))
    assert table.columns[4:] == expected.columns[1:]
    assert table["Metadata_Label"].to_list() == expected["CellID"].to_list()
    for column in expected.columns[1:]:
        np.testing.assert_allclose(table[column], expected[column], rtol=1e-6, atol=1e-12, err_msg=column)


@pytest.mark.parametrize("name", FIELDS)
def test_full_is_cellprofilers_on_every_object(data, name):
    folder, channels, pixels, *masks = reference_field(data, name)
    table = measure(pixels, *masks, channels=channels, features="full")
    agreeing = columns = 0
    for compartment in ("Nuclei", "Cells", "Cytoplasm"):
        expected = pl.read_csv(folder / f"{compartment}.csv.gz", infer_schema_length=None)
        expected = expected.drop("ImageNumber", "ObjectNumber").cast(pl.Float64)
        ours = table.select(pl.col(f"^{compartment}_.*$").name.map(lambda name: name.split("_", 1)[1]))
        ours = ours.drop(pl.col("^(Context|Speckles)_.*$"))
        assert sorted(ours.columns) == sorted(expected.columns)
        for column in expected.columns:
            found, wanted = ours[column].to_numpy(), expected[column].to_numpy()
            agrees = np.allclose(found, wanted, rtol=1e-4, atol=1e-6, equal_nan=True)
            assert agrees or column.startswith(("Location_MaxIntensity_X", "Location_MaxIntensity_Y")), column
            agreeing, columns = agreeing + agrees, columns + 1
        for plane, channel in zip(pixels, channels, strict=True):  # Either may pick any of equal pixels.
            peaks = [
                plane[tuple(side[f"Location_MaxIntensity_{axis}_{channel}"].cast(int) for axis in "YX")]
                for side in (ours, expected)
            ]
            assert np.array_equal(*peaks)
    assert agreeing >= 0.98 * columns
    print(f"\n{name}: {agreeing} of {columns} columns agree")  # noqa: T201


def test_basic_is_a_part_of_full(data):
    _, channels, pixels, *masks = reference_field(data, "examplehuman")
    basic, full = (measure(pixels, *masks, channels=channels, features=name) for name in ("basic", "full"))
    assert basic.equals(full.select(basic.columns))


def test_floats_from_0_to_1_give_the_integers_features(data):
    _, channels, pixels, *masks = reference_field(data, "examplehuman")
    whole, floats = (
        measure(image, *masks, channels=channels, features="full").drop(pl.col("^.*Speckles.*$"))
        for image in (pixels, pixels / 255)
    )
    assert_frame_equal(whole, floats, rel_tol=1e-4, abs_tol=1e-4)


@pytest.mark.parametrize("name", FIELDS)
def test_costes_is_cp_measures_when_it_follows_cellprofiler(data, name):
    peer = pytest.importorskip("cp_measure.core._costes_compat")
    _, channels, pixels, cells, _ = reference_field(data, name)
    pixels, cells, scale = pixels[:3, :512, :512], cells[:512, :512], np.iinfo(pixels.dtype).max
    table = measure(pixels, cells, channels=channels[:3], features="full", costes=True)
    planes = dict(zip(channels, pixels / np.float32(scale), strict=False))
    for a, b in combinations(planes, 2):
        with warnings.catch_warnings(action="ignore"):
            expected = peer.image_costes(planes[a], planes[b], cells.astype(int), scale, "Faster")
        for pair, values in zip((f"{a}_{b}", f"{b}_{a}"), expected, strict=True):
            wanted = values[table["Metadata_Label"].to_numpy() - 1]
            np.testing.assert_allclose(table[f"Cells_Correlation_Costes_{pair}"], wanted, rtol=1e-4)


def test_a_field_of_odd_size_is_cp_measures_when_it_follows_cellprofiler(data):
    """Granularity stretches sides that are no multiple of 16, and a crop has other ties and roundings."""
    bulk = pytest.importorskip("cp_measure.bulk")
    _, _, pixels, cells, _ = reference_field(data, "examplehuman")
    plane, labels = pixels[2, 5:404, 30:391] / np.float32(255), relabel_sequential(cells[5:404, 30:391])[0].astype(int)
    table = measure(plane[None], labels, channels=["A"], features="full")
    spectrum = bulk.measuregranularity.get_granularity(labels, plane, resampling="cellprofiler")
    rings = bulk.measureobjectintensitydistribution.get_radial_distribution(
        labels, plane, center_tie_break="global_quicksort"
    )
    expected = {f"{name}_A": row for name, row in spectrum.items()}
    expected |= {name.replace("AtD_", "AtD_A_"): row for name, row in rings.items() if "FracAtD" in name}
    for name, row in expected.items():
        np.testing.assert_allclose(table[f"Cells_{name}"], row, rtol=1e-4, atol=1e-5, err_msg=name)
