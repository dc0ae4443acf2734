import json
import shutil

import numpy as np
import polars as pl
import pytest
import shapely
import tifffile

from phenolens import InputError, Inputs, Study, Workspace, add, export, run, spatial
from phenolens.columns import IMAGE, TIME, X, Y


@pytest.fixture
def spleen(data):
    return data / "tissue" / "imc-spleen"


def _project(spleen, folder, files):
    for target, source in ({"markers.csv": "markers.csv"} | files).items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(spleen / source, folder / target)
    return folder


def _drawn(path, outline):
    path.write_text(json.dumps({"type": "Feature", "geometry": outline.__geo_interface__, "properties": {"name": "T"}}))
    return path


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
    centres = {f"Centroid {axis} µm": (table[f"{axis}_centroid"] + 0.5) * 2 for axis in "XY"}
    pl.DataFrame({"Image": "ROI002.ome.tif", "Class": list("ab") * 150, **centres}).write_csv(tmp_path / "qupath.csv")
    assert "in microns" in add(tmp_path / "s", tmp_path / "qupath.csv").facts()["Positions"]
    assert spatial(tmp_path / "s", "Class").cells.unit == "µm"
    with pytest.raises(InputError, match="are in microns"):
        export(tmp_path / "s", "cells", tmp_path / "cells.geojson")
    with pytest.raises(InputError, match=r"regions in .* are in pixels, but .* in microns"):
        add(tmp_path / "s", _drawn(tmp_path / "ROI002.geojson", shapely.box(0, 0, 99, 99)))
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


def test_a_run_takes_regions_and_no_export_replaces_their_file(spleen, tmp_path):
    regions = _drawn(tmp_path / "ROI002.geojson", shapely.box(0, 0, 200, 2000))
    run(tmp_path / "s", Inputs([spleen / "ROI002.ome.tif", regions], mask=spleen / "ROI002_mask.tif"))
    left = pl.read_csv(spleen / "ROI002_mcquant.csv")["X_centroid"] + 0.5 < 200
    assert Workspace(tmp_path / "s").now().subset("T").sum() == pytest.approx(left.sum(), abs=1)
    with pytest.raises(InputError, match="which is an input"):
        export(tmp_path / "s", "regions", tmp_path)


