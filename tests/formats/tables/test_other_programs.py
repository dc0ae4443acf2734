import gzip
import json
import os

import anndata
import flowio
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from phenolens import InputError
from phenolens.columns import IMAGE, LABEL, PLATE, SITE, WELL, X, Y
from phenolens.formats.tables import read_cell_table, read_markers, read_samples

ZOO, NATIVE = "tissue/format-zoo", "screens/native-formats"

# The counts are those of SOURCES.md, and the first cell's values were read off each file.
REAL = {
    f"{ZOO}/vendor-tables/mcquant_48ch.csv": (499, {LABEL: 1, X: 511.5555556, "CD25": 581.5811966}),
    f"{ZOO}/vendor-tables/tiny_cellprofiler.txt.gz": (9, {IMAGE: "1", X: 800, Y: 121.5}),
    f"{ZOO}/vendor-tables/tiny_codex.csv.gz": (9, {X: 10, Y: 70, "CD45": 1577.67541503906}),
    f"{ZOO}/vendor-tables/tiny_halo.csv.gz": (
        10,
        {LABEL: 723, X: 2121, Y: 1092.5, "Metadata_DAPI Positive": "1", "DAPI Nucleus Intensity": 7.38555},
    ),
    f"{ZOO}/vendor-tables/tiny_inform.txt.gz": (
        9,
        {IMAGE: "S6_[49209,17530].im3", X: 82, Y: 30, "Metadata_Phenotype": "OTHER", "Confidence": 89.36},
    ),
    f"{ZOO}/h5ad/scimap_phenotyped.h5ad": (499, {LABEL: 1, X: 511.5555556, "CD25": 581.5811966}),
    f"{ZOO}/h5ad/imc_breast_celltypes.h5ad": (4668, {"Metadata_cell type": "apoptotic tumor cell"}),
    f"{ZOO}/fcs/spectre_ROI002.fcs": (3923, {LABEL: 1}),
    f"{ZOO}/qupath/Single_cells.geojson": (121, {"Metadata_Classification": "single_cells_demo", "Cell: Area": 113}),
    f"{NATIVE}/harmony-results/Objects_Population - Infected.txt": (
        13886,
        {PLATE: "EP167", WELL: "C03", X: 2033, "Metadata_Compound": "NT", "Infected - Number of Spots": 4},
    ),
    f"{NATIVE}/harmony-results/PlateResults.txt": (864, {PLATE: "EP128-TMRM", "Nuclei - Number of Objects": 123}),
    f"{NATIVE}/incarta/Test 0 Day0 Test Test_2024_Jan-01-12-12-12_Test.csv": (144, {WELL: "C03", X: 331.5648584}),
    f"{NATIVE}/deepprofiler/SQ00014812/A01_5.npz": (158, {PLATE: "SQ00014812", SITE: "5", "Metadata_Compound": "DMSO"}),
    "screens/hill2007-labelled-cells/cells.csv.gz": (2019, {"Metadata_class": "PS", "area_ch_1": 185}),
}


@pytest.mark.parametrize("path", REAL)
def test_real_cell_tables(data, path):
    table, (count, first) = read_cell_table(data / path), REAL[path]
    assert table.cells.height == count
    assert table.cells[list(first)].row(0, named=True) == pytest.approx(first)
    assert table.microns == ("incarta" in path)


def test_real_lists_and_maps(data):
    assert len(read_markers(data / ZOO / "mcmicro/markers_backsub.csv")) == 20
    for path in (data / "screens/plate-maps").iterdir():
        if "metadata" in path.name:
            with pytest.raises(InputError, match="does not say which images its rows describe"):
                read_samples(path)
        else:
            assert read_samples(path)[WELL].n_unique() >= 48


def test_fcs_values_are_the_file_s_big_endian_floats(data):
    path = data / ZOO / "fcs/spectre_ROI002.fcs"
    stored = np.frombuffer(path.read_bytes(), ">f4", 3923 * 21, 1887).reshape(-1, 21)
    np.testing.assert_array_equal(read_cell_table(path).cells[X, Y, "CD20_Dy161"], stored[:, [2, 3, 9]])


def test_fcs_stains_name_channels_and_rounded_ids_are_refused(tmp_path):
    def read(channels, stains, events):
        with (tmp_path / "a.fcs").open("wb") as file:
            flowio.create_fcs(file, events, channels, stains)
        return read_cell_table(tmp_path / "a.fcs")

    table = read(["FSC-A", "FL1-A", "FL2-A", "FL2-H", "Time"], ["", "CD3", "CD8", "CD8", ""], list(range(10)))
    assert table.markers == ("CD3", "CD8 (FL2-A)", "CD8 (FL2-H)")
    assert table.cells.columns[:2] == [LABEL, "Metadata_Event_Time"]
    with pytest.raises(InputError, match="may have been rounded"):
        read(["ID", "CD3"], ["", ""], [2**24 + 3, 1])


