"""A colleague's study, or one on an archive disk, can be read and looked at, and refuses changes clearly."""

import os
import subprocess
import sys

import httpx
import polars as pl
import pytest

from phenolens import Inputs, Study, Workspace, run
from phenolens.simulate import Tissue

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="POSIX permissions, and setpriv for root")


def command(*arguments):
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    return [*as_a_user, sys.executable, "-m", "phenolens", *arguments]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    files = Tissue(1300, 200, markers=3, cells=300).write(folder, name="slide", pyramid=False)
    study = run(folder / "study", Inputs(files.image, mask=files.cell_mask)).study.folder
    Workspace(study).set_gate("CD45", 400)
    subprocess.run(["chmod", "-R", "a-w", study], check=True)
    yield study
    subprocess.run(["chmod", "-R", "u+w", study], check=True)


def test_it_is_exported(study, tmp_path):
    subprocess.run(command("export", study, "cells", "-o", tmp_path / "cells.parquet"), check=True)
    assert pl.read_parquet(tmp_path / "cells.parquet").equals(Study(study).cells())


@pytest.mark.parametrize("arguments", [["run"], ["cluster", "--k", "2", "--name", "Cluster"]])
def test_a_change_is_refused_with_the_way_out(study, arguments):
    done = subprocess.run(command(arguments[0], study, *arguments[1:]), capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "permissions" in done.stderr or "you may write to" in done.stderr


def test_the_workbench_shows_it_at_every_zoom_and_refuses_an_edit(study):
    viewing = command("view", study, "--no-browser", "--port", "0")
    with subprocess.Popen(viewing, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, token = server.stdout.readline().strip().split("/?token=")
            with httpx.Client(base_url=f"{address}/api", params={"token": token}, trust_env=False, timeout=60) as api:
                top = len(api.get("/image", params={"image": "slide"}).json()["levels"]) - 1
                place = {"image": "slide", "level": top, "row": 0, "column": 0}
                assert top > 0
                assert api.get("/image/tile", params=place | {"channel": 0}).status_code == 200
                assert api.get("/image/cell-tile", params=place).status_code == 200
                assert api.post("/projection", json={"method": "PCA"}).status_code == 200
                refused = api.post("/nodes", json={"name": "n", "recipe": {"kind": "gated", "feature": "CD45"}})
                assert (refused.is_client_error, "you may write to" in refused.text) == (True, True)
        finally:
            server.kill()
