import shutil

import numpy as np
import polars as pl
import pytest
import tifffile
from skimage.measure import regionprops_table

import phenolens
from phenolens import InputError, Inputs, Study, Workspace
from phenolens.formats.images import write_ome_tiff
from phenolens.imaging.deconvolution import HED
from phenolens.phenotyping.viewing.slides import open_slide

PREDICTED = "DAB (predicted)"


@pytest.fixture(scope="module")
def stained(dab_pairs, dab_model, tmp_path_factory):
    """A measured study of one H&E slide, with its virtual stain beside it."""
    folder = tmp_path_factory.mktemp("stained")
    he = shutil.copy(dab_pairs["source"][2], folder / "he.ome.tif")
    phenolens.run(folder / "study", he)
    phenolens.apply_stain(dab_model.model, he, folder / "virtual")
    return folder


@pytest.fixture
def here(stained, tmp_path):
    return shutil.copytree(stained, tmp_path / "moved")


def test_a_predicted_marker_is_measured_in_the_same_cells(cli, here, dab_model):
    study, virtual = Study(here / "study"), here / "virtual/he.ome.tif"
    before = study.cells()
    assert cli("stain", "attach", study.folder, virtual, "--model", dab_model.model.path).status == 0
    [record], cells = study.images(), study.cells()
    assert record.channels == ("Red", "Green", "Blue", PREDICTED)
    assert cells.drop(PREDICTED).equals(before)

    density = -np.log10(np.maximum(tifffile.imread(virtual), 1) / 255)
    dab = density @ np.linalg.inv(HED / np.linalg.norm(HED, axis=1, keepdims=True))[:, 2]
    with study.masks(record) as masks:
        means = regionprops_table(masks["cells"].read()[0], 100 * dab.clip(0), ["intensity_mean"])["intensity_mean"]
    assert cells[PREDICTED].to_numpy() == pytest.approx(means, abs=0.3)
    assert open_slide(Workspace(study).now().cells, "he").contrast(3).range == (0, 100)


def test_it_outlasts_adding_again_renaming_and_moving(here, dab_model):
    study = here / "study"
    for _ in range(2):
        phenolens.attach_stain(study, here / "virtual/he.ome.tif", dab_model.model)
    phenolens.add(study, Inputs(here / "he.ome.tif", channels="R,G,B"))
    (here / "virtual").rename(here / "elsewhere")
    assert phenolens.relink(study, here) == 1
    result = phenolens.run(study)
    assert result.study.images()[0].channels == ("R", "G", "B", PREDICTED)
    assert PREDICTED in result.study.columns()
    shutil.rmtree(here / "elsewhere")
    assert phenolens.detach_stains(study) == ["he"]
    assert PREDICTED not in result.study.columns()


def test_sixteen_bit_markers_fit_an_eight_bit_image_and_real_ones_are_not_marked(tile_pairs, marker_model, tmp_path):
    folder, model = tile_pairs.parent, marker_model.model
    cd3, dapi = (tifffile.imread(folder / f"3_{marker}.tif") for marker in ("cd3", "dapi"))
    real = tmp_path / "real.ome.tif"
    write_ome_tiff(real, lambda _, c: (cd3, dapi)[c], width=96, height=96, channels=["cd3", "DAPI"], dtype="u2")
    phenolens.add(tmp_path / "study", folder / "3_he.tif")
    phenolens.apply_stain(model, folder / "3_he.tif", tmp_path / "virtual")
    phenolens.attach_stain(tmp_path / "study", real, model, to="3_he")
    phenolens.attach_stain(tmp_path / "study", tmp_path / "virtual/3_he.ome.tif", model)
    with Study(tmp_path / "study").images()[0].open() as image:
        assert image.channels[3:] == ("DAPI", "CD3", "DAPI (predicted)", "CD3 (predicted)")
        expected = np.minimum(cd3 / model.about.calibration.tops[1], 1) * 255
        assert image.read(channels=[4])[0] == pytest.approx(expected, abs=0.51)


def test_a_virtual_stain_that_was_registered_is_still_marked(here, dab_model):
    aligned = phenolens.register(here / "he.ome.tif", here / "virtual/he.ome.tif", output=here / "again").aligned
    assert "Predicted by Phenolens" in tifffile.tiffcomment(aligned)
    assert phenolens.attach_stain(here / "study", aligned, dab_model.model, to="he").channels == {"he": [PREDICTED]}


def test_a_virtual_stain_that_is_added_by_itself_is_marked_even_after_renaming(here, dab_model, dab_pairs):
    virtual = here / "virtual/he.ome.tif"
    phenolens.add(here / "alone", virtual)
    [record] = Study(here / "alone").images()
    assert (record.channels, record.pixels.rgb) == (("Red (predicted)", "Green (predicted)", "Blue (predicted)"), True)
    phenolens.add(here / "alone", Inputs(virtual, channels="R,G,B"))
    assert Study(here / "alone").images()[0].channels[0] == "R (predicted)"
    with pytest.raises(InputError, match="is a virtual stain"):
        phenolens.score_stain(dab_model.model, dab_pairs[2:].with_columns(target=pl.lit(str(virtual))))


def test_channels_that_are_named_as_predicted_stay_so(tile_pairs, marker_model, tmp_path):
    names, resaved = ["DAPI (predicted)", "CD3 (predicted)"], tmp_path / "3_he.ome.tif"
    write_ome_tiff(resaved, lambda *_: np.ones((96, 96)), width=96, height=96, channels=names, dtype="u2")
    phenolens.add(tmp_path / "study", tile_pairs.with_name("3_he.tif"))
    assert phenolens.attach_stain(tmp_path / "study", resaved, marker_model.model).channels == {"3_he": names}


def test_what_does_not_belong_is_refused(here, dab_model, marker_model, tile_pairs):
    study, virtual = here / "study", here / "virtual/he.ome.tif"
    for file, model, to, message in (
        (virtual, marker_model, None, "does not show DAPI, CD3"),
        (here / "he.ome.tif", dab_model, None, "the H&E image itself"),
        (tile_pairs.parent / "3_he.tif", dab_model, None, "Give --to and one of: he"),
        (tile_pairs.parent / "3_he.tif", dab_model, "he", "96 x 96 pixels, but he is 640 x 640"),
    ):
        with pytest.raises(InputError, match=message):
            phenolens.attach_stain(study, file, model.model, to=to)
    assert Study(study).images()[0].channels == ("Red", "Green", "Blue")
