import polars as pl
import pytest

from phenolens import columns
from phenolens.errors import InputError
from phenolens.formats.tables import read_cell_table, read_cells, write_table


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "cells.csv").write_text(text, encoding="utf-8")
        return read_cell_table(tmp_path / "cells.csv")

    return read


@pytest.mark.parametrize(
    "header",
    [
        "image,CellID,X_centroid,Y_centroid",
        "imageid,cellid,column_centroid,row_centroid",
        "ImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y",
        "Metadata_Image,Metadata_Label,Metadata_X,Metadata_Y",
        "SampleID,label,centroid-1,centroid-0",
    ],
)
def test_identifiers_under_their_usual_names(read, header):
    table = read(f"{header},CD3,type\n007,4000000000.0,1.5,2,inf,T\n")
    features = {"X_centroid": 1.5, "Y_centroid": 2.0} if "X_centroid" in header else {}
    assert table.cells.to_dicts() == [
        {columns.IMAGE: "007", columns.LABEL: 4_000_000_000, columns.X: 1.5, columns.Y: 2.0}
        | {"Metadata_type": "T", "CD3": None}
        | features
    ]
    assert table.cells.schema[columns.LABEL] == pl.UInt32
    assert (table.numbered, table.microns) == (False, False)


def test_qupath_ids_are_text_and_its_positions_microns(read):
    table = read("Object ID,Centroid X µm,Centroid Y µm\nab-1,1,2\ncd-2,3,4\n")
    assert table.cells.rows() == [(1, 1.0, 2.0, "ab-1"), (2, 3.0, 4.0, "cd-2")]
    assert (table.numbered, table.microns) == (True, True)


@pytest.mark.parametrize("header", ["0,1,2", "donor,450,520"])
def test_columns_may_be_named_by_numbers(read, header):
    assert read(f"{header}\n5,6,7\n").cells.columns[1:] == header.split(",")


def test_wells_without_an_image_column_get_the_names_of_fields(read):
    cells = read("Plate,Well,Site,ObjectNumber\n01,A1,2,1\n01,A2,2,1\n").cells
    assert cells[columns.IMAGE].to_list() == ["01_A01_s2", "01_A02_s2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,CellID\na,1\nb,1\na,1\n", "line 4: cell 1 of image a is listed twice"),
        ("CellID,CD3\n1.5,1\n", "line 2: '1.5' in column 'CellID' is not a cell id"),
        ("CellID,CD3\n1,1\n-2,1\n", "line 3: '-2' in column 'CellID'"),
        ("CellID,CD3\n1,1.5\n2,2.5\n3,3.O\n", "line 4: '3.O' in column 'CD3' is not a number"),
        ("CellID,CD3\n", "no cells"),
        ("1,1,42,-198\n1,1,42,-191\n", "begins with a row of numbers"),
        ("P1,0.5,0.2,7\nP1,0.1,0.3,8\n", "begins with a row of numbers"),
        ("label,CD3\n1,5\n2,5\n1,5\n2,5\n", "cell 1 is listed twice"),
        ("CellID CD3\n1 2.5\n", "only one column"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_our_own_export_comes_back_unchanged(tmp_path, ending):
    cells = pl.DataFrame(
        {
            columns.IMAGE: ["1", "2"],
            columns.LABEL: pl.Series([9, 9], dtype=pl.UInt32),
            columns.X: [1.0, 2.5],
            columns.Y: [3.0, None],
            columns.BORDER: [True, False],
            "Metadata_dose": ["0.10", "1E3"],
            "Area": [12.0, 0.1 + 0.2],
        }
    )
    write_table(cells, tmp_path / f"cells.{ending}")
    again = read_cells(tmp_path / f"cells.{ending}")
    assert again.schema == cells.schema
    assert again.equals(cells)


def test_real_tables(data):
    keren = read_cells(data / "tissue/labelled-tables/mibi_tnbc_keren_p6.csv.gz")
    assert keren.row(0)[:5] == ("6", 2, 40.91376701966717, 91.06505295007564, "Keratin+Tumour")
    pancreas = read_cells(data / "tissue/imc-pancreas/cells_upstream.csv")
    assert pancreas.row(0)[:3] == ("E34_imc.tiff", 824, 101.028248587571)
    harmony = read_cells(data / "screens/native-formats/harmony-results/Objects_Population - Infected.txt")
    assert harmony.row(0)[:8] == ("EP167_C03_s1_timepoint1", 1, 2033.0, 169.0, "EP167", "C03", "1", "1")
