import gzip
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from phenolens.errors import InputError
from phenolens.formats.tables import read_markers, read_table

CLEAN = "id,name,dose,count\n007,Müller,0.5,3\n1E3,5 µM,1250.25,\n"
ROWS = [("007", "Müller", 0.5, 3), ("1E3", "5 µM", 1250.25, None)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": SEMICOLONS.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "sep line": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"My screen,,,\nDate:,2024-01-02,,\n,,,\n{CLEAN}".encode(),
    "empty rows and columns": "".join(f",{line},\n\n" for line in CLEAN.splitlines()).encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "missing": CLEAN.replace("25,", "25,#N/A").encode(),
    "thousands": CLEAN.replace("1250.25", '"1,250.25"').encode(),
    "european thousands": SEMICOLONS.replace("1250", "1.250").encode(),
    "joined files": CLEAN.replace("1E3", "id,name,dose,count\n1E3").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    path = tmp_path / "table [1].csv"
    path.write_bytes(SAVED[form])
    table = read_table(path, text_columns=["ID"])
    assert table.columns == ["id", "name", "dose", "count"]
    assert table.rows() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'x,y\na,"1,234"\n', "line 2: '1,234' in column 'y' could have decimals or thousands"),
        ("a.csv", b"x,y\na,1\nb,2\nc,0,5\n", "line 4: there are 3 values but only 2 column names"),
        ("a.csv", b"x,y\na,0,5\nb,1,5\n", "line 2: there are 3 values"),
        ("a.csv", b'x,y\na,"b\nc,d\ne,f\n', "line 2: a quotation mark is never closed"),
        ("a.csv", b"x,y,z\n" + b"1,2.5,3\n" * 20 + b"1,2.", "ends in the middle of a row"),
        ("a.csv", b"\n \n", "is empty"),
        ("a.csv", b"II*\0\0\0\x81\x90", "not a text table"),
        ("a.csv.gz", gzip.compress(b"x,y\n1,2\n")[:-9], "cannot be read"),
        ("a.xlsx", b"x,y\n", "not a readable workbook"),
        ("a.parquet", b"x,y\n", "not a readable Parquet"),
    ],
)
def test_a_doubtful_or_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_a_late_value_decides_a_columns_type(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1,0.5\n" * 500 + "1.5,NA\n")
    assert read_table(tmp_path / "a.csv").row(-1) == (1.5, None)


def test_workbook_cells_are_as_typed_and_keep_small_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for line, row in enumerate([["Title"], [], ["id", "molar"], [123, 1.25e-11], ["00123", 2]]):
            sheet.write_row(line, 1, row)
    assert read_table(tmp_path / "a.xlsx", text_columns=["id"]).rows() == [("123", 1.25e-11), ("00123", 2.0)]


def test_pandas_frames_keep_a_named_index_and_mixed_columns():
    frame = pd.DataFrame({"Metadata_Plate": [1.0, 2.0], "mixed": ["a", 3]}, pd.Index([5, 6], name="cell"))
    assert read_table(frame).rows() == [(5, "1", "a"), (6, "2", "3")]


def test_real_tables_agree_with_pandas(data):
    path = data / "tissue/mif-13plex-core/core_mcquant.csv"
    assert_frame_equal(read_table(path), pl.DataFrame(pd.read_csv(path)), rel_tol=1e-12, abs_tol=0)


@pytest.mark.parametrize(
    "text",
    [
        "DAPI\n007\nDAPI\n",
        "marker_name\nDAPI\n007\nDAPI",
        "Panel 3\nChannel Number;Marker Name\n10;DAPI\n2;DAPI\n9;007\n",
        "cycle,channel,marker\n1,1,DAPI\n1,2,007\n2,1,DAPI\n",
    ],
)
def test_markers(tmp_path, text):
    (tmp_path / "markers.csv").write_text(text)
    assert read_markers(tmp_path / "markers.csv") == ("DAPI_1", "007", "DAPI_2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("channel_number,marker_name\n1,DAPI\n2,\n", "line 3: the marker has no name"),
        ("channel_number,marker_name\n1,DAPI\n1,CD3\n", "line 3: channel_number '1' is repeated"),
        ("a,b\n1,DAPI\n", "no column marker_name"),
    ],
)
def test_bad_markers(tmp_path, text, message):
    (tmp_path / "markers.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_markers(tmp_path / "markers.csv")


def test_importing_leaves_the_slow_libraries_alone():
    code = "import sys, phenolens.formats.tables; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pyarrow", "xlsxwriter", "fastexcel", "pandas"} & set(modules.split())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_lone_accent_far_down_a_file(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes(("x,y\n" + "1,plain\n" * 50_000 + "2,5 µM\n").encode(encoding))
    assert read_table(tmp_path / "a.csv")["y"][-1] == "5 µM"


def test_greek_letters_are_not_taken_for_windows_text(tmp_path):
    (tmp_path / "a.csv").write_bytes("well,x\nA1,α\nA2,5 µM\n".encode())  # noqa: RUF001
    assert read_table(tmp_path / "a.csv")["x"].to_list() == ["\N{GREEK SMALL LETTER ALPHA}", "5 µM"]
