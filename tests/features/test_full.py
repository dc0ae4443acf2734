"""The `full` set on odd masks: its invariants, and its families against SciPy, scikit-image and planted truths."""

import re

import numpy as np
import polars as pl
import pytest
from features.blobs import blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from polars.testing import assert_frame_equal
from scipy import ndimage
from scipy.stats import rankdata
from skimage.feature import graycomatrix, graycoprops
from skimage.graph import MCP_Geometric
from skimage.morphology import reconstruction

from phenolens.errors import InputError
from phenolens.features import measure
from phenolens.features.ties import candidates, outermost_after_quicksort

seeds = st.integers(0, 10_000)
few = settings(max_examples=15)
CROSS = ndimage.generate_binary_structure(2, 1)
PLACED = "Metadata|_X|_Y|Neighbors|Context|Object_Number|Parent"
OF_THE_FIELD = "Granularity|RWC|Costes|Zernike|RadialDistribution"


def full(pixels, cells, nuclei=None, **options):
    pixels = pixels.reshape(-1, *cells.shape)
    return measure(pixels, cells, nuclei, channels=list("ABCDEFGHI"[: len(pixels)]), features="full", **options)


def noise(seed, mask, channels=2):
    return np.random.default_rng(seed).integers(0, 256, (channels, *mask.shape), np.uint8)


def without(table, pattern):
    return table.drop(pl.col(f"^.*({pattern}).*$"))


def values(row, pattern, count):
    return np.array([row[pattern.format(number)] for number in range(1, count + 1)], float)


def discs(centres, radius, shape):
    y, x = np.indices(shape)
    return sum(label * (np.hypot(x - cx, y - cy) <= radius) for label, (cx, cy) in enumerate(centres, start=1))


@few
@given(seeds, st.booleans())
def test_moving_changes_nothing_that_is_defined_on_the_cell_alone(seed, per_cell):
    cells, nuclei = np.pad(blobs(seed), 1), np.pad(blobs(seed + 1), 1)
    scene = np.stack([*noise(seed, cells), cells, nuclei]).astype(np.uint8)
    moved = np.pad(scene, ((0, 0), (41, 0), (7, 3)), constant_values=0)
    moved[:2, :41] = 200
    tables = [full(each[:2], *each[2:], costes=True, per_cell=per_cell) for each in (scene, moved)]
    unsettled = PLACED if per_cell else f"{PLACED}|{OF_THE_FIELD}"
    assert_frame_equal(*(without(table, unsettled) for table in tables), rel_tol=1e-9, abs_tol=1e-9)


@few
@given(seeds, st.booleans())
def test_renumbering_changes_only_numbers(seed, per_cell):
    masks = blobs(seed), blobs(seed + 1)
    renumbered = [np.where(mask, 2**32 - mask, 0) for mask in masks]
    before, after = (full(noise(seed, masks[0]), *each, costes=True, per_cell=per_cell) for each in (masks, renumbered))
    # Labels choose between equally close neighbours and, in a field, between corners on one circle.
    numbers = "Label|ObjectNumber|Object_Number|Parent|AngleBetween" + ("" if per_cell else "|Zernike")
    assert_frame_equal(without(before, numbers), without(after, numbers).reverse(), rel_tol=1e-9, abs_tol=1e-9)


@few
@given(seeds)
def test_a_fields_zernike_moments_differ_only_by_pixels_on_the_circle(seed):
    mask = blobs(seed)
    field, cell = (full(mask, mask, per_cell=per_cell) for per_cell in (False, True))
    pixel = cell["Cells_AreaShape_Zernike_0_0"] / cell["Cells_AreaShape_Area"]
    lost = ((cell["Cells_AreaShape_Zernike_0_0"] - field["Cells_AreaShape_Zernike_0_0"]) / pixel).drop_nulls()
    assert np.allclose(lost, lost.round())
    assert set(lost.round()) <= set(range(9))


