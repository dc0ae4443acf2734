import numpy as np
import pytest

from phenolens import InputError, Inputs, Settings, Study, dry_run, run
from phenolens.pipeline import segmenting
from phenolens.simulate import TRANSLOCATION, Plate

QUICK = Settings(segmenter="watershed", features="markers")


def nuclei_of(study, name, region):
    record = next(each for each in Study(study).images() if each.name == name)
    with Study(study).masks(record) as masks:
        return masks["nuclei"].read(region)[0]


def test_a_field_gets_the_outlines_of_its_corrected_plate_and_nothing_is_written(tmp_path):
    files = Plate(wells=24, size=160, channels=TRANSLOCATION, shading=0.6).write(tmp_path / "simulated")
    inputs, before = Inputs(files.images, channels=files.channels), sorted(tmp_path.rglob("*"))
    found = dry_run(tmp_path / "study", inputs).segment(QUICK, image="simulated-plate_B03_s1")
    assert sorted(tmp_path.rglob("*")) == before

    assert "corrected from 24" in run(tmp_path / "study", inputs, QUICK).facts()["Illumination"]
    expected = nuclei_of(tmp_path / "study", "simulated-plate_B03_s1", found.region)
    assert np.array_equal(found.labels["nuclei"], expected)
    assert found.cells == expected.max() > 0
    assert found.diameter == pytest.approx(20, rel=0.2)
    assert "data:image/png" in found._repr_mimebundle_()["text/html"]


def test_a_region_of_a_slide_gets_the_outlines_of_the_whole(data, tmp_path, monkeypatch):
    monkeypatch.setattr(segmenting, "FIELD_PIXELS", 0)
    monkeypatch.setattr("phenolens.pipeline.dry_run._WIDTH", 100)
    slide = data / "tissue/imc-spleen/ROI002.ome.tif"
    found = dry_run(None, slide).segment(QUICK, around=(10_000, 0))
    run(tmp_path / "study", slide, QUICK)
    expected = nuclei_of(tmp_path / "study", "ROI002", found.region)
    assert (found.region.width, found.region.right) == (100, found.record.bounds.right)
    assert np.array_equal(found.labels["nuclei"] > 0, expected > 0)
    assert found.cells == len(np.unique(expected)) - 1


def test_given_masks_are_shown_as_they_are(data):
    stem = data / "tissue/mif-13plex-core/core"
    assert dry_run(None, Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif")).segment().cells == 386


def test_a_table_alone_has_no_image_to_show(data):
    dry = dry_run(None, data / "tissue/mif-13plex-core/core_mcquant.csv")
    assert dry.facts()["Imported cells"] == "386"
    with pytest.raises(InputError, match="no image to show"):
        dry.segment()
