"""Each step that maps over pairs or tiles gives the same through pickling, as on a cluster, and carries no pixels."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

from phenolens import Runner, StainSettings, apply_stain, register, score_stain, train_stain
from phenolens.report import Report
from phenolens.simulate import Restained

PICTURE = 3 * 640 * 640  # In bytes. A task of a slide carries up to two tissue masks, each a third of that.


class Pickling(ThreadPoolExecutor):
    def __init__(self):
        super().__init__(1)
        self.sent = []

    def submit(self, task, *arguments):
        self.sent.append(sent := pickle.dumps((task, arguments)))
        task, arguments = pickle.loads(sent)
        return super().submit(lambda: pickle.loads(pickle.dumps(task(*arguments))))

    def count(self, name):
        return sum(name.encode() in task for task in self.sent)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(Report, "write", lambda *_: None)
    with Pickling() as executor:
        yield executor
    assert not executor.count("torch")
    assert 0 < max(map(len, executor.sent)) < PICTURE


def test_registering_and_cutting_for_training(dab_model, dab_pairs, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("phenolens.staining.training._TILES_IN_A_TASK", 4)
    settings = StainSettings(preset="tiny", steps=1)
    trained = train_stain(dab_pairs[:2], tmp_path, settings, runner=Runner(1, executor=cluster))
    assert (trained.tally, trained.model.about.calibration) == (dab_model.tally, dab_model.model.about.calibration)
    assert cluster.count("Cutter") == 2
    assert cluster.count("Overlay") >= 4


def test_scoring(marker_model, write_tiles, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("phenolens.staining.scoring.TILE", 48)
    monkeypatch.setattr("phenolens.staining.scoring.BLOCK", 48)
    pairs = write_tiles(tmp_path, range(40, 42))
    here, there = (
        score_stain(marker_model.model, pairs, runner=Runner(1, executor=executor)).evaluation.table()
        for executor in (None, cluster)
    )
    assert here.equals(there)
    assert (cluster.count("Cutter"), cluster.count("_judged")) == (2, 8)


def test_rendering(dab_model, dab_pairs, cluster, tmp_path):
    here, there = (
        apply_stain(dab_model.model, dab_pairs["source"][2], tmp_path / name, block=512, runner=runner).files
        for name, runner in (("here", Runner(1)), ("there", Runner(1, executor=cluster)))
    )
    np.testing.assert_array_equal(tifffile.imread(*here.values()), tifffile.imread(*there.values()))
    assert cluster.count("Rendering") > 1


def test_warping(dab_pairs, cluster, tmp_path):
    found = register(*dab_pairs.row(2)[:2], output=tmp_path, runner=Runner(1, executor=cluster))
    aligned = tifffile.imread(found.aligned).transpose(2, 0, 1).astype(int)
    assert np.abs(aligned - Restained(640, seed=2).aligned_dab()).mean() < 2
    assert cluster.count("read_warped") == 1
