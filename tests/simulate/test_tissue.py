import numpy as np
import polars as pl
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from phenolens.errors import InputError
from phenolens.formats.images import Source, open_image
from phenolens.imaging.tiling import Box
from phenolens.simulate import ION_COUNTS, Tissue


@pytest.fixture(scope="module")
def tissue():
    return Tissue(900, 700, seed=3)


@pytest.fixture(scope="module")
def pixels(tissue):
    return tissue.render()


@pytest.fixture(scope="module")
def masks(tissue):
    return np.array(tissue.masks())


def centres(tissue, kind):
    return tissue.truth.filter(Metadata_Type=kind).select("Metadata_X", "Metadata_Y").to_numpy()


@given(left=st.integers(0, 899), top=st.integers(0, 699), size=st.integers(1, 90), channel=st.integers(0, 9))
def test_any_region_is_a_cut_of_the_whole(tissue, pixels, masks, left, top, size, channel):
    box = Box(left, top, left + size, top + size).clipped(tissue.bounds)
    assert np.array_equal(tissue.render(box, [channel])[0], pixels[channel][box.slices()])
    assert np.array_equal(tissue.masks(box), masks[:, *box.slices()])


def test_the_seed_decides_everything():
    first, again, other = (Tissue(64, 64, seed=seed).render() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("diameter", "cells"), [(6, 2000), (14, 0), (14, 1), (14, 1500), (80, 12)])
def test_every_cell_of_the_truth_has_a_nucleus_inside_it(diameter, cells):
    tissue = Tissue(300, 260, cells=cells, markers=1, nucleus_diameter=diameter)
    nuclei, bodies = tissue.masks()
    labels = list(range(1, cells + 1))
    assert tissue.truth["Metadata_Label"].to_list() == labels
    assert np.unique(nuclei[nuclei > 0]).tolist() == labels == np.unique(bodies[bodies > 0]).tolist()
    assert np.array_equal(nuclei[nuclei > 0], bodies[nuclei > 0])
    assert tissue.render().shape == (1, 260, 300)


def test_nuclei_have_the_stated_size_and_place(tissue, masks):
    nuclei, labels = masks[0], tissue.truth["Metadata_Label"].to_numpy()
    diameters = 2 * np.sqrt(np.bincount(nuclei.ravel())[1:] / np.pi)
    assert diameters.mean() == pytest.approx(14, rel=0.12)
    found = np.array(ndimage.center_of_mass(nuclei > 0, nuclei, labels))
    planted = tissue.truth.select("Metadata_Y", "Metadata_X").to_numpy()
    assert np.quantile(np.hypot(*(found - planted).T), 0.8) < 0.5


def test_measured_means_follow_the_planted_brightness(tissue, pixels, masks):
    labels = tissue.truth["Metadata_Label"].to_numpy()
    for name, plane in zip(tissue.channels, pixels, strict=True):
        measured = ndimage.mean(plane, masks[0 if name in ("DNA", "Ki67") else 1], labels)
        assert np.corrcoef(measured, tissue.truth[name])[0, 1] > 0.9, name


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("CD20", "B cell"),
        ("CD8", "Cytotoxic T cell"),
        ("Ki67", "Proliferating tumour"),
        ("CD68", "Macrophage"),
    ],
)
def test_a_marker_picks_out_its_type(tissue, marker, kind):
    assert tissue.truth.filter(pl.col(marker) > 700)["Metadata_Type"].unique().to_list() == [kind]


def test_b_cells_gather_and_tumours_proliferate_at_their_edge(tissue):
    everyone = KDTree(tissue.truth.select("Metadata_X", "Metadata_Y").to_numpy())
    is_b = (tissue.truth["Metadata_Type"] == "B cell").to_numpy()
    assert is_b[everyone.query(centres(tissue, "B cell"), k=[2])[1]].mean() > 3 * is_b.mean()
    stroma = KDTree(centres(tissue, "Fibroblast"))
    edge, core = (np.median(stroma.query(centres(tissue, kind))[0]) for kind in ("Proliferating tumour", "Tumour"))
    assert edge < 0.8 * core


def test_any_number_of_markers_have_their_own_names():
    assert len(set(Tissue(32, 32, markers=60).channels)) == 60


def test_ion_counts_are_sparse():
    cd8 = Tissue(200, 200, microscope=ION_COUNTS).render(channels=[4])
    assert np.mean(cd8 == 0) > 0.6
    assert 3 < cd8.max() < 60


def test_written_files_hold_the_tissue_and_say_that_it_is_simulated(tmp_path):
    tissue = Tissue(600, 90, markers=3)
    files = tissue.write(tmp_path)
    assert np.array_equal(tifffile.imread(files.image), tissue.render())
    assert np.array_equal([tifffile.imread(files.nuclei_mask), tifffile.imread(files.cell_mask)], tissue.masks())
    assert pl.read_csv(files.markers)["marker_name"].to_list() == ["DNA", "panCK", "CD45"]
    assert pl.read_csv(files.truth).rows() == tissue.truth.rows()
    assert (tmp_path / "README.txt").read_text("utf-8").startswith("SIMULATED")
    for path in (files.image, files.cell_mask, files.nuclei_mask):
        with open_image(Source(((path,),))) as image:
            assert (image.simulated, image.pixel_size) == (True, 0.65)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"cells": 900}, "do not fit"), ({"markers": 0}, "markers=0"), ({"nucleus_diameter": np.nan}, "from 4")],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Tissue(40, 40, **settings)


def test_a_region_outside_the_image_is_refused(tissue):
    with pytest.raises(InputError, match="outside the image"):
        tissue.render(Box(890, 0, 901, 10))
