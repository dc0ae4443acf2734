import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from phenolens import InputError, Inputs, ScreenSettings, Study, Workspace, add, screen
from phenolens.formats.tables import write_table

AREAS = [f"{name}_AreaShape_Area" for name in ("Cells", "Nuclei", "Cytoplasm")]


@pytest.fixture
def export(tmp_path):
    """Four wells and an empty one. Nuclei are numbered backwards from their cells, and lie in another order."""
    folder = tmp_path / "007"
    folder.mkdir()
    images = {
        "ImageNumber": range(1, 6),
        "Metadata_Well": ["a1", "a2", "b1", "b2", "b3"],
        "Metadata_Kind": list("npnpx"),
    }
    pl.DataFrame(images).write_csv(folder / "MyExpt_Image.csv", separator=";")
    ids = pl.DataFrame({"ImageNumber": np.repeat([1, 2, 3, 4], 3), "ObjectNumber": [1, 2, 3] * 4})
    cells = ids.with_columns(Parent_Nuclei=4 - pl.col("ObjectNumber"), AreaShape_Area=10.0 * pl.col("ObjectNumber"))
    nuclei = ids.with_columns(AreaShape_Area=(4.0 - pl.col("ObjectNumber")) * (2 - pl.col("ImageNumber") % 2))
    cells.write_csv(folder / "MyExpt_Cells.csv", separator=";")
    nuclei.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "MyExpt_Nuclei.csv", separator=";")
    (folder / "Thumbs.db").write_bytes(b"not a database")
    return folder


def test_compartments_join_by_parent_and_can_be_screened(export, tmp_path):
    for _ in range(2):
        add(tmp_path / "s", export)
    readout = "Nuclei_AreaShape_Area / Cells_AreaShape_Area"
    result = screen(
        tmp_path / "s", ScreenSettings(positive="kind=p", negative="kind=n", readout=readout, summary="mean")
    )
    assert result.tables["wells"]["score"].to_list() == pytest.approx([0.1, 0.2, 0.1, 0.2, None])
    assert set(result.tables["wells"]["Metadata_Plate"]) == {"007"}
    assert "007: no cells to score in 1 well: B03" in map(str, result.problems)


def test_a_damaged_file_is_named(export, tmp_path):
    with (export / "MyExpt_Cells.csv").open("a") as file:
        file.write("4;4")
    with pytest.raises(InputError, match=r"MyExpt_Cells\.csv cannot be read"):
        add(tmp_path / "s", export)


def test_the_example_s_csv_files_and_database_agree(data, tmp_path):
    source, tables = data / "screens/cellprofiler-examplehuman", tmp_path / "tables"
    shutil.copytree(source, tables, ignore=shutil.ignore_patterns("*.tif", "*.png"), copy_function=shutil.copyfile)
    expected = [pl.read_csv(source / f"{name}.csv")["AreaShape_Area"] for name in ("Cells", "Nuclei", "Cytoplasm")]
    for name, path in {"folder": source, "csv": tables, "database": source / "ExampleHuman.sqlite"}.items():
        assert any("PH3" in problem.reason for problem in add(tmp_path / name, path).problems)
        (image,) = Study(tmp_path / name).images()
        assert bool(image.pixels) == (name == "folder")
        np.testing.assert_allclose(Study(tmp_path / name).cells(columns=AREAS).to_numpy().T, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("path", "query"),
    [
        (
            "cpa-database/DefaultDB.db",
            "SELECT Image_Metadata_Well, sum(Cytoplasm_AreaShape_Area) FROM MyExpt_Per_Object "
            "JOIN MyExpt_Per_Image USING (ImageNumber) GROUP BY 1",
        ),
        (
            "cytominer-database/test-SQ00014613.sqlite",
            "SELECT Image_Metadata_Well, sum(Cytoplasm_AreaShape_Area) FROM Cytoplasm "
            "JOIN Image USING (TableNumber, ImageNumber) GROUP BY 1",
        ),
    ],
)
def test_databases_give_what_sql_does(data, tmp_path, path, query):
    database = data / "screens/native-formats" / path
    add(tmp_path / "s", database)
    found = Study(tmp_path / "s").cells().group_by("Metadata_Well").agg(pl.sum(AREAS[2]))
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        assert dict(found.rows()) == dict(connection.execute(query))


