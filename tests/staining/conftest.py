import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import Runner, StainSettings, train_stain
from phenolens.simulate.restained import Restained


def planted_tile(seed, side=96):
    """Pink H&E with blue nuclei, where DAPI shows every nucleus and CD3 only the dark ones."""
    rng = np.random.default_rng(seed)
    dapi, cd3 = np.zeros((2, side, side), np.float32)
    for x, y in rng.integers(side, size=(side**2 // 500 + seed % 7, 2)).tolist():
        for plane in (dapi, cd3)[: rng.integers(1, 3)]:
            cv2.circle(plane, (x, y), 4, 1, -1)
    dapi, cd3 = (cv2.GaussianBlur(plane, (0, 0), 1) for plane in (dapi, cd3))
    densities = np.multiply.outer(0.3 * dapi + 0.5 * cd3, (0.65, 0.7, 0.29)) + np.array((0.05, 0.2, 0.1))
    densities += rng.normal(0, 0.01, densities.shape)
    return (255 * 10**-densities).astype(np.uint8), (3000 * dapi).astype(np.uint16), (900 * cd3).astype(np.uint16)


@pytest.fixture(scope="session")
def write_tiles():
    def write(folder, seeds, change=lambda seed, images: images):
        folder.mkdir(exist_ok=True)
        rows = []
        for seed in seeds:
            names = [f"{seed}_{kind}.tif" for kind in ("he", "dapi", "cd3")]
            for name, pixels in zip(names, change(seed, planted_tile(seed)), strict=True):
                tifffile.imwrite(folder / name, pixels)
            rows.append([f"00{seed // 4}", *names])
        table = pl.DataFrame(rows, ["group", "source", "target_DAPI", "target_CD3"], orient="row")
        table.write_csv(folder / "pairs.csv")
        return folder / "pairs.csv"

    return write


@pytest.fixture(scope="session")
def tile_pairs(write_tiles, tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("tiles"), range(16))


@pytest.fixture(scope="session")
def marker_model(tile_pairs, tmp_path_factory):
    settings = StainSettings(preset="tiny", steps=120, cell_diameter=10)
    return train_stain(tile_pairs, tmp_path_factory.mktemp("models") / "markers", settings, runner=Runner(1))


@pytest.fixture(scope="session")
def dab_pairs(tmp_path_factory):
    """Three misaligned pairs of simulated slides."""
    folder = tmp_path_factory.mktemp("slides")
    files = [Restained(640, seed=seed).write(folder, f"slide{seed}") for seed in range(3)]
    return pl.DataFrame([{"source": str(one.he), "target": str(one.dab), "group": one.he.name} for one in files])


@pytest.fixture(scope="session")
def dab_model(dab_pairs, tmp_path_factory):
    settings = StainSettings(preset="tiny", steps=300)
    return train_stain(dab_pairs[:2], tmp_path_factory.mktemp("models") / "dab", settings, runner=Runner(1))
