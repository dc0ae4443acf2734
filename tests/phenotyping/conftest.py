import numpy as np
import polars as pl
import pytest

from phenolens import Inputs, Workspace, add


@pytest.fixture
def typed_study(tmp_path):
    """Make a study from a table of cells of planted types: its workspace, and each cell's type."""

    def make(name, *, seed=0, shares=(0.5, 0.3, 0.12, 0.08), images=1, gain=1, without=()):
        rng, size = np.random.default_rng(seed), 400 * images
        types = rng.choice(["tumour", "stroma", "helper", "killer"], size, p=shares)
        bright = {"CK": ["tumour"], "SMA": ["stroma"], "CD3": ["helper", "killer"], "CD8": ["killer"]}
        markers = {
            each: gain * np.exp(rng.normal(5, 0.2, size) + 3 * np.isin(types, own)) for each, own in bright.items()
        }
        cells = {"image": [f"{name}{row // 400}" for row in range(size)], "CellID": np.arange(size) % 400 + 1}
        places = {"X_centroid": rng.uniform(0, 100, size), "Y_centroid": rng.uniform(0, 100, size)}
        pl.DataFrame(cells | markers | places).drop(without).write_csv(tmp_path / f"{name}.csv")
        add(tmp_path / name, Inputs(tmp_path / f"{name}.csv"))
        return Workspace(tmp_path / name), types

    return make