def _joined(path, tmp_path, columns=AREAS[:2]):
    added = add(tmp_path / "s", Inputs(path))
    return Study(tmp_path / "s").cells(columns=columns).rows(), added


def test_two_header_rows_join_by_parent_and_not_by_row(tmp_path):
    (tmp_path / "DATA.txt").write_text(
        "Image,Cells,Image,Cells,Cells,Nuclei\n"
        "ImageNumber,ObjectNumber,Metadata_Well,AreaShape_Area,Parent_Nuclei,AreaShape_Area\n"
        "1,1,A1,100,3,1\n1,2,A1,200,1,2\n1,3,A1,nan,nan,3\n".replace(",", "\t")
    )
    assert _joined(tmp_path / "DATA.txt", tmp_path, [*AREAS[:2], "well"])[0] == [(100, 3, "A01"), (200, 1, "A01")]


def test_one_table_of_all_objects_joins_by_parent_and_its_names_stay_names(tmp_path):
    prefix, odd = 'x"; DROP TABLE y; --', 'Cells_a" FROM z; --'
    quoted = prefix.replace('"', '""'), odd.replace('"', '""')
    path = tmp_path / "a #1?%20.db" if sys.platform != "win32" else tmp_path / "a #1%20.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            CREATE TABLE "{quoted[0]}Per_Image" (ImageNumber, Image_Metadata_Well, Image_Metadata_Site FLOAT);
            INSERT INTO "{quoted[0]}Per_Image" VALUES (1, 'A1', 2);
            CREATE TABLE "{quoted[0]}Per_Object" (ImageNumber, ObjectNumber, Cells_Number_Object_Number,
                Cells_Parent_Nuclei, "{quoted[1]}", Nuclei_Number_Object_Number, Nuclei_AreaShape_Area);
            INSERT INTO "{quoted[0]}Per_Object" VALUES (1, 1, 1, 2, 'nan', 1, 10), (1, 2, NULL, NULL, NULL, 2, 20);
        """)
    before = path.read_bytes()
    assert _joined(path, tmp_path, ["site", odd, AREAS[1]])[0] == [("2", None, 20)]
    assert path.read_bytes() == before


@pytest.mark.parametrize("naming", ["P-{well}-1/{table}.csv", "{well}_{table}.csv", "{table}_{well}.csv.gz"])
def test_each_field_may_have_its_own_files_and_only_nuclei(tmp_path, naming):
    for area, well in enumerate(["A01", "B02"]):
        tables = {
            "Image": {"ImageNumber": [1], "Metadata_Plate": "00123", "Metadata_Well": well, "Count_Nuclei": 2},
            "Nuclei": {"ImageNumber": 1, "ObjectNumber": [1, 2], "AreaShape_Area": [area, 9]},
        }
        for table, columns in tables.items():
            write_table(pl.DataFrame(columns), path := tmp_path / "out" / naming.format(well=well, table=table))
        (path.parent / "outlines").mkdir(exist_ok=True)
        (path.parent / "outlines" / "cells.png").touch()
    rows, added = _joined(tmp_path / "out", tmp_path, ["image", AREAS[1]])
    assert rows == [("00123_A01", 0), ("00123_A01", 9), ("00123_B02", 1), ("00123_B02", 9)]
    assert [each.reason for each in added.left_out] == ["left out 1 column about whole images (Count)"]


def test_one_table_of_images_may_have_a_file_of_objects_for_each_well(export, tmp_path):
    images = pl.read_csv(export / "MyExpt_Image.csv", separator=";").with_columns(Count_Cells=3, Count_Nuclei=3)
    images.write_csv(export / "MyExpt_Image.csv")
    for table in ("Cells", "Nuclei"):
        whole = export / f"MyExpt_{table}.csv"
        for number, part in enumerate(pl.read_csv(whole, separator=";").partition_by("ImageNumber")):
            part.write_csv(export / f"MyExpt_w{number}_{table}.csv")
        whole.unlink()
    assert _joined(export, tmp_path)[0] == [(10 * cell, cell * gain) for gain in (1, 2, 1, 2) for cell in (1, 2, 3)]


def test_compartments_need_no_table_of_images(export, tmp_path):
    (export / "MyExpt_Image.csv").unlink()
    assert _joined(export, tmp_path, ["image", *AREAS[:2]])[0][3] == ("007_2", 10, 2)


@pytest.mark.parametrize(
    ("name", "training"),
    [
        ("set.txt", "# Training set created\nlabel a 1E3\na 1 2 5 5\n1E3 2 1 5 5\na 2 999 5 5\n# eJw=\n"),
        ("set.csv", "ImageNumber,ObjectNumber,Class,Area\n1,2,a,5\n2,1,1E3,5\n2,999,a,5\n"),
    ],
)
def test_analyst_s_classes_and_training_set_become_labellings(data, tmp_path, name, training):
    folder = tmp_path / "analyst"
    shutil.copytree(data / "screens/native-formats/cpa-database", folder, copy_function=shutil.copyfile)
    (tmp_path / name).write_text(training)
    rows, added = _joined(
        [folder / "DefaultDB_MyExpt.properties", tmp_path / name], tmp_path, ["well", "label", "Training_Class"]
    )
    assert [row for row in rows if row[2]] == [("B02", 2, "a"), ("B07", 1, "1E3")]
    assert [each.reason for each in added.problems] == ["left out the class of 1 object not among the cells"]
    scored = Workspace(tmp_path / "s").now().labelling("CPA_Class").names().value_counts()
    with closing(sqlite3.connect(folder / "DefaultDB.db")) as database:
        assert dict(scored.rows()) == dict(database.execute("SELECT class, count(*) FROM MyExpt_ GROUP BY 1"))


def test_cytotable_keeps_its_metadata_and_finds_its_images(data, tmp_path):
    field = data / "screens/phenix-field"
    expected = pl.read_parquet(field / "BR00143976_shrunken.parquet").sort("Metadata_Cells_Number_Object_Number")
    rows, _ = _joined([field / "BR00143976_shrunken.parquet", field / "images/orig"], tmp_path, AREAS)
    assert rows == expected[AREAS].rows()
    assert [bool(image.pixels) for image in Study(tmp_path / "s").images()] == [True]


def test_a_large_table_is_read_in_batches_and_keeps_what_varies_between_cells(tmp_path, monkeypatch):
    monkeypatch.setattr("phenolens.formats.cellprofiler.cytotable.VALUES_AT_ONCE", 3)
    numbers = {"Metadata_ImageNumber": [1, 2] * 4, "Metadata_ObjectNumber": np.repeat([1, 2, 3, 2**24 + 1], 2)}
    about = {
        "Image_Metadata_Well": ["A1", "A2"] * 4,
        "Metadata_Drug": ["007", "1E3"] * 4,
        "Metadata_Kind": list("aaaaaaab"),
    }
    empty = pl.DataFrame({"Metadata_ImageNumber": [3], "Image_Metadata_Well": "A3"})
    cells = pl.DataFrame(numbers | about | {AREAS[0]: range(8)})
    pl.concat([cells, empty], how="diagonal").write_parquet(tmp_path / "plate.parquet")
    rows, _ = _joined(tmp_path / "plate.parquet", tmp_path, ["image", "label", "Drug", "Kind", AREAS[0]])
    assert rows[-1] == ("plate_A02", 2**24 + 1, "1E3", "b", 7)
    assert Study(tmp_path / "s").samples()["Metadata_Drug"].to_list() == ["007", "1E3", None]


def test_more_columns_than_sqlite_holds_all_arrive(export, tmp_path):
    wide = pl.DataFrame({"ImageNumber": [1], "ObjectNumber": [1]} | {f"F_{index}": index for index in range(2100)})
    wide.write_csv(export / "MyExpt_Cells.csv")
    assert _joined(export, tmp_path, ["Cells_F_2099"])[0] == [(2099,)]
