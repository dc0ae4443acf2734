"""Against scikit-image, SciPy and NumPy on random masks, and against values worked out on paper."""

from importlib import import_module
from itertools import product
from pkgutil import iter_modules

import numpy as np
import polars as pl
import pytest
from features.blobs import blobs
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.measure import regionprops
from skimage.segmentation import find_boundaries

import phenolens.features
from phenolens.errors import InputError
from phenolens.features import FEATURE_SETS, compile_kernels, measure
from phenolens.features.sorting import sort_within
from phenolens.kernels import Kernel

seeds = st.integers(0, 10_000)


def basic(pixels, cells, nuclei=None):
    return measure(pixels[None], cells, nuclei, channels=["A"], features="basic")


def check(row, prefix, expected, suffix=""):
    found = {name: row[f"{prefix}{name}{suffix}"] for name in expected}
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-6)


@given(seeds.map(blobs) | arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 2)))
def test_shapes_are_scikit_images(mask):
    markers, shapes = measure(mask[None], mask, channels=["A"]), basic(mask, mask)
    for region, row, more in zip(regionprops(mask), markers.to_dicts(), shapes.to_dicts(), strict=True):
        expected = {
            "X_centroid": region.centroid[1],
            "Y_centroid": region.centroid[0],
            "MajorAxisLength": region.axis_major_length,
            "MinorAxisLength": region.axis_minor_length,
            "Eccentricity": region.eccentricity,
            "Solidity": region.solidity,
            "Extent": region.extent,
            "Orientation": region.orientation,
        }
        check(row, "", expected)
        depths = ndimage.distance_transform_edt(np.pad(region.image, 1))
        expected = {
            "Perimeter": region.perimeter,
            "EulerNumber": region.euler_number,
            "MaximumRadius": depths.max(),
            "MeanRadius": depths[depths > 0].mean(),
            "MedianRadius": np.median(depths[depths > 0]),
            "MaxFeretDiameter": pdist(region.coords).max(initial=0),
        }
        check(more, "Cells_AreaShape_", expected)


@given(seeds, st.sampled_from(["u1", "u2", ">u2", "i2", "f4", "f8"]))
def test_intensities_are_numpys(seed, dtype):
    mask, rng = blobs(seed), np.random.default_rng(seed)
    pixels = rng.uniform(1 if "u" in dtype else -50, 255 if dtype == "u1" else 30_000, mask.shape).astype(dtype)
    scaled = pixels / {"u1": 255.0, "u2": 65535.0, ">u2": 65535.0}.get(dtype, 1.0)
    outline = find_boundaries(mask, mode="inner")

    def quantile(values, share):
        return np.interp(share * len(values), np.arange(len(values)), np.sort(values))

    means = measure(pixels[None], mask, channels=["A"])["A"]
    for row, mean in zip(basic(pixels, mask).to_dicts(), means, strict=True):
        own = mask == row["Metadata_Label"]
        values = scaled[own].astype(float)
        assert mean == pytest.approx(pixels[own].mean(dtype=float))
        expected = {
            "IntegratedIntensity": values.sum(),
            "StdIntensity": values.std(),
            "MinIntensity": values.min(),
            "LowerQuartileIntensity": quantile(values, 0.25),
            "UpperQuartileIntensity": quantile(values, 0.75),
            "MADIntensity": quantile(abs(values - quantile(values, 0.5)), 0.5),
            "MeanIntensityEdge": scaled[own & outline].mean(dtype=float),
        }
        found = {name: row[f"Cells_Intensity_{name}_A"] for name in expected}
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-7 * values.max())


@given(seeds)
def test_cytoplasm_is_the_cell_less_the_inside_of_any_nucleus(seed):
    cells, nuclei = blobs(seed), blobs(seed + 1)
    lowest, highest = (f(nuclei, 3, mode="constant") for f in (ndimage.minimum_filter, ndimage.maximum_filter))
    rest = np.where((lowest == highest) & (nuclei > 0), 0, cells)
    table = basic(cells, cells, nuclei)
    expected = [(rest == label).sum() or None for label in table["Metadata_Label"]]
    assert table["Cytoplasm_AreaShape_Area"].to_list() == expected


@given(seeds)
def test_moving_and_renumbering_changes_only_positions(seed):
    mask = np.pad(blobs(seed), 1)
    pixels = np.random.default_rng(seed).integers(1, 4000, mask.shape, np.uint16)
    moved = [np.pad(plane, ((40, 0), (7, 3))) for plane in (pixels, np.where(mask, 2**32 - mask, 0))]
    alone = pl.exclude("^.*(Metadata|_X|_Y).*$")
    assert basic(*moved).select(alone).reverse().equals(basic(pixels, mask).select(alone))


