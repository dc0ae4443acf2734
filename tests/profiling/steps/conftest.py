import numpy as np
import polars as pl
import pytest


@pytest.fixture
def screen():
    """Three plates of 96 wells in random layouts. `s0` to `s3` carry the treatments' effects, and `n0` to `n7` none."""
    rng = np.random.default_rng(0)
    effects = np.vstack([np.zeros(4), 3 * rng.normal(size=(20, 4))])
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
    plates = []
    for plate in ("007", "7", "1E3"):
        codes = rng.permutation(np.concatenate([np.zeros(16, int), np.repeat(np.arange(1, 21), 4)]))
        values = rng.normal(size=(96, 12))
        values[:, :4] += effects[codes]
        compounds = [f"c{code}" if code else "DMSO" for code in codes]
        names = [f"s{n}" for n in range(4)] + [f"n{n}" for n in range(8)]
        described = {"Metadata_Plate": plate, "Metadata_Well": wells, "Metadata_compound": compounds}
        plates.append(pl.DataFrame(described | dict(zip(names, values.T, strict=True))))
    return pl.concat(plates)


@pytest.fixture
def cells():
    """Two plates of four wells, in no order, with ties and gaps."""
    rng = np.random.default_rng(1)
    wells = rng.choice(["A01", "A02", "B01", "B02"], 900)
    treated = np.char.startswith(wells, "B")
    values = (rng.normal(size=(900, 7)) + 2 * treated[:, None]).round(1)
    values[:, 3:][rng.random((900, 4)) < 0.1] = np.nan
    described = {
        "Metadata_Plate": rng.choice(["007", "7"], 900),
        "Metadata_Well": wells,
        "Metadata_Site": rng.choice(["1", "2", "3"], 900),
        "Metadata_Label": np.arange(900),
        "Metadata_compound": np.where(treated, "taxol", "DMSO"),
    }
    return pl.DataFrame(described | {f"f{n}": values[:, n] for n in range(7)}, nan_to_null=True)
