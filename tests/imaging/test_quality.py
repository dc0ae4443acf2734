import math

import cv2
import numpy as np
import polars as pl
import pytest
from features.references import FIELDS, reference_field

from phenolens.imaging.cycles import dna_cycles, lost_in_cycles
from phenolens.imaging.faults import field_faults
from phenolens.imaging.quality import FieldQuality, field_quality, quality_column


@pytest.mark.parametrize("field", FIELDS)
def test_measures_are_cellprofilers(data, field):
    folder, channels, pixels, *_ = reference_field(data, field)
    expected = pl.read_csv(folder / "Image.csv.gz")
    for channel, measured in zip(channels, map(field_quality, pixels), strict=True):
        for name in FieldQuality._fields[:6]:
            assert getattr(measured, name) == pytest.approx(expected[quality_column(name, channel)][0], rel=1e-4)


def test_an_oblong_field_follows_the_definitions():
    plane = cv2.blur(np.random.default_rng(0).random((75, 131), np.float32), (5, 5))
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in plane.shape)
    rings = np.hypot(rows[:, None], columns).astype(int) + 1
    power, radii = np.abs(np.fft.fft2(plane - plane.mean())) ** 2, np.arange(2, 75 // 8)
    slope = np.polyfit(np.log(radii), np.log([power[rings == radius].sum() for radius in radii]), 1)[0]
    tile = (np.arange(75) * 4 // 75)[:, None] * 7 + np.arange(131) * 7 // 131
    scores = [plane[tile == index].var() / plane[tile == index].mean() for index in range(28)]
    expected = slope, plane.var() / plane.mean(), np.var(scores) / np.median(scores)
    assert field_quality(plane)[:3] == pytest.approx(expected, rel=1e-4)
    assert field_quality(plane).MeanOverSD == pytest.approx(plane.mean() / plane.std(), rel=1e-4)


@pytest.mark.parametrize(
    "plane", [np.zeros((64, 64), np.uint16), np.full((40, 40), np.nan), np.eye(3), np.ones((1, 1))]
)
def test_what_cannot_be_measured_is_missing(plane):
    measured = field_quality(plane)
    assert math.isnan(measured.PowerLogLogSlope)
    assert math.isnan(measured.Correlation)


def test_spoiled_real_fields_are_flagged_and_strong_phenotypes_are_not(data):
    """Row B runs from untreated cells to full translocation."""
    images = data / "screens/bbbc013-translocation/images"
    wells = [path.name[8:] for path in sorted(images.glob("Channel1*")) if path.stem.split("-")[2] in "BF"]
    fields = np.array([[cv2.imread(str(images / f"Channel{number}{well}"), 0) for number in (1, 2)] for well in wells])
    fields[1] = [cv2.GaussianBlur(plane, (0, 0), 2) for plane in fields[1]]
    fields[2, 0] = cv2.GaussianBlur(fields[2, 0], (0, 0), 3)
    fields[3, 0] = cv2.multiply(fields[3, 0], 4)
    fields[4, 1] = 0
    fields[5] = np.random.default_rng(0).poisson(3, fields[5].shape)  # A toxic compound left no cells.
    faults = field_faults(
        [[field_quality(plane) for plane in field] for field in fields], ["GFP", "DNA"], nuclear="DNA"
    )
    assert {index: [fault.split(" (")[0] for fault in found] for index, found in enumerate(faults) if found} == {
        1: ["GFP is blurred", "DNA is blurred"],
        2: ["GFP is blurred"],
        3: ["GFP is saturated"],
        4: ["DNA is blank"],
    }


def test_the_white_glass_of_a_colour_picture_is_no_saturation():
    planes = np.random.default_rng(0).integers(50, 250, (9, 64, 64), np.uint8)
    planes[0, :20] = planes[1] = 255
    faults = field_faults([[field_quality(plane)] for plane in planes], ["Red"], colour=True)
    assert faults == [[], ["Red is blank"], *[[]] * 7]


@pytest.mark.parametrize(
    ("channels", "cycles"),
    [
        ("DAPI_1,CD3,DAPI_2", "DAPI_1,DAPI_2"),
        ("DNA1,CD3,DNA2,DNA3", "DNA1,DNA2,DNA3"),
        ("Hoechst (1),Hoechst (2),HH3", "Hoechst (1),Hoechst (2)"),
        ("DNA1_Ir191,DNA2_Ir193", ""),
        ("DNA1(Ir191Di),DNA2(Ir193Di)", ""),
        ("191Ir_DNA1,193Ir_DNA2", ""),
        ("DNA 1,DNA 2,H3", ""),
        ("DNA1,DNA3,H3", ""),
        ("DNA1_mean,DNA2_mean", ""),
        ("DAPI,DRAQ5", ""),
    ],
)
def test_cycles_are_told_from_isotopes(channels, cycles):
    assert ",".join(dna_cycles(channels.split(","))) == cycles


@pytest.mark.parametrize("share", [0, 0.05, 0.7, 1])
def test_lost_cells_are_found_however_many_and_whatever_the_exposure(share):
    random = np.random.default_rng(0)
    dna = random.lognormal(9, 0.4, (500, 1)) * [1, 0.3, 2] * random.normal(1, 0.05, (500, 3))
    gone = random.random(500) < share
    dna[gone, 2] = random.normal(200, 20, gone.sum())
    lost = lost_in_cycles(dna)
    assert not lost[:, :2].any()
    assert (lost[:, 2] == gone).all()
