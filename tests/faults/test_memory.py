"""Memory that grew with the whole input."""

import gc
import sqlite3
import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import zarr

from phenolens import Runner, Study, add, register
from phenolens.formats.cellprofiler import databases
from phenolens.formats.images import open_mask
from phenolens.simulate.restained import Restained
from phenolens.study.pyramids import Pyramid


@pytest.fixture
def memory():
    """Gives the bytes that Python and NumPy hold now, and at most, since `tracemalloc.start()`."""
    yield lambda: (gc.collect(), tracemalloc.get_traced_memory())[1]
    tracemalloc.stop()


def test_49_a_database_is_never_held_whole(tmp_path, monkeypatch):
    """https://github.com/cytomining/pycytominer/issues/233"""
    with closing(sqlite3.connect(tmp_path / "plate.sqlite")) as database, database:
        database.execute("CREATE TABLE Image (ImageNumber, Metadata_Well)")
        database.executemany("INSERT INTO Image VALUES (?, ?)", [(image, f"A{image}") for image in range(1, 11)])
        for name in ("Cells", "Nuclei"):
            database.execute(f"CREATE TABLE {name} (ImageNumber, ObjectNumber, {name}_AreaShape_Area)")
            rows = [(image, cell, 0.5) for image in range(1, 11) for cell in range(1, 21)]
            database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", rows)
    heights, batches = [], databases._batches

    def watched(*arguments):
        for batch in batches(*arguments):
            heights.append(batch.height)
            yield batch

    monkeypatch.setattr(databases, "_batches", watched)
    monkeypatch.setattr(databases, "VALUES_AT_ONCE", 60)
    add(tmp_path / "study", tmp_path / "plate.sqlite")
    assert (Study(tmp_path / "study").cells().height, max(heights)) == (200, 20)


def test_50_a_mask_over_2_gb_is_served_by_the_tile(tmp_path, memory):
    """https://github.com/CANDELbio/mantis-viewer/issues/89"""
    about = {"multiscales": [{"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}]}]}
    group = zarr.create_group(tmp_path / "mask.ome.zarr", attributes={"ome": about})
    group.create_array("0", shape=(24_576, 24_576), chunks=(512, 512), dtype="uint32")[24_100, 24_200] = 2**32 - 1
    tracemalloc.start()
    with open_mask(tmp_path / "mask.ome.zarr") as mask:
        tile = Pyramid(mask, tmp_path, "mask", labels=True).bordered_tile(0, 47, 47)
    assert (np.argwhere(tile).tolist(), tile.max()) == ([[37, 137]], 2**32 - 1)
    assert memory()[1] < 50e6


def test_51_registering_slide_after_slide_keeps_none_of_them(tmp_path, memory, monkeypatch):
    """https://github.com/MathOnco/valis/issues/125"""
    monkeypatch.setattr("phenolens.staining.registering.registration_report", lambda *_: SimpleNamespace(write=str))
    files, side = Restained(400, seed=9).write(tmp_path), 400
    register(files.he, files.dab, output=tmp_path / "first", runner=Runner(1))  # Leaves the imports out of the count.
    tracemalloc.start()
    register(files.he, files.dab, output=tmp_path / "second", runner=Runner(1))
    assert memory()[0] < side * side
