"""SIGKILL at random moments, and two commands at once.

`PHENOLENS_KILLS=25` gives each of the four kinds of work that many kills.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count

import httpx
import polars as pl
import pytest

from phenolens import Inputs, Settings, Study, Workspace, run
from phenolens.simulate import TRANSLOCATION, Plate

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

KILLS = int(os.environ.get("PHENOLENS_KILLS", 1))
# Most of a short command is its imports, where a kill proves nothing, so the clock starts after them.
ONCE_LOADED = """
import importlib, os, sys
for module in os.environ["PRELOAD"].split():
    importlib.import_module(module)
print(flush=True)
importlib.import_module("phenolens.cli").main()
"""
PRELOAD = {
    "add": "phenolens.pipeline.add",
    "run": "phenolens.pipeline.run",
    "train": "phenolens.phenotyping.classifying.training sklearn.linear_model skops.io",
}


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return Plate("P1", wells=24, size=160, channels=TRANSLOCATION).write(tmp_path_factory.mktemp("plate"))


@pytest.fixture(scope="module")
def measured(plate, tmp_path_factory):
    inputs = Inputs(plate.images, channels=plate.channels, samples=plate.plate_map)
    study = run(tmp_path_factory.mktemp("study"), inputs, Settings(segmenter="watershed", features="markers")).study
    Workspace(study).set_gate("GFP", 300)
    return study.folder


def run_for(seconds, arguments):
    """How long the command ran; None if it was killed."""
    environment = os.environ | {"PRELOAD": PRELOAD[arguments[0]]}
    command = [sys.executable, "-c", ONCE_LOADED, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
        process.stdout.readline()
        start = time.monotonic()
        try:
            process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    assert process.returncode == 0
    return time.monotonic() - start


def kill_at_random(arguments, prepare):
    """Yields after a run that was left alone, and then after each of `KILLS` that were killed."""
    prepare()
    length, rng, kills = run_for(300, arguments), random.Random(0), 0
    yield
    while kills < KILLS:
        prepare()
        if run_for(rng.uniform(0, length), arguments) is None:
            kills += 1
            yield


@pytest.mark.parametrize("command", ["add", "run"])
def test_a_killed_command_leaves_a_study_that_opens_and_its_rerun_is_a_clean_run(cli, plate, tmp_path, command):
    study = tmp_path / "study"
    arguments = [command, study, plate.images, "--channels", "DNA,GFP", "--samples", plate.plate_map]
    arguments += ["--segmenter", "watershed", "--features", "basic"] * (command == "run")
    contents = Study.cells if command == "run" else Study.samples
    trials = kill_at_random(arguments, lambda: shutil.rmtree(study, ignore_errors=True))
    next(trials)
    clean = contents(Study(study))
    for _ in trials:
        if (study / "study.sqlite").exists():
            left = json.loads(cli("info", study, "--json").out)
            assert left["images"] in (0, 24)
            assert left["cells"] in (0, len(clean))
        assert cli(*arguments).status == 0
        assert contents(Study(study)).equals(clean)


def test_a_killed_training_never_leaves_a_mixture_of_the_old_model_and_the_new(cli, measured, tmp_path):
    study, model, old = shutil.copytree(measured, tmp_path / "study"), tmp_path / "model", tmp_path / "old"
    common = ["train", study, "--labels", "control_type", "--brief", "--repeats", "1", "--model"]
    arguments, names = [*common, "logistic", "-o", model], (f"Call{number}" for number in count())

    def calls(folder):
        done = cli("classify", study, folder, "--name", name := next(names))
        assert done.status == 0, done.err
        cli("export", study, "cells", "-o", tmp_path / "calls.csv")
        return pl.read_csv(tmp_path / "calls.csv")[f"Metadata_{name}_Probability"].to_list()

    def put_back_the_old():
        shutil.rmtree(model, ignore_errors=True)
        shutil.copytree(old, model)

    assert cli(*common, "bayes", "--using", "GFP", "-o", old).status == 0
    trials = kill_at_random(arguments, put_back_the_old)
    next(trials)
    before, clean = calls(old), calls(model)
    assert before != clean
    for _ in trials:
        assert not (model / "model.json").read_bytes() or calls(model) in (before, clean)
        assert cli(*arguments).status == 0
        assert calls(model) == clean


def test_a_killed_workbench_has_lost_no_edit_that_it_acknowledged(measured, tmp_path):
    study, rng, acknowledged = shutil.copytree(measured, tmp_path / "study"), random.Random(0), []
    command = [sys.executable, "-m", "phenolens", "view", study, "--no-browser", "--port", "0"]
    names, recipe = (f"n{number}" for number in count()), {"kind": "range", "feature": "GFP", "low": 300}
    for _ in range(KILLS):
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
            httpx.Client(trust_env=False, timeout=120) as client,
        ):
            url = server.stdout.readline().strip().replace("/?", "/api/nodes?")
            with suppress(httpx.TransportError):
                for sent in count():
                    answer = client.post(url, json={"name": next(names), "recipe": recipe})
                    acknowledged.append(answer.json() if answer.is_success else server.kill())
                    if sent == 2:
                        threading.Timer(rng.uniform(0, 0.1), server.kill).start()
        assert {node.id for node in Workspace(study).now().tree} >= set(acknowledged)
    assert len(acknowledged) >= 3 * KILLS


def test_of_two_runs_at_once_one_is_refused_or_both_end_with_the_clean_table(plate, measured, tmp_path):
    options = [
        "--channels",
        "DNA,GFP",
        "--samples",
        plate.plate_map,
        "--segmenter",
        "watershed",
        "--features",
        "markers",
    ]
    command = [sys.executable, "-m", "phenolens", "run", tmp_path / "study", plate.images, *options]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    (first, _), (second, said) = sorted((process.communicate()[1], process.returncode)[::-1] for process in both)
    assert first == 0
    assert second == 0 or (second == 2 and "Another command" in said)
    assert Study(tmp_path / "study").cells().equals(Study(measured).cells())
