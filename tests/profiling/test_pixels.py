import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import tifffile
from phenotyping.test_pixel_classifiers import tiny_encoder

import phenolens
from phenolens import Inputs, Settings
from phenolens.errors import InputError
from phenolens.nets.encoders import Encoder
from phenolens.profiling import pixels
from phenolens.profiling.settings import ProfileSettings
from phenolens.simulate import Plate
from phenolens.tasks.runner import Runner

DESIGN = {"controls": "compound=DMSO", "treatment": "compound"}


class Elsewhere(ThreadPoolExecutor):
    """Its tasks share nothing with the caller, as on a cluster."""

    tasks = 0

    def submit(self, *task):
        self.tasks += 1
        return super().submit(*pickle.loads(pickle.dumps(task)))


@pytest.fixture
def plate(tmp_path):
    """Six controls, and the three top doses of three compounds. Too few fields for the light to be corrected."""
    plate = Plate(size=192, channels=("DNA", "AGP", "Mito"))
    controls = plate.truth.filter(compound="DMSO")["well"][:6]
    files = plate.write(
        tmp_path / "plate", wells=[*controls, *(f"{r}{c}" for r in "ABC" for c in (9, 10, 11))], masks=True
    )
    phenolens.add(tmp_path / "study", Inputs(files.images, channels=files.channels, samples=files.plate_map))
    return files


def test_tiles_profile_a_study_that_was_never_segmented_and_are_measured_once(plate, tmp_path, monkeypatch):
    blank = sorted(plate.images.glob("r01c01*"))
    for path in blank:
        tifffile.imwrite(path, np.random.default_rng(0).poisson(100, (192, 192)).astype(np.uint16))
    settings = ProfileSettings(**DESIGN, features="tiles", tree=True, maps="isomap")
    with Elsewhere(1) as executor:
        result = phenolens.profile(tmp_path / "study", settings, runner=Runner(executor=executor))
    assert executor.tasks >= 15
    assert (
        "nothing but noise" in result.ledger.filter(pl.col("subject").str.contains("A01"))["reason"].str.join().item()
    )
    assert result.profiles.height == 14
    assert "Metadata_Object_Count" not in result.profiles.columns
    assert "Mito" in result.findings.contrast.features("SIM-0003", 3)["feature"].str.join().item()
    assert result.summary()["settings"]["features"] == "tiles"

    plane = tifffile.imread(next(plate.images.glob("r02c10*ch3*")))
    monkeypatch.setattr(pixels, "save_embeddings", None)
    tiles = pl.concat(pixels.tile_features(tmp_path / "study")).filter(Metadata_Well="B10")
    means = plane.reshape(3, 64, 3, 64).mean(axis=(1, 3)).ravel()
    assert tiles["Tiles_Intensity_Mean_Mito"].to_numpy() == pytest.approx(means[tiles["Metadata_Tile"] - 1])


def test_fields_and_cells_are_embedded_once(plate, tmp_path, monkeypatch):
    study, encoder = tmp_path / "study", tiny_encoder(tmp_path / "encoder", "convolutional")
    fields = ProfileSettings(**DESIGN, features="field-embeddings", encoder=encoder)
    cells = ProfileSettings(**DESIGN, features="cell-embeddings", encoder=encoder)
    with pytest.raises(InputError, match="has no cells"):
        phenolens.profile(study, cells)
    phenolens.run(study, Inputs(mask=plate.masks), Settings(features="basic"))
    with Elsewhere(1) as executor:
        first = [phenolens.profile(study, each, runner=Runner(executor=executor)).raw for each in (fields, cells)]
    measured = phenolens.Study(study).cells()
    for raw, counted in zip(first, (measured, measured.filter(~pl.col("Metadata_Border"))), strict=True):
        assert dict(raw.select("Metadata_Well", "Metadata_Object_Count").rows()) == dict(
            counted["Metadata_Well"].value_counts().rows()
        )
    monkeypatch.setattr(Encoder, "embed", None)
    assert all(phenolens.profile(study, each).raw.equals(raw) for each, raw in zip((fields, cells), first, strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "tiles"}, "needs images"),
        ({"features": "pixels"}, "Choose from: measured, tiles"),
        ({"encoder": "x"}, "--encoder is for"),
        ({"tree": True}, "made of cells"),
        ({"maps": "mds"}, "Choose from: pca"),
        ({"relate": "a"}, "two features"),
        ({"relate": "a,c"}, "no feature 'c'"),
        ({"predict": "moa"}, "no column 'moa'"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    wells = pl.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), ["a", "b"]).with_columns(
        well=pl.Series([f"A{n}" for n in range(1, 13)]), compound=pl.Series(["DMSO", "DMSO", "x", "y"] * 3)
    )
    with pytest.raises(InputError, match=message):
        phenolens.profile(wells, ProfileSettings(**DESIGN, **options))
