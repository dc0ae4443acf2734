"""A real Dask scheduler with two worker processes on loopback, which work in another folder than the command."""

import operator
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

from phenolens import (
    InputError,
    Inputs,
    ProfileSettings,
    Runner,
    ScreenSettings,
    Settings,
    Study,
    Workspace,
    add,
    diagnose,
    on_cluster,
    profile,
    quantify,
    run,
    screen,
)
from phenolens.phenotyping.recipes import Range
from phenolens.profiling import Context, Recipe, parts
from phenolens.report import Report
from phenolens.simulate import Blood, Plate
from phenolens.study.image_table import StoredFile
from phenolens.tasks import cluster as cluster_module

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")


@pytest.fixture(scope="module")
def cluster():
    """Even with no dashboard, the scheduler would take port 8787, and warn if another has it."""
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as started:
        yield started


def kill_a_worker_after(cluster, study, fields, killed):
    with Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())
    deadline = time.monotonic() + 120
    while len(list(study.glob("cells/*/[!.]*"))) < fields and time.monotonic() < deadline:
        time.sleep(0.005)
    os.kill(victim, signal.SIGKILL)
    killed.append(len(list(study.glob("cells/*/[!.]*"))))


def test_a_run_that_loses_a_worker_half_way_gives_the_local_table(cli, cluster, tmp_path, monkeypatch):
    plate = Plate("P1", wells=24, size=200, channels=("DNA", "GFP")).write(tmp_path / "plate")
    inputs, settings = Inputs(plate.images, channels=plate.channels), Settings(segmenter="watershed", features="basic")
    local = run(tmp_path / "local", inputs, settings).study.cells()
    monkeypatch.chdir(tmp_path)
    killed = []
    killer = threading.Thread(target=kill_a_worker_after, args=(cluster, tmp_path / "spread", 8, killed))
    killer.start()
    options = ["--channels", "DNA,GFP", "--segmenter", "watershed", "--features", "basic"]
    done = cli("run", "spread", plate.images.relative_to(tmp_path), *options, "--scheduler", cluster.scheduler_address)
    killer.join()
    assert done.status == 0, done.err
    assert 8 <= killed[0] < 24
    assert Study("spread").cells().equals(local)

    assert cli("export", "spread", "masks", "-o", "masks", "--scheduler", cluster.scheduler_address).status == 0
    assert sum(tifffile.imread(mask).max() > 0 for mask in Path("masks").glob("*_cells.tif")) == 24