@pytest.mark.parametrize("elements", [st.floats(width=32, allow_nan=False), st.integers(0, 5)])
@given(drawn=st.data())
def test_sorting_within_groups(elements, drawn):
    groups = drawn.draw(st.lists(arrays(np.float32, st.integers(0, 40), elements=elements), min_size=1))
    offsets = np.cumsum([0, *map(len, groups)])
    expected = np.concatenate([np.sort(group) for group in groups])
    assert np.array_equal(sort_within(np.concatenate(groups), offsets), expected)


def test_compartments_join_on_label_with_gaps_as_null():
    cells = np.array([[0, 0, 0, 0, 0, 0], [0, 5, 5, 0, 0, 9], [0, 0, 0, 0, 0, 0]])
    nuclei = np.array([[0, 0, 0, 0, 0, 0], [0, 5, 0, 7, 0, 0], [0, 0, 0, 0, 0, 0]])
    table = basic(cells, cells, nuclei)
    assert table.select(pl.col("^Metadata.*$"), "Cells_AreaShape_Area", "Nuclei_AreaShape_Area").rows() == [
        (5, 1.5, 1, False, 2, 1),
        (7, 3, 1, False, None, 1),
        (9, 5, 1, True, 1, None),
    ]
    assert table.dtypes[:4] == [pl.UInt32, pl.Float64, pl.Float64, pl.Boolean]
    assert set(table.dtypes[4:]) == {pl.Float64}
    assert measure(cells[None], cells, nuclei, channels=["A"])["A"].to_list() == [5, None, 9]
    assert measure(cells[None], nuclei=nuclei, channels=["A"])["A"].to_list() == [5, 0]
    assert not any(name.startswith("C") for name in basic(cells, None, nuclei).columns)


def test_what_cannot_be_computed_is_null():
    row = basic(np.zeros((1, 1), np.uint8), np.ones((1, 1), int)).row(0, named=True)
    missing = {name.split("_")[2] for name, value in row.items() if value is None}
    edges = {f"{name}IntensityEdge" for name in ("Integrated", "Mean", "Std", "Min", "Max")}
    assert missing == {"Compactness", "FormFactor", "MassDisplacement", "CenterMassIntensity", *edges}


@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_pixel_that_is_not_finite_spoils_only_its_cell(features, bad):
    pixels, mask = np.array([[[1, bad, 2, 3, 4]]]), np.array([[1, 1, 0, 2, 2]])
    table = measure(pixels, mask, channels=["A"], features=features).select(pl.col("^(.*_)?A(_.*)?$"))
    clean = measure(np.nan_to_num(pixels, nan=1, posinf=1), mask, channels=["A"], features=features)
    assert set(table.row(0)) == {None}
    assert table.row(1) == clean.select(table.columns).row(1)


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_a_blank_mask_gives_the_columns_and_no_rows(features):
    full, blank = np.ones((4, 4), np.uint8), np.zeros((4, 4), np.uint8)
    tables = [measure(full[None], mask, mask, channels=["A"], features=features) for mask in (full, blank)]
    assert tables[1].is_empty()
    assert tables[1].schema == tables[0].schema


def test_a_channel_never_overwrites_another_column():
    names = ["Area", "Area_mean", "Metadata_X", "CellID"]
    table = measure(np.arange(4).reshape(4, 1, 1), np.ones((1, 1), int), channels=names)
    assert table.columns[4:8] == ["Area_mean_1", "Area_mean_2", "Metadata_X_mean", "CellID_mean"]
    assert table["Area"].item() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cells": None}, "nothing to measure"),
        ({"cells": np.ones((3, 2))}, r"\(3, 2\) and each channel \(2, 3\)"),
        ({"cells": np.full((2, 3), 0.5)}, "0.5, which is not a label"),
        ({"cells": np.full((2, 3), -1)}, "-1, which is not a label"),
        ({"channels": ["A", "B"]}, "2 channel names"),
        ({"features": "all"}, "markers, basic"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        measure(np.ones((1, 2, 3)), **{"cells": np.ones((2, 3)), "channels": ["A"], **change})


def test_compile_kernels_leaves_none_for_later():
    names = [module.name for module in iter_modules(phenolens.features.__path__, "phenolens.features.")]
    modules = [import_module(name) for name in (*names, "phenolens.imaging.runs")]
    kernels = {item.dispatcher for module in modules for item in vars(module).values() if isinstance(item, Kernel)}
    compile_kernels()
    counts = {item: len(item.signatures) for item in kernels if item.signatures}  # Inner kernels may be cached within.
    mask = blobs(0)
    for dtype, per_cell in product(["u1", "u2", "i2", "f4", "f8"], [False, True]):
        pixels = np.random.default_rng(0).uniform(0, 200, (2, *mask.shape)).astype(dtype)
        measure(pixels, mask, blobs(1), channels=["A", "B"], features="full", costes=True, per_cell=per_cell)
    assert counts == {item: len(item.signatures) for item in kernels if item.signatures}
    assert all(count == (4 if item.__module__.endswith("pixels") else 1) for item, count in counts.items())