@given(
    arrays(
        np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9).map(lambda s: (2, *s)), elements=st.integers(0, 2)
    ),
    st.sampled_from(["u1", "u2", "i2", "f4"]),
    st.sampled_from([0, 1, -3, 100]),
    st.booleans(),
)
def test_odd_objects_give_a_value_or_a_null(masks, dtype, brightness, per_cell):
    pixels = np.stack([np.full(masks[0].shape, brightness), brightness * noise(0, masks[0])[0].astype(int)])
    table = full(pixels.astype(dtype), *masks, costes=True, per_cell=per_cell)
    assert table["Metadata_Label"].to_list() == sorted(set(masks.ravel()) - {0})
    assert np.isfinite(table.drop("Metadata_Border").fill_null(0).to_numpy()).all()


def test_what_a_constant_object_lacks_is_null():
    mask = discs([(12, 12)], 9, (25, 25))
    row = full(np.full((2, 25, 25), 77, np.uint8), mask, costes=True).row(0, named=True)
    missing = {name.split("_")[2] for name, value in row.items() if value is None and not re.search(PLACED, name)}
    assert missing == {"NormalizedMoment", "Correlation", "InfoMeas1", "Costes"}
    assert row["Cells_Texture_AngularSecondMoment_A_3_00_256"] == row["Cells_Correlation_Manders_A_B"] == 1
    assert values(row, "Cells_RadialDistribution_MeanFrac_A_{}of4", 4) == pytest.approx(1)
    assert row["Cells_Speckles_Count_A"] == row["Cells_Neighbors_NumberOfNeighbors_5"] == 0


@few
@given(seeds)
def test_texture_is_scikit_images(seed):
    mask = blobs(seed) % 2
    pixels = noise(seed, mask)[0] // 8
    for row in full(pixels, mask).to_dicts():
        matrices = graycomatrix(pixels * (mask > 0), [3, 18**0.5], np.arange(4) * np.pi / 4, 32, symmetric=True)
        matrices = matrices[:, :, [0, 1, 0, 1], range(4)][:, :, None]
        matrices[0] = matrices[:, 0] = 0
        for ours, theirs in {"Contrast": "contrast", "AngularSecondMoment": "ASM", "Variance": "variance"}.items():
            found = [row[f"Cells_Texture_{ours}_A_3_0{direction}_256"] for direction in range(4)]
            expected = graycoprops(matrices, theirs)[0]
            assert found == (pytest.approx(expected) if matrices.any(axis=(0, 1)).all() else [None] * 4)


def test_floats_above_1_have_the_texture_of_their_own_range():
    mask = discs([(12, 12)], 9, (25, 25))
    pixels = noise(0, mask)[0]
    pixels[12, 12] = 255
    whole, floats = (full(image, mask).select(pl.col("^.*Texture.*$")) for image in (pixels, pixels * 1000.0))
    assert whole.equals(floats)


@few
@given(seeds)
def test_rings_follow_the_shortest_way_inside_the_object(seed):
    mask = blobs(seed)
    pixels = noise(seed, mask)[0] + 1.0
    for row in full(pixels, mask, per_cell=True).to_dicts():
        own = mask == row["Metadata_Label"]
        depths = ndimage.distance_transform_edt(own)
        ways = MCP_Geometric(np.where(own, 1, np.inf)).find_costs([np.unravel_index(depths.argmax(), own.shape)])[0]
        joined = np.isfinite(ways)
        rings = (4 * ways[joined] / (ways[joined] + depths[joined] + 0.001)).astype(int)
        expected = np.bincount(rings, pixels[joined], 4) / pixels[joined].sum()
        assert values(row, "Cells_RadialDistribution_FracAtD_A_{}of4", 4) == pytest.approx(expected)


@few
@given(seeds)
def test_the_per_cell_forms_are_their_definitions(seed):
    mask = blobs(seed)
    a, b = pixels = noise(seed, mask) + 1.0
    for row in full(pixels, mask, per_cell=True).to_dicts():
        own = mask == row["Metadata_Label"]
        eroded, totals = a, [a[own].sum()]
        for _ in range(4):
            eroded = ndimage.minimum_filter(np.where(own, eroded, np.inf), footprint=CROSS)
            totals.append(reconstruction(np.where(own, eroded, 0), a * own, footprint=CROSS).sum())
        assert values(row, "Cells_CellGranularity_{}_A", 4) == pytest.approx(-100 * np.diff(totals) / totals[0])
        ranks = rankdata(pixels[:, own], "dense", axis=1)
        weights = 1 - abs(ranks[0] - ranks[1]) / ranks.max()
        bright_a, bright_b = (each[own] >= np.float32(0.15) * np.float32(each[own].max()) for each in (a, b))
        expected = (a[own] * weights)[bright_a & bright_b].sum() / a[own][bright_a].sum()
        assert row["Cells_Correlation_CellRWC_A_B"] == pytest.approx(expected)


