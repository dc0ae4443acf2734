"""Eight browsers at once, while a model is trained."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import tifffile

from phenolens.phenotyping.recipes import Ranked


def test_each_gets_its_own_right_answers_during_training(data, workbench, api):
    stem = data / "tissue" / "imc-spleen" / "ROI002"
    pixels, table = tifffile.imread(f"{stem}.ome.tif"), pl.read_csv(f"{stem}_mcquant.csv").sort("CellID")
    image, markers = api.get("/study").json()["first_image"], api.get("/columns").json()["markers"]
    described = api.get("/image", params={"image": image}).json()
    for marker in markers[1:3]:
        workbench.workspace.label(Ranked(column=marker, stop=60), "kind", marker)
    job = api.post("/models", json={"labels": "kind", "model": "logistic", "brief": True}).raise_for_status().json()

    def state():
        return next(each["state"] for each in api.get("/status").json()["jobs"] if each["id"] == job["id"])

    def browse(seed):
        rng, side = np.random.default_rng(seed), described["tile_size"]
        for turn in itertools.count():
            channel, marker = int(rng.integers(len(pixels))), str(rng.choice(markers))
            place = {"image": image, "level": 0, "column": 0, "row": 0, "channel": channel}
            tile = np.frombuffer(api.get("/image/tile", params=place).content, described["tile_type"])
            assert np.array_equal(tile, pixels[channel, :side, :side].ravel())
            low = table[marker].quantile(rng.random(), "lower") + 1e-9
            scope = {"selection": {"kind": "range", "feature": marker, "low": low}}
            states = np.frombuffer(api.post("/overlay/states", params={"image": image}, json=scope).content, np.uint8)
            assert np.array_equal(states >= 4, table[marker] >= low)
            assert api.post("/selection", json=scope).json()["selected"] == (table[marker] >= low).sum()
            if state() != "running" and turn >= 2:
                return
            time.sleep(0.5)

    with ThreadPoolExecutor(8) as browsers:
        list(browsers.map(browse, range(8)))
    assert state() == "done"
