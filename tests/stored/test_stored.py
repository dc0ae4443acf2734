"""Studies and models that earlier code stored give the answers that it gave. `write.py` makes the archives."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

from phenolens import Study, Workspace
from phenolens.study.catalogue import FORMAT_VERSION

HERE = Path(__file__).parent

# A later scikit-learn says that it cannot vouch for these models. Their answers are what is checked here.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: shutil.unpack_archive(HERE / name)


def assert_holds(found, expected):
    """Keys may have been added since, and the release that writes the file is a later one."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"phenolens"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for each, value in zip(found, expected, strict=True):
            assert_holds(each, value)
    else:
        assert found == expected


@pytest.mark.parametrize("archive", sorted(path.name for path in HERE.glob("*.zip")))
def test_the_stored_commands_give_the_stored_answers(cli, unpack, archive):
    unpack(archive)
    for command in json.loads(Path("commands.json").read_text()):
        done = cli(*command.replace("OUT", "found").split())
        assert done.status == 0, done.err
    compared = [path for path in Path("expected").rglob("*") if path.is_file()]
    assert compared
    for expected in compared:
        found = "found" / expected.relative_to("expected")
        if expected.suffix == ".csv":
            table = pl.read_csv(expected, infer_schema_length=None)
            assert_frame_equal(pl.read_csv(found, infer_schema_length=None)[table.columns], table, abs_tol=1e-3)
        elif expected.suffix == ".parquet":
            table = pl.read_parquet(expected)
            assert_frame_equal(pl.read_parquet(found)[table.columns], table, abs_tol=1e-3)
        elif expected.parent.name == "virtual":  # Processors round a network's sums differently.
            np.testing.assert_allclose(tifffile.imread(found).astype(int), tifffile.imread(expected), atol=2)
        elif expected.suffix == ".tif":
            assert np.array_equal(tifffile.imread(found), tifffile.imread(expected))
        else:
            assert_holds(json.loads(found.read_text()), json.loads(expected.read_text()))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_study_of_each_format_is_whole_and_takes_further_work(cli, unpack, version):
    unpack(f"studies-{version}.zip")
    for study in ("tissue", "screened"):
        assert json.loads(cli("info", study, "--json").out)["problems"] == []
    work = Workspace("tissue", author="tester")
    assert work.now().subset("Immune").any()
    work.redo()  # A gate above every cell.
    assert not work.now().subset("Immune").any()
    before = Study("tissue").cells()
    assert cli("run", "tissue").status == 0
    assert_frame_equal(Study("tissue").cells(), before)
