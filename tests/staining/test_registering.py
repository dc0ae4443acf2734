import json
import threading

import numpy as np
import polars as pl
import pytest
import tifffile

import phenolens
from phenolens import InputError, Runner
from phenolens.imaging.registration import Transform
from phenolens.simulate import Restained
from phenolens.staining.points import read_points
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled

PAIR = {"size": 560, "seed": 7}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Restained(**PAIR).write(tmp_path_factory.mktemp("pair"))


def test_the_command_writes_the_aligned_slide_the_points_and_the_transform(cli, files, tmp_path):
    pair, out = Restained(**PAIR), tmp_path / "out"
    (tmp_path / "points.csv").write_text("id;x;y\n007;200,5;300\n008;;\n009;350;250,25\n010;9000;1\n")
    called = cli("register", files.he, files.dab, "--points", tmp_path / "points.csv", "-o", out)
    assert called.status == 0
    assert "1 point." in called.err
    points = pl.read_csv(out / "points.csv", schema_overrides={"id": pl.String})
    assert points.row(1) == ("008", None, None)
    given = [[200.5, 300], [350, 250.25]]
    assert points[[0, 2]]["X", "Y"].to_numpy() == pytest.approx(pair.warp.to_moving(given), abs=0.3)
    assert Transform.load(out / "transform.npz").to_fixed(given) == pytest.approx(pair.warp.to_moving(given), abs=0.3)
    aligned = tifffile.imread(out / "aligned.ome.tif").transpose(2, 0, 1)
    assert np.abs(aligned.astype(int) - pair.aligned_dab()).mean() < 2
    summary = json.loads((out / "summary.json").read_text())
    assert not summary["failed"]
    assert summary["median_error_um"] < 0.1
    assert "Checkerboard" in (out / "report.html").read_text("utf-8")
    assert not (out / ".registering").exists()


def test_a_failure_leaves_a_report_and_no_earlier_result(cli, files, tmp_path):
    other = Restained(400, seed=8).write(tmp_path)
    (tmp_path / "aligned.ome.tif").write_text("of another pair")
    called = cli("register", files.he, other.dab, "-o", tmp_path)
    assert called.status == 1
    assert "Registration failed" in called.out
    assert json.loads((tmp_path / "summary.json").read_text())["failed"]
    assert not (tmp_path / "aligned.ome.tif").exists()


def test_another_resolution_with_no_pixel_size_or_a_wrong_one(files, tmp_path):
    half = Restained(**PAIR).aligned_dab().reshape(3, 280, 2, 280, 2).mean(axis=(2, 4)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "half.tif", half.transpose(1, 2, 0))
    for size in (None, 0.5):
        found = phenolens.register(files.he, tmp_path / "half.tif", moving_pixel_size=size)
        assert found.transform.to_fixed([[100, 150]]) == pytest.approx(np.array([[200.5, 300.5]]), abs=0.4)
        assert any("probably wrong" in warning for warning in found.warnings) == bool(size)
    drawn = found.figures()["Error map"].axes[0].collections[0].get_array()
    np.testing.assert_allclose(drawn.filled(np.nan), found.alignment.errors * 0.5)


@pytest.mark.parametrize(
    "heading", [" ,X,Y", "CellID,X_centroid,Y_centroid", "Name,Centroid X px,Centroid Y px", "n,Metadata_X,Metadata_Y"]
)
def test_points_are_found_under_other_tools_names(heading, tmp_path):
    (tmp_path / "points.csv").write_text(f"{heading}\n1,20.5,30\n")
    assert read_points(tmp_path / "points.csv")["X", "Y"].row(0) == (20.5, 30)


def test_bad_input_is_named(files, tmp_path):
    tifffile.imwrite(tmp_path / "glass.tif", np.full((300, 300, 3), 240, np.uint8))
    with pytest.raises(InputError, match=r"glass\.tif shows no tissue"):
        phenolens.register(files.he, tmp_path / "glass.tif")
    (tmp_path / "points.csv").write_text("X,Y\n1,2\n3,four\n")
    with pytest.raises(InputError, match="line 3: Y is 'four'"):
        phenolens.register(files.he, files.dab, points=tmp_path / "points.csv")
    (tmp_path / "points.csv").write_text("Centroid X µm,Centroid Y µm\n1,2\n", "utf-8")
    with pytest.raises(InputError, match="needs an X and a Y, in pixels"):
        phenolens.register(files.he, files.dab, points=tmp_path / "points.csv")
    (tmp_path / "points.csv").write_text("X,Y\n1,2\n")
    with pytest.raises(InputError, match="would overwrite"):
        phenolens.register(files.he, files.dab, points=tmp_path / "points.csv", output=tmp_path)


def test_a_stopped_warp_goes_on(tmp_path):
    pair, notes, stop = Restained(1100, seed=9), [], threading.Event()
    files = pair.write(tmp_path)

    class Stopping(Progress):
        def update(self, title, done, total):
            if title == "Warping" and done == 1:
                stop.set()

        def note(self, message):
            notes.append(message)

    with pytest.raises(Cancelled):
        phenolens.register(files.he, files.dab, output=tmp_path / "out", runner=Runner(1, Stopping(), cancel=stop))
    found = phenolens.register(files.he, files.dab, output=tmp_path / "out", runner=Runner(1, Stopping()))
    assert notes == ["The transform was already found.", "Warping: 1 of 4 tiles were already done."]
    assert np.abs(tifffile.imread(found.aligned).transpose(2, 0, 1).astype(int) - pair.aligned_dab()).mean() < 2
