import pickle
from concurrent.futures import ThreadPoolExecutor

import phenolens
from phenolens import Inputs, Runner


class Pickling(ThreadPoolExecutor):
    """Passes tasks on as a cluster would."""

    def submit(self, task, *arguments):
        task, arguments = pickle.loads(pickle.dumps((task, arguments)))
        return super().submit(task, *arguments)


def test_outlines_written_in_batches_elsewhere_are_the_same(data, tmp_path, monkeypatch):
    stem, study = data / "tissue/mif-13plex-core/core", tmp_path / "study"
    phenolens.add(study, Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=f"{stem}_mcquant.csv"))
    (whole,) = phenolens.export(study, "cells", tmp_path / "whole.geojson")
    monkeypatch.setattr("phenolens.phenotyping.exporting.detections._CELLS_AT_ONCE", 100)
    with Pickling() as pool:
        (batched,) = phenolens.export(study, "cells", tmp_path / "batched.geojson", runner=Runner(executor=pool))
    monkeypatch.setattr("phenolens.phenotyping.exporting.detections._MANY_CELLS", 100)
    (spawned,) = phenolens.export(study, "cells", tmp_path / "spawned.geojson", runner=Runner(2, processes=True))
    assert batched.read_bytes() == spawned.read_bytes() == whole.read_bytes()
    assert whole.read_text().count('"type":"Feature"') == 386