def test_a_slide_named_by_a_relative_path_is_measured_as_it_is_here(cluster, slide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = slide.image.relative_to(tmp_path), slide.cell_mask.relative_to(tmp_path)
    with on_cluster(cluster.scheduler_address) as runner:
        spread = quantify(*files, runner=runner)
    assert spread.equals(quantify(*files))


def test_a_table_of_several_images_is_checked_on_the_workers(cluster, plate, tmp_path):
    inputs = Inputs(plate.images, channels=plate.channels, mask=plate.masks)
    table = run(tmp_path / "measured", inputs, Settings(features="markers")).study.cells()
    table.select("Metadata_Image", "Metadata_Label", "Metadata_X", "Metadata_Y", "GFP").write_csv(tmp_path / "a.csv")
    with on_cluster(cluster.scheduler_address) as runner:
        add(tmp_path / "spread", replace(inputs, cells=tmp_path / "a.csv"), runner=runner)
    assert Study(tmp_path / "spread").cells()["GFP"].to_list() == pytest.approx(table["GFP"].to_list())


@pytest.fixture
def wells(tmp_path):
    """A table of 12 wells, and its study with an exclusion, a correction and classes."""
    compounds = np.repeat(["DMSO", "taxol", "a", "b"], [4, 4, 2, 2]).repeat(40)
    values = np.random.default_rng(0).normal(9, size=(480, 6)) + (compounds == "taxol")[:, None]
    names = np.repeat([f"A{column:02}" for column in range(1, 13)], 40)
    table = pl.DataFrame(values, list("pqrstu")).with_columns(
        Metadata_Plate=pl.lit("P"), Metadata_Well=names, Metadata_compound=compounds, Metadata_Label=np.arange(1, 481)
    )
    table.write_parquet(tmp_path / "cells.parquet")
    add(tmp_path / "study", tmp_path / "cells.parquet")
    work = Workspace(tmp_path / "study")
    work.add_node("Debris", Range(feature="u", low=10.5), exclusion=True)
    work.correct(work.study.images()[0].name, 1, "p", 50)
    work.label(Range(feature="q", low=9.5), "size", "large")
    work.label(Range(feature="q", high=9.5), "size", "small")
    return table, work


def test_wells_are_read_on_the_workers_for_screens_and_profiles(cluster, wells, monkeypatch):
    def analysed(runner):
        controls = {"positive": "compound=taxol", "negative": "compound=DMSO", "brief": True}
        readouts = {"readout": "p / q"}, {"classes": "size", "hits": "large"}, {}
        screens = [screen(work, ScreenSettings(**controls, **each), runner=runner).tables["wells"] for each in readouts]
        settings = ProfileSettings(controls="compound=DMSO", treatment="compound")
        return [*screens, profile(work, settings, runner=runner).raw]

    (table, work), key = wells, "Metadata_Well"
    local = analysed(Runner(1))
    monkeypatch.setattr(StoredFile, "read", None)  # In this process only.
    with on_cluster(cluster.scheduler_address) as runner:
        assert all(map(pl.DataFrame.equals, analysed(runner), local))
    assert local[-1]["r"].equals(table.filter(pl.col("u") < 10.5).group_by(key).agg(pl.median("r")).sort(key)["r"])


def test_parquet_files_are_summarised_on_the_workers(cluster, wells, tmp_path, monkeypatch):
    table, key = wells[0], "Metadata_Well"
    monkeypatch.chdir(tmp_path)
    files = [f"{number}.parquet" for number in range(4)]
    for file, rows in zip(files, table.iter_slices(140), strict=True):  # Some wells lie in two files.
        rows.write_parquet(file)
    monkeypatch.setattr(parts.InParquet, "open", None)
    with on_cluster(cluster.scheduler_address) as runner:
        found = Recipe.parse('step = [{name = "aggregate"}]').fit(files, Context(runner=runner)).profiles.to_frame()
    assert found["r"].equals(table.group_by(key).agg(pl.median("r")).sort(key)["r"])


STEPS_ON_CELLS = [
    '{name = "normalise", on = "all"}, {name = "aggregate"}',
    '{name = "normalise", on = "all"}, {name = "aggregate", statistics = "ks"}',
    '{name = "subpopulations", labels = "batch"}',
]


@pytest.mark.parametrize("steps", STEPS_ON_CELLS)
def test_steps_on_cells_give_on_the_workers_what_they_give_for_one_table(cluster, wells, steps, tmp_path, monkeypatch):
    table = wells[0].with_columns(Metadata_batch=(pl.col("Metadata_Label") // 60).cast(pl.String))
    files = [tmp_path / f"{number}.parquet" for number in range(4)]
    for file, rows in zip(files[::-1], table.iter_slices(120), strict=True):
        rows.write_parquet(file)
    recipe, context = Recipe.parse(f"step = [{steps}]"), Context("compound=DMSO")
    whole = recipe.fit(table, context).profiles.to_frame()
    if "ks" not in steps:  # The cells of one plate are compared in one task.
        monkeypatch.setattr(parts.InParquet, "batches", None)
    with on_cluster(cluster.scheduler_address) as runner:
        assert_frame_equal(recipe.fit(files, replace(context, runner=runner)).profiles.to_frame(), whole)


def test_csv_files_are_read_on_the_workers(cluster, wells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "phenolens.profiling.result.ProfileResult.as_report",
        lambda _: Report(title="", lead="", sections=[], summary={}),
    )
    files, settings = ["a.csv", "b.csv"], ProfileSettings(controls="compound=DMSO", treatment="compound")
    for shift, file in enumerate(files):
        wells[0].drop("Metadata_Plate").with_columns(pl.col("p") ** (1 + shift), empty=None).write_csv(file)
    local = profile(files, settings)
    monkeypatch.setattr("phenolens.profiling.inputs.read_table", None)
    with on_cluster(cluster.scheduler_address) as runner:
        spread = profile(files, settings, output="out", runner=runner)
    assert spread.profiles.equals(local.profiles)
    assert spread.ledger.equals(local.ledger)
    assert not list(Path("out").glob(".*"))


def test_crops_are_measured_on_the_workers_for_a_diagnosis(cli, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("phenolens.diagnosis.training._write", lambda trained, now: trained.model.save(trained.folder))
    files = Blood(patients=6, cells=5, abnormal=1).write("blood")
    add("study", Inputs(files.crops, crops=True, samples=files.patients))
    shared = "--patient", "patient", "--scheduler", cluster.scheduler_address
    with monkeypatch.context() as here:
        here.setattr("phenolens.phenotyping.pixels.describing._brightness", None)
        options = "--label diagnosis --encoder measured --repeats 1 --permutations 1 -o model"
        assert cli("diagnose", "train", "study", *shared, *options.split()).status == 0
        assert cli("diagnose", "predict", "study", "model", *shared, "-o", "calls.parquet").status == 0
    assert pl.read_parquet("calls.parquet").equals(diagnose("study", "model", "patient").table)


def test_tasks_go_to_the_workers_unless_they_are_local(cluster):
    seen = []
    with on_cluster(cluster.scheduler_address, Runner(2)) as runner:
        assert os.getpid() not in list(runner.map(operator.call, [os.getpid] * 2, "Work"))
        list(runner.local.map(seen.append, [1, 2], "Work"))
        with pytest.raises(InputError, match="cannot see"):
            runner.require_shared(Path("nowhere"))
    assert sorted(seen) == [1, 2]


def test_workers_of_another_release_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99.0")
    with pytest.raises(InputError, match=r"and this is 99\.0"), on_cluster(cluster.scheduler_address):
        pass
