import csv
import errno
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenolens.errors import InputError
from phenolens.formats.tables import check_table_path, read_table, write_table, writing
from phenolens.formats.tables.formulas import guarded, unguarded

ENDINGS = ["csv", "tsv", "csv.gz", "tsv.gz", "xlsx", "parquet"]
TEXTS = ["=1+1", "@SUM(A1)", "-2+3", "+/+", "-", "-5", "00123", "'=x", 'a,"b"', "NA", "http://a.example"]
TABLE = pl.DataFrame({"Metadata_text": TEXTS, "=value": [(-0.1) ** n / 3 for n in range(len(TEXTS))]})


@pytest.mark.parametrize("ending", ENDINGS)
def test_parts_come_back_as_one_exact_table(tmp_path, ending):
    write_table(TABLE.iter_slices(4), tmp_path / f"a.{ending}")
    assert read_table(tmp_path / f"a.{ending}").rows() == TABLE.rows()
    assert read_table(tmp_path / f"a.{ending}").columns == TABLE.columns


def test_pandas_reads_the_gzipped_parts(tmp_path):
    write_table([pl.DataFrame({"a": [1]})] * 3, tmp_path / "a.csv.gz")
    assert pd.read_csv(tmp_path / "a.csv.gz")["a"].tolist() == [1, 1, 1]


def test_text_never_becomes_a_formula(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    first = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert first[1:8] == ["'=1+1", "'@SUM(A1)", "'-2+3", "+/+", "-", "-5", "00123"]
    write_table(TABLE, tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as workbook:
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")


@given(st.lists(st.text("'=+-@/ 1a", max_size=4), min_size=1))
def test_guarding_can_always_be_undone(texts):
    assert unguarded(guarded(pl.Series(texts))).to_list() == texts


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_is_enospc(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(writing, "atomic_path", lambda _: nullcontext(Path("/dev/full")))
    with pytest.raises(OSError, match="No space") as raised:
        write_table(pl.DataFrame({"a": range(5000)}), tmp_path / f"a.{ending}")
    assert raised.value.errno == errno.ENOSPC


def test_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(ValueError, match="same columns"):
        write_table([TABLE, TABLE.drop("=value")], tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        check_table_path(tmp_path)
    with pytest.raises(InputError, match="names no table format"):
        check_table_path(tmp_path / "a.json")
    with pytest.raises(InputError, match="at most 1,048,575 rows"):
        write_table(pl.DataFrame({"a": pl.int_range(2**20, eager=True)}), tmp_path / "a.xlsx")