def test_a_sparse_h5ad_links_by_spatialdata_s_keys(tmp_path):
    obs = pd.DataFrame({"roi": pd.Categorical(["007", "1E3"]), "n": [2**24 + 1, 5]}, index=["a", "b"])
    stored = anndata.AnnData(sparse.csr_matrix([[0, 2.0], [3, 0]]), obs, pd.DataFrame(index=["CD3", "CD8"]))
    stored.obsm = {"spatial": np.array([[1.0, 20], [2, 30]]), "X_umap": np.zeros((2, 2))}
    stored.uns["spatialdata_attrs"] = {"region": ["007", "1E3"], "region_key": "roi", "instance_key": "n"}
    stored.write_h5ad(tmp_path / "a.h5ad")
    table = read_cell_table(tmp_path / "a.h5ad")
    assert table.cells.rows() == [("007", 2**24 + 1, 1, 20, 0, 2), ("1E3", 5, 2, 30, 3, 0)]
    assert table.notes == ("left out obsm/X_umap",)


class _Trap:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_deepprofiler_s_metadata_is_read_without_being_unpickled(tmp_path):
    path = tmp_path / "00123" / "B2" / "4.npz"
    path.parent.mkdir(parents=True)
    said = {"Gene": "TP53", "Again": "TP53", "Dose": 0.5, "Trap": _Trap(str(tmp_path / "sprung")), "Last": 1}
    np.savez(path, features=np.ones((2, 3), "f4"), metadata=said, locations=[[1.0, 9], [2, 8]])
    table = read_cell_table(path)
    assert table.cells.row(1) == ("00123_B02_s4", 2, 2, 8, "00123", "B02", "4", "TP53", "TP53", "0.5", "1", 1, 1, 1)
    assert table.notes == ("left out the pickled values of Trap",)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("text", "microns", "expected"),
    [
        (
            "Image\tObject ID\tClassification\tCentroid X µm\tCentroid Y µm\tCell: Area\na.tif\t1-f\t1\t3.5\t9\t4\n",
            True,
            {X: 3.5, "Metadata_Classification": "1"},
        ),
        (
            "Sample Name\tCell ID\tCell X Position\tCell Y Position\tArea (square microns)\tSlide ID\n"
            "a\t1\t3,5\t9\t2\t1E3\n",
            True,
            {X: 3.5, "Metadata_Slide ID": "1E3"},
        ),
        (
            "Image Location,Object Id,XMin,XMax,YMin,YMax,CD3 Positive Classification\nD:\\a\\b.tif,0,2,4,10,20,1\n",
            False,
            {IMAGE: "b.tif", LABEL: 0, X: 3, Y: 15, "Metadata_CD3 Positive Classification": "1"},
        ),
        (
            "CellID,CD3_cellMask,CD3_nucleiMask,X_centroid,Y_centroid,column_centroid,row_centroid,Area\n"
            "1,5,6,20,3,3,20,9\n",
            False,
            {X: 3, Y: 20, "X_centroid": 3, "CD3": 5, "CD3_nucleiMask": 6},
        ),
    ],
    ids=["QuPath", "inForm", "HALO", "old MCMICRO"],
)
def test_positions_carry_their_unit_and_classes_are_text(tmp_path, text, microns, expected):
    (tmp_path / "cells.txt").write_text(text, "utf-8")
    table = read_cell_table(tmp_path / "cells.txt")
    assert (table.microns, table.cells[list(expected)].row(0, named=True)) == (microns, expected)


def test_qupath_s_table_counts_from_a_pixel_s_corner_and_its_annotations_are_no_cells():
    rows = {
        "Object type": ["Annotation", "Cell"],
        "Centroid X px": [50.0, 3.5],
        "Centroid Y px": [50.0, 9.5],
        "CD3": 1.5,
    }
    table = read_cell_table(pl.DataFrame(rows))
    assert (table.cells[X, Y].rows(), table.notes) == ([(3, 9)], ("left out 1 row of Annotation",))


def test_old_geojson_with_nan_is_read(tmp_path):
    square = {"type": "Polygon", "coordinates": [[[0, 10], [4, 10], [4, 12], [0, 12], [0, 10]]]}
    values = [{"name": "CD3", "value": float("nan")}, {"name": "CD8", "value": "NaN"}, {"name": "Area", "value": 8}]
    said = {"classification": {"names": ["T", "CD8"], "colorRGB": -1}, "measurements": values}
    cell = {"type": "Feature", "id": "PathCellObject", "geometry": square, "properties": said}
    (tmp_path / "a.geojson").write_text(json.dumps([cell]))
    assert read_cell_table(tmp_path / "a.geojson").cells.rows() == [(1, 1.5, 10.5, "T: CD8", None, None, 8)]


@pytest.mark.parametrize("path", [path for path in REAL if path.endswith(("h5ad", "fcs", "npz", "geojson", "gz"))])
def test_a_file_that_was_cut_short_is_named(data, tmp_path, path):
    content, cut = (data / path).read_bytes(), tmp_path / (data / path).name
    for length in (0, 40, len(content) // 2):
        cut.write_bytes(content[:length])
        with pytest.raises(InputError, match=cut.name):
            read_cell_table(cut)


def test_a_name_that_polars_would_expand_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"CellID,^CD.*$,CD3\n1,2,3\n"))
    for source in (tmp_path / "a.csv.gz", pl.DataFrame({"CellID": [1], "*": [2.0]})):
        with pytest.raises(InputError, match="a column cannot be named"):
            read_cell_table(source)