def test_no_export_replaces_a_table_that_the_study_was_made_from(tmp_path):
    files = {
        "Image.csv": "ImageNumber,Metadata_Well\n1,A01\n",
        "Cells.csv": "ImageNumber,ObjectNumber,AreaShape_Area\n1,1,20\n",
        "samples.csv": "well,drug\nA01,DMSO\nA02,not yet imaged\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    add(tmp_path / "s", Inputs(tmp_path / "Image.csv", samples=tmp_path / "samples.csv"))
    for name, text in files.items():
        with pytest.raises(InputError, match="which is an input"):
            export(tmp_path / "s", "samples", tmp_path / name)
        assert (tmp_path / name).read_text() == text
    for _ in range(2):
        export(tmp_path / "s", "cells", tmp_path / "ours.csv")


def test_a_cohort_s_folder_gives_each_mcmicro_project(spleen, tmp_path):
    for name in ("ROI002", "ROI004"):
        files = {
            f"registration/{name}.ome.tif": f"{name}.ome.tif",
            f"segmentation/unmicst-{name}/cellRing.ome.tif": f"{name}_mask.tif",
            f"quantification/{name}--unmicst_cellRing.csv": f"{name}_mcquant.csv",
        }
        _project(spleen, tmp_path / "cohort" / name, files)
    (tmp_path / "cohort" / "overview.tif").touch()
    assert ["overview" in each.subject for each in add(tmp_path / "s", tmp_path / "cohort").problems] == [True]
    assert dict(Study(tmp_path / "s").cells()[IMAGE].value_counts().rows()) == {"ROI002": 2749, "ROI004": 4204}


def _harmony(folder, times, frames):
    """A cell at each time point, whose area is 100 more than its number, and images `sk1` to `sk<frames>`."""
    (images := folder / "P1__2024-01-01T10_00_00-Measurement 1" / "Images").mkdir(parents=True)
    for frame in range(1, frames + 1):
        tifffile.imwrite(images / f"r02c03f01p01-ch1sk{frame}fk1fl1.tiff", np.full((20, 30), frame, np.uint16))
    head = "Plate Name\tP1\n\n[Data]\nRow\tColumn\tPlane\tTimepoint\tField\tObject No\tX\tY\tNuclei - Area\n"
    rows = (f"2\t3\t1\t{time}\t1\t1\t25\t5\t{100 + time}\n" for time in times)
    (table := folder / "Objects_Population - Nuclei.txt").write_text(head + "".join(rows))
    return images, table


@pytest.mark.parametrize("times", [(0, 1, 2), (1, 2, 3), (-10, -9, -8)])
def test_harmony_s_time_points_meet_their_images_in_order(tmp_path, times):
    images, table = _harmony(tmp_path, times, 3)
    add(tmp_path / "s", Inputs(images, cells=table))
    expected = [(str(frame), 100 + time) for frame, time in enumerate(times, 1)]
    assert Study(tmp_path / "s").cells()[TIME, "Nuclei - Area"].rows() == expected
    for inputs in (table, images):  # Alone, a table keeps its numbers, which no image may take for its own.
        add(tmp_path / "apart", inputs)
    assert len(Study(tmp_path / "apart").images()) == 6


@pytest.mark.parametrize(("times", "frames"), [((1, 2), 3), ((0, 1), 1)])
def test_some_of_harmony_s_time_points_are_not_guessed_at(tmp_path, times, frames):
    images, table = _harmony(tmp_path, times, frames)
    with pytest.raises(InputError, match="Harmony numbers the two differently"):
        add(tmp_path / "s", Inputs(images, cells=table))


def test_harmony_s_lone_time_point_finds_its_image_later(tmp_path):
    for inputs in reversed(_harmony(tmp_path, [0], 1)):
        add(tmp_path / "s", inputs)
    (image,) = Study(tmp_path / "s").images()
    assert image.pixels
    assert Study(tmp_path / "s").cells()["Nuclei - Area"].to_list() == [100]


def test_the_cells_of_several_times_never_share_one_image(tmp_path):
    images, _ = _harmony(tmp_path, [], 1)
    cells = pl.DataFrame({"well": "B03", "time": [1, 2], "CellID": 1, "CD3": 0.5})
    with pytest.raises(InputError, match="for the one image"):
        add(tmp_path / "s", Inputs(images, cells=cells))


def test_inform_s_fields_are_told_apart_and_placed_by_their_centres(tmp_path):
    fields = ["a_Scan1_[5000,8000]", "a_Scan1_[6000,8000]"]
    for field in fields:  # 100 by 60 microns.
        tifffile.imwrite(tmp_path / f"{field}_component_data.tif", np.ones((120, 200), np.float32))
    positions = {"Cell X Position": [4960.0, 6040.0], "Cell Y Position": [7975.0, 8020.0], "Area (square microns)": 9}
    table = pl.DataFrame({"Sample Name": "a_Scan1.qptiff", "Cell ID": 1, **positions, "Annotation ID": fields})
    add(tmp_path / "s", Inputs(sorted(tmp_path.glob("*.tif")), cells=table, pixel_size=0.5))
    assert Study(tmp_path / "s").cells()[X, Y].rows() == [(20, 10), (180, 100)]


def test_images_beside_cellprofilers_tables_get_its_names_of_channels(data, tmp_path):
    folder = data / "screens/cellprofiler-examplehuman"
    added = add(tmp_path / "s", folder)
    assert Study(tmp_path / "s").images()[0].channels == ("DNA", "PH3", "cellbody")
    assert "left out PH3" in added._repr_mimebundle_()["text/html"]
    assert add(tmp_path / "named", Inputs(folder, channels="A,B,C")).facts()["Channels"] == "3 (A, B, C)"
