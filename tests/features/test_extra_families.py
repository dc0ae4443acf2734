import numpy as np
import pytest
import tifffile

import phenolens
from phenolens.features import measure

Y, X = np.indices((70, 140))
CELLS = (np.hypot(X % 70 - 35, Y - 35) < 32) * (1 + X // 70)
NUCLEI = CELLS * (np.hypot(X % 70 - 35, Y - 35) < 6)


def test_gabor_finds_the_amplitude_of_a_planted_wave_at_its_period():
    plane = 0.5 + np.where(X < 70, 0.2 * np.cos(2 * np.pi * X / 8 + 1), 0.1 * np.cos(2 * np.pi * (X + Y) / 16 / 2**0.5))
    table = measure(plane[None], CELLS, channels=["A"], features="full", extra="gabor")
    found = table.select(f"Cells_Texture_Gabor_A_{period}" for period in (4, 8, 16)).to_numpy()
    assert found == pytest.approx(np.array([[0, 0.2, 0], [0, 0, 0.1]]), abs=0.005)


def test_vesicles_lie_at_their_planted_distances(tmp_path):
    plane = np.full(X.shape, 100, np.uint16)
    plane[35, 35 + 12] = plane[35 - 20, 35] = plane[35, 35] = 900
    for name, pixels in {"image": plane, "cells": CELLS, "nuclei": NUCLEI}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels.astype(np.uint16))
    files = {"mask": tmp_path / "cells.tif", "nuclei_mask": tmp_path / "nuclei.tif"}
    table = phenolens.quantify(tmp_path / "image.tif", **files, channels="A", features="full", extra="vesicles")
    found = table.select(f"Cytoplasm_Speckles_{name}DistanceToNucleus_A" for name in ("Min", "Mean", "Max"))
    assert found.rows() == [(12, 16, 20), (None, None, None)]
