import numpy as np
import polars as pl
import pytest
import tifffile
from scipy import ndimage, optimize

from phenolens.errors import InputError
from phenolens.formats.discovery import discover, match_masks
from phenolens.formats.images import Source, open_image
from phenolens.simulate import TRANSLOCATION, Microscope, Plate
from phenolens.wells import PLATE_SHAPES


def translocated_share(plate, well):
    """From the pixels: the share of the cells whose reporter is brighter in the nucleus than around it."""
    (nuclei, cells), reporter = plate.masks(well), plate.render(well)[1]
    cytoplasm = np.where(nuclei, 0, cells)
    labels = np.unique(cytoplasm)[1:]
    return np.mean(ndimage.mean(reporter, nuclei, labels) > ndimage.mean(reporter, cytoplasm, labels))


def test_a_fit_to_the_pixels_finds_the_planted_curve():
    plate = Plate(size=400, nucleus_diameter=8, channels=TRANSLOCATION, shading=0)
    series = plate.truth.filter(compound="SIM-0002")
    shares = [translocated_share(plate, well) for well in series["well"]]
    (log_ec50, slope), _ = optimize.curve_fit(
        lambda x, middle, slope: 1 / (1 + 10 ** (slope * (middle - x))), np.log10(series["dose"]), shares
    )
    assert 10**log_ec50 == pytest.approx(series["ec50"][0], rel=0.15)
    assert slope == pytest.approx(series["hill_slope"][0], rel=0.2)
    assert (translocated_share(plate, "A1"), translocated_share(plate, "B1")) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize("wells", PLATE_SHAPES)
def test_every_plate_has_both_controls_in_equal_numbers(wells):
    plate_map = Plate(wells=wells).plate_map
    assert plate_map.columns == ["well", "compound", "dose", "control_type"]
    assert plate_map["well"].n_unique() == wells
    for kind in ("negative", "positive"):
        assert plate_map.filter(control_type=kind).height == PLATE_SHAPES[wells][0]


def test_a_screen_has_exactly_the_planted_hits():
    samples = Plate(hits=7).truth.filter(control_type="sample")
    assert samples["hit"].sum() == (samples["effect"] > 0).sum() == 7
    assert samples["compound"].n_unique() == 80


def test_the_truth_counts_the_cells_in_the_masks_and_toxic_doses_kill():
    plate = Plate(sites=2, size=200, cells=60, nucleus_diameter=10)
    counts = dict(plate.truth.select("well", "cells").rows())
    for well in ("D02", "D11"):
        assert sum(len(np.unique(plate.masks(well, site)[0])) - 1 for site in (1, 2)) == counts[well]
    assert counts["D11"] < counts["D02"] / 2
    assert plate.cell_truth("B1", 2)["Metadata_Responding"].all()


def test_shading_has_the_stated_strength():
    noiseless = Microscope(photons=1e4, gain=1e-2, read_noise=0, offset=0)
    even, shaded = (Plate(size=201, shading=loss, microscope=noiseless).render("C1")[1] for loss in (0, 0.4))
    assert (shaded / even)[[100, 0, 200, 100], [100, 0, 200, 0]] == pytest.approx([1, 0.6, 0.6, 0.8], abs=0.02)


def test_the_outer_wells_are_dimmer_by_the_edge_effect():
    even, dried = (Plate(size=64, cells=0, edge_effect=loss, microscope=Microscope(offset=0)) for loss in (0, 0.4))
    ratios = [dried.render(well).mean() / even.render(well).mean() for well in ("A5", "B5", "D5")]
    assert ratios == pytest.approx([0.6, 0.8, 0.95], abs=0.02)


def test_plates_that_differ_in_name_are_replicates():
    first, again, second = (Plate(name, size=64) for name in ("one", "one", "two"))
    assert first.truth.drop("cells").equals(second.truth.drop("cells"))
    assert np.array_equal(first.render("B2"), again.render("r02c02"))
    assert not np.array_equal(first.render("B2"), second.render("B2"))


def test_written_files_have_phenix_names_and_say_that_they_are_simulated(tmp_path):
    plate = Plate("P1", sites=2, size=64, channels=TRANSLOCATION)
    files = plate.write(tmp_path, wells=["H12", "b3"], masks=True)
    assert files.images == tmp_path / "P1"
    assert len(list(files.images.iterdir())) == 8
    path = files.images / "r02c03f02p01-ch2sk1fk1fl1.tiff"
    assert np.array_equal(tifffile.imread(path), plate.render("B03", 2)[1])
    fields = discover([files.images]).images
    masks = match_masks(fields, files.masks)
    assert np.array_equal(tifffile.imread(masks[fields[-1].name]), plate.masks("H12", 2)[1])
    assert pl.read_csv(files.plate_map)["well"].to_list() == ["B03", "H12"]
    assert "SIMULATED" in (tmp_path / "README.txt").read_text("utf-8")
    with open_image(Source(((path,),))) as image:
        assert image.simulated


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Plate(wells=100), "No plate has 100 wells"),
        (lambda: Plate(channels=["DNA", "RFP"]), "Choose from DNA"),
        (lambda: Plate(hits=81), "from 0 to 80"),
        (lambda: Plate(wells=6).render("C1"), "A01 to B03"),
        (lambda: Plate().render("A1", 0), "site=0"),
    ],
)
def test_impossible_requests_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
