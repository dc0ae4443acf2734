"""A real Dask scheduler with two worker processes on loopback, which work in another folder than the command."""

import operator
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
import tifffile
from distributed import Client, LocalCluster

from phenolens import InputError, Inputs, Runner, Settings, Study, add, on_cluster, quantify, run
from phenolens.simulate import Plate
from phenolens.tasks import cluster as cluster_module

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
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


def test_functions_go_to_the_workers_and_closures_stay(cluster):
    seen = []
    with on_cluster(cluster.scheduler_address, Runner(2)) as runner:
        assert os.getpid() not in list(runner.map(operator.call, [os.getpid] * 2, "Work"))
        list(runner.map(lambda item: seen.append(item), [1, 2], "Work"))
        with pytest.raises(InputError, match="cannot see"):
            runner.require_shared(Path("nowhere"))
    assert sorted(seen) == [1, 2]


def test_workers_of_another_release_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99.0")
    with pytest.raises(InputError, match=r"and this is 99\.0"), on_cluster(cluster.scheduler_address):
        pass
