import json
import shutil

import numpy as np
import polars as pl
import pytest
import shapely

from phenolens import InputError, Inputs, Study, Workspace, add, export, spatial
from phenolens.columns import X, Y


@pytest.fixture
def spleen(data):
    return data / "tissue" / "imc-spleen"


def _project(spleen, folder, files):
    for target, source in ({"markers.csv": "markers.csv"} | files).items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(spleen / source, folder / target)
    return folder


@pytest.mark.parametrize(
    ("mask", "table"),
    [
        ("unmicst-my-slide/cell.ome.tif", "unmicst-my-slide_cell.csv"),
        ("my-slide--unmicst/cell.tif", "my-slide--unmicst_cell.csv"),
        ("unmicst-my-slide/cellMask.tif", "unmicst-my-slide.csv"),
    ],
)
def test_an_mcmicro_project_is_one_image_with_its_mask_and_table(spleen, tmp_path, mask, table):
    files = {
        "registration/my-slide.ome.tif": "ROI002.ome.tif",
        "raw/tile.ome.tif": "ROI004.ome.tif",
        f"segmentation/{mask}": "ROI002_mask.tif",
        "segmentation/ilastik-my-slide/cell.ome.tif": "ROI004_mask.tif",
        f"quantification/{table}": "ROI002_mcquant.csv",
    }
    added = add(tmp_path / "s", _project(spleen, tmp_path / "project", files))
    (image,) = Study(tmp_path / "s").images()
    assert (image.name, list(image.given_masks)) == ("my-slide", ["cells"])
    assert list(image.channels) == pl.read_csv(spleen / "markers.csv")["marker_name"].to_list()
    assert Study(tmp_path / "s").cells()["CD3_Er170"].equals(pl.read_csv(spleen / "ROI002_mcquant.csv")["CD3_Er170"])
    assert ["ilastik" in each.subject for each in added.left_out] == [True]


def test_a_microarray_s_cores_each_get_their_own_results(spleen, tmp_path):
    files = {"registration/tma.ome.tif": "ROI002.ome.tif", "dearray/masks/1_mask.tif": "ROI002_mask.tif"}
    for core, source in (("1", "ROI002"), ("11", "ROI004")):
        files[f"dearray/{core}.tif"] = f"{source}.ome.tif"
        files[f"segmentation/unmicst-{core}/cell.ome.tif"] = f"{source}_mask.tif"
        files[f"quantification/unmicst-{core}_cell.csv"] = f"{source}_mcquant.csv"
    project = _project(spleen, tmp_path / "tma", files)
    for _ in range(2):
        add(tmp_path / "s", project)
    assert dict(Study(tmp_path / "s").cells()["Metadata_Image"].value_counts().rows()) == {
        "tma_1": 2749,
        "tma_11": 4204,
    }


def test_a_folder_of_tables_gives_those_that_hold_cells(data, tmp_path):
    added = add(tmp_path / "s", data / "tissue/cycif-exemplar001-table")
    assert Study(tmp_path / "s").cells().height == 11201
    assert len(added.left_out) + len(added.problems) == 4


def test_deepprofiler_s_fields_are_a_plate_and_a_damaged_one_is_named(tmp_path):
    folder = tmp_path / "features" / "1E3"
    folder.mkdir(parents=True)
    for well, drug in (("A01", "DMSO"), ("A02", "007")):
        np.savez(folder / f"{well}_1.npz", features=np.ones((3, 4), "f4"), metadata={"Drug": drug})
    (folder / "A03_1.npz").write_bytes(b"PK")
    assert [each.subject for each in add(tmp_path / "s", folder.parent).problems] == ["A03_1.npz"]
    for _ in range(2):  # A study that lies among the tables is not one of them.
        add(folder / "study", folder.parent)
    assert Study(folder / "study").cells().height == 6
    assert Study(tmp_path / "s").samples().rows() == [
        ("1E3_A01_s1", "1E3", "A01", "1", "DMSO"),
        ("1E3_A02_s1", "1E3", "A02", "1", "007"),
    ]


def test_microns_stay_microns_until_the_image_says_how_many_pixels_they_are(spleen, tmp_path):
    table = pl.read_csv(spleen / "ROI002_mcquant.csv").head(300)
    centres = {f"Centroid {axis} µm": table[f"{axis}_centroid"] * 2 for axis in "XY"}
    pl.DataFrame({"Image": "ROI002.ome.tif", "Class": list("ab") * 150, **centres}).write_csv(tmp_path / "qupath.csv")
    assert "in microns" in add(tmp_path / "s", tmp_path / "qupath.csv").facts()["Positions"]
    assert spatial(tmp_path / "s", "Class").cells.unit == "µm"
    with pytest.raises(InputError, match="are in microns"):
        export(tmp_path / "s", "cells", tmp_path / "cells.geojson")
    add(tmp_path / "s", Inputs(spleen / "ROI002.ome.tif", pixel_size=2))
    np.testing.assert_allclose(Study(tmp_path / "s").cells()[X, Y], table["X_centroid", "Y_centroid"])


def test_qupath_s_annotations_become_nodes_of_the_cells_inside_them(data, tmp_path):
    path = data / "tissue/format-zoo/qupath/Single_cells.geojson"
    for _ in range(2):
        added = add(tmp_path / "s", path)
    assert [each.reason for each in added.left_out] == ["left out 3 points"]
    shapes = {}
    for each in json.loads(path.read_bytes())["features"]:
        if each["geometry"]["type"] == "Polygon":
            shapes.setdefault(each["properties"]["classification"]["name"], []).append(
                shapely.geometry.shape(each["geometry"])
            )
    centres, now = shapely.centroid(shapes.pop("single_cells_demo")), Workspace(tmp_path / "s").now()
    assert [node.name for node in now.tree][1:] == list(shapes)
    for name, outlines in shapes.items():
        assert now.subset(name).tolist() == shapely.contains(shapely.union_all(outlines), centres).tolist()


def test_regions_keep_their_holes_and_exclusions_there_and_back(spleen, tmp_path):
    ring = shapely.box(50, 20, 400, 200) - shapely.box(100, 50, 200, 150)
    feature = {
        "type": "Feature",
        "geometry": ring.__geo_interface__,
        "properties": {"classification": {"name": "Ignore*"}},
    }
    (tmp_path / "ROI004.geojson").write_text(json.dumps(feature))
    tables = {
        name: pl.read_csv(spleen / f"{name}_mcquant.csv").with_columns(image=pl.lit(name))
        for name in ("ROI002", "ROI004")
    }
    add(tmp_path / "s", Inputs(cells=pl.concat(tables.values())))
    add(tmp_path / "s", tmp_path / "ROI004.geojson")
    inside = shapely.contains_xy(ring, tables["ROI004"]["X_centroid", "Y_centroid"].to_numpy() + 0.5).sum()
    assert (~Workspace(tmp_path / "s").now().included).sum() == pytest.approx(inside, abs=2)
    (written,) = export(tmp_path / "s", "regions", tmp_path / "out")
    assert shapely.from_geojson(written.read_text()).geoms[0].equals(ring)
    with pytest.raises(InputError, match="named after no image"):
        add(tmp_path / "s", (tmp_path / "ROI004.geojson").rename(tmp_path / "other.geojson"))
