import shutil
import time

import numpy as np
import polars as pl
import psutil
import pytest
from matplotlib.path import Path
from sklearn.decomposition import PCA

from phenolens import InputError, Inputs, Workspace, add
from phenolens.phenotyping.plots.axes import axis_of
from phenolens.phenotyping.plots.ridges import ridges
from phenolens.phenotyping.projections import Projector
from phenolens.phenotyping.recipes import Range, Shape

CD3, CD20 = "CD3_Er170", "CD20_Dy161"
LARGE = {"show": "selection", "selection": {"kind": "range", "feature": "Area", "low": 60}}


@pytest.fixture
def table(data):
    return pl.read_csv(data / "tissue" / "imc-spleen" / "ROI002_mcquant.csv")


def post(api, path, **body):
    return api.post(path, json=body).raise_for_status().json()


def test_ridges_are_histograms_of_the_square_root(api, table):
    large = table.filter(pl.col("Area") >= 60)
    found = post(api, "/ridges", scope=LARGE)
    assert [ridge["axis"]["feature"] for ridge in found] == table.columns[1:14]
    for ridge in found:
        axis = ridge["axis"]
        limits = axis["low"], axis["high"]
        expected = np.histogram(large[axis["feature"]].sqrt().clip(*limits), 128, limits)[0]
        assert sum(ridge["counts"]) == large.height
        assert np.abs(np.cumsum(ridge["counts"] - expected)).max() <= 2


def test_a_class_line_runs_through_its_medians(api, table):
    post(api, "/nodes", name="Large", recipe=LARGE["selection"])
    axis = post(api, "/ridges", scope={}, features=[CD3])[0]["axis"]
    [line] = post(api, "/ridges/classes", scope={}, features=[CD3], labelling="Subset")
    median = table.filter(pl.col("Area") >= 60)[CD3].median()
    assert line["places"] == [round(1000 * (median**0.5 - axis["low"]) / (axis["high"] - axis["low"]))]


def test_a_sampled_cloud_holds_true_cells_in_their_places(api, table):
    cloud = post(api, "/cloud", scope=LARGE, features=[CD3], scale="log", most=100)
    drawn, [axis] = table.filter(pl.col("CellID").is_in(cloud["labels"])), cloud["axes"]
    assert (cloud["count"], drawn.height) == ((table["Area"] >= 60).sum(), 100)
    assert drawn["Area"].min() >= 60
    expected = np.interp(drawn[CD3].log1p(), [axis["low"], axis["high"]], [0, 1000])
    np.testing.assert_allclose(cloud["places"][0], expected, atol=0.51)


def test_awkward_features_get_usable_axes(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"raw": rng.lognormal(7, 1, 5000), "unit": rng.random(5000), "signed": rng.normal(size=5000)}
    columns |= {"constant": np.zeros(5000), "holed": np.r_[np.full(4000, np.nan), rng.random(999), 1e9]}
    pl.DataFrame({"CellID": range(1, 5001), **columns}).write_parquet(tmp_path / "cells.parquet")
    add(tmp_path / "study", tmp_path / "cells.parquet")
    now = Workspace(tmp_path / "study").now()
    assert [axis_of(now, name).scale for name in ("raw", "unit", "signed")] == ["log", "sqrt", "linear"]
    assert [sum(ridge.counts) for ridge in ridges(now, now.included, list(columns))] == [5000] * 4 + [1000]


def test_cells_beyond_an_axis_are_selected_where_they_are_drawn(study, table):
    square = [(4, -1), (6, -1), (6, 1e6), (4, 1e6)]
    shape = Shape(x=CD3, y=CD20, x_limits=(0, 5), points=square)
    assert Workspace(study).now().select(shape).sum() == (table[CD3] >= 4).sum() > (table[CD3].is_between(4, 6)).sum()


def test_a_trial_counts_both_sides_and_finds_the_borderline(api, table):
    threshold = table[CD3].sort()[2000]
    trial = post(api, "/gating/trial", scope={}, feature=CD3, threshold=threshold)
    assert (trial["negative"], trial["positive"]) == ((table[CD3] <= threshold).sum(), (table[CD3] > threshold).sum())
    assert [cell["value"] for cell in trial["below"]] == table[CD3].sort()[1995:2001].reverse().to_list()
    measured = dict(table.select("CellID", CD3).iter_rows())
    assert [measured[cell["label"]] for cell in trial["above"]] == table[CD3].sort()[2001:2007].to_list()


def test_summaries_follow_the_gates(api, table):
    api.post("/gates", json={"feature": "Area", "threshold": 60, "scale": "sqrt"}).raise_for_status()
    *markers, area = post(api, "/gating/summaries", scope={}, image="ROI002")
    assert not any(marker["gate"] for marker in markers)
    assert (area["gate"]["scale"], area["positive"]) == ("sqrt", (table["Area"] > 60).sum())


def test_a_selection_on_a_projection_outlives_the_workspace_but_not_the_cells(study, table, data):
    workspace = Workspace(study)
    node = workspace.add_node("Large", Range(feature="Area", low=60))
    projection = Projector(workspace.now(), node=node.id).run()
    markers = table.filter(pl.col("Area") >= 60)[:, 1:14].to_numpy()
    scaled = np.arcsinh(markers / np.nanmedian(np.where(markers > 0, markers, np.nan), axis=0))
    points = PCA(2).fit_transform(((scaled - scaled.mean(0)) / scaled.std(0)).clip(-6, 6))
    corners = [(0, 0), (5, 1), (1, 4)]
    shape = Shape(x=projection.x, y=projection.y, points=corners)

    later = Workspace(study)
    assert later.now().select(shape).sum() == Path(corners).contains_points(points).sum() > 0
    assert Projector(later.now(), node="Large").kept() == projection != Projector(later.now()).run()
    assert shape.words(later.now()) == "in a shape on PCA 2 against PCA 1"
    later.add_node("Drawn", shape)

    stem = data / "tissue" / "imc-spleen" / "ROI004"
    add(study, Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=f"{stem}_mcquant.csv"))
    with pytest.raises(InputError, match="out of date"):
        later.now().select(shape)
    shutil.rmtree(study / "projections")
    assert Workspace(study).now().subset("Drawn").sum() == Path(corners).contains_points(points).sum()


def test_cancelling_umap_ends_its_process(api):
    def wait_for(**wanted):
        deadline = time.monotonic() + 60
        while not wanted.items() <= api.get("/status").json()["jobs"][0].items():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    before = set(psutil.Process().children())
    job = post(api, "/projection/jobs", method="UMAP")
    wait_for(stage="Laying out 2,749 cells")
    [child] = set(psutil.Process().children()) - before
    api.delete(f"/jobs/{job['id']}")
    wait_for(state="cancelled")
    assert not child.is_running()
    assert post(api, "/projection", method="UMAP")["projection"] is None