@few
@given(seeds)
def test_neighbours_are_those_that_a_dilation_meets(seed):
    mask = blobs(seed)
    reach = np.hypot(*np.mgrid[-5:6, -5:6])
    for row in full(mask, mask).to_dicts():
        own = mask == row["Metadata_Label"]
        outline = own & ~ndimage.binary_erosion(own, np.ones((3, 3)))
        touched = ndimage.binary_dilation((mask > 0) & ~own, reach <= 5.5)
        met = set(mask[ndimage.binary_dilation(own, reach <= 5) & ~own]) - {0}
        assert row["Cells_Neighbors_NumberOfNeighbors_5"] == len(met)
        assert row["Cells_Neighbors_PercentTouching_5"] == pytest.approx(100 * touched[outline].mean())


@given(seeds, st.booleans())
def test_ties_fall_as_in_numpys_quicksort(seed, last):
    keys, offsets = np.random.default_rng(seed).integers(0, 12, 900), np.arange(0, 901, 60)
    order = np.argsort(keys.astype([("key", int)]), kind="quicksort")  # Records are never sorted with vectors.
    expected = [order[order // 60 == group][-1 if last else 0] for group in range(15)]
    places, firsts = candidates(keys, offsets, np.maximum if last else np.minimum)
    items = keys << 32
    items[places] += np.arange(1, len(places) + 1)
    assert places[outermost_after_quicksort(items, firsts, last=last)].tolist() == expected


def test_planted_speckles_are_counted_and_noise_and_a_ridge_are_not():
    rng, (y, x) = np.random.default_rng(0), np.indices((70, 210))
    mask = discs([(35, 35), (105, 35), (175, 35)], 30, x.shape)
    spots = [(25, 25, 1), (45.5, 25.5, 1.5), (35, 48, 2), (105, 35, 1)]
    pixels = 500 + sum(400 * np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / (2 * sigma**2)) for cx, cy, sigma in spots)
    pixels += 400 * np.exp(-((x - 165 - y / 3) ** 2) / 4)
    table = full(rng.poisson(pixels).astype(np.uint16), mask)
    assert table["Cells_Speckles_Count_A"].to_list() == [3, 1, 0]
    assert table["Cells_Speckles_IntegratedContrast_A"][1] * 65535 == pytest.approx(400, abs=100)


def test_context_of_a_lattice_and_of_a_colony():
    y, x = np.indices((200, 200))
    lattice = y // 10 * 20 + x // 10 + 1
    table = full(lattice, lattice)
    assert np.allclose(table["Cells_Context_LocalDensity"], 100, rtol=0.25)  # In the corners too.
    assert table["Cells_Context_DistanceToColonyEdge"].is_null().all()
    colony = lattice * (x < 120) * (x % 10 > 0)  # Neither the cracks nor the image's border are an edge.
    table = full(colony, colony)
    assert np.allclose(table["Cells_Context_DistanceToColonyEdge"], 119.5 - table["Metadata_X"], atol=2)


@pytest.mark.parametrize(
    ("channels", "colocalise", "pairs"), [(8, None, 28), (9, None, 0), (9, "all", 36), (9, "c, A", 1), (3, "none", 0)]
)
def test_many_channels_are_paired_only_on_request(channels, colocalise, pairs):
    mask = np.ones((4, 4), int)
    table = full(noise(0, mask, channels), mask, colocalise=colocalise)
    assert sum("Correlation_Overlap" in name for name in table.columns) == pairs


@pytest.mark.parametrize(
    ("channels", "colocalise", "message"),
    [("A B", "A,Z", "no channel 'Z'"), ("A B", "A", "only A"), ("A B_C A_B C", None, "both be called 'A_B_C'")],
)
def test_bad_pairs_are_refused(channels, colocalise, message):
    names, mask = channels.split(), np.ones((4, 4), int)
    with pytest.raises(InputError, match=message):
        measure(noise(0, mask, len(names)), mask, channels=names, features="full", colocalise=colocalise)
