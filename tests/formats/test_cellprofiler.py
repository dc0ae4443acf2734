import shutil
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from phenolens import InputError, ScreenSettings, Study, add, screen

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
