import json
import pickle
import subprocess
import sys
from dataclasses import asdict

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens.errors import InputError
from phenolens.imaging.segmentation import (
    Net,
    SegmentationSettings,
    estimate_diameter,
    fit,
    matching_score,
    segment,
)
from phenolens.imaging.segmentation.blobs import shows_blobs
from phenolens.imaging.stains import nuclear_channel

GRID = [(x, y, 16) for y in range(30, 200, 45) for x in range(30, 260, 40)]


@pytest.mark.parametrize("diameter", [5, 8, 15, 40, 100])
def test_finds_the_size_and_the_outlines_of_planted_nuclei(planted, diameter):
    discs = [(x * diameter, y * diameter, diameter) for x in (1, 3, 5, 7) for y in (1, 3, 5)]
    image, truth = planted(discs, (7 * diameter, 9 * diameter))
    assert estimate_diameter([image]) == pytest.approx(diameter, abs=1.2, rel=0.05)
    assert matching_score(truth, segment(image).nuclei, iou=0.55 if diameter < 8 else 0.7) == (12, 0, 0)


@pytest.mark.parametrize("threshold", ["auto", "global", "adaptive", 1000])
def test_touching_nuclei_are_cut_apart_and_border_nuclei_kept(planted, threshold):
    image, truth = planted([(50, 50, 24), (71, 53, 24), (58, 71, 24), (150, 120, 24), (0, 150, 24)])
    found = segment(image, settings=SegmentationSettings(threshold=threshold))
    assert matching_score(truth, found.nuclei, iou=0.7) == (5, 0, 0)


def test_follows_shading_and_the_brightness_of_each_nucleus(planted):
    image, truth = planted(GRID)
    ramp = np.linspace(0, 1, image.shape[1])
    shaded = (image - 500.0) * (0.4 + ramp) + 1500 * ramp
    assert matching_score(truth, segment(shaded).nuclei, iou=0.75) == (len(GRID), 0, 0)


def test_a_large_bright_artefact_does_not_set_the_size(planted):
    image, truth = planted(GRID, (200, 400))
    image[planted([(330, 100, 90)], (200, 400))[1] > 0] = 20000
    assert estimate_diameter([image]) == pytest.approx(16, abs=1.5)
    assert matching_score(truth, segment(image).nuclei).false_negatives == 0


def test_size_limits_count_what_they_drop(planted):
    image, truth = planted([(40, 40, 20), (100, 40, 20), (160, 40, 9), (200, 40, 9), (100, 130, 50)])
    found = segment(image, settings=SegmentationSettings(20, min_diameter=14, max_diameter=30))
    assert (found.too_small, found.too_large) == (2, 1)
    assert matching_score(truth, found.nuclei) == (2, 0, 3)


def test_a_nucleus_three_times_the_usual_width_stays_whole(planted):
    image, truth = planted([(40, 40, 20), (100, 40, 20), (150, 120, 60)])
    assert matching_score(truth, segment(image, settings=SegmentationSettings(20)).nuclei, 0.8) == (3, 0, 0)


def _empty_images():
    random = np.random.default_rng(1)
    y, x = np.mgrid[:300, :340] / 300
    noise, vignette = random.normal(size=x.shape), np.exp(-2 * ((x - 0.5) ** 2 + (y - 0.5) ** 2))
    return {
        "blank": np.zeros(x.shape, np.uint8),
        "one pixel": np.ones((1, 1)),
        "one row": noise[:1],
        "missing": np.full(x.shape, np.nan),
        "noise": noise,
        "smoothed noise": cv2.GaussianBlur(noise, (0, 0), 1),
        "stray ions": random.poisson(0.02, x.shape),
        "hot pixels": noise + 1000 * (random.random(x.shape) < 1e-4),
        "stripes": noise + 0.5 * random.normal(size=(300, 1)),
        "ramp": x + y,
        "rounded ramp": (30 * x + 10 * y).astype(np.uint8),
        "rounded vignette": (40 * vignette).astype(np.uint8),
        "noisy vignette": random.poisson(2000 * vignette),
        "padded": np.where(x > 0.5, 100 + noise, 0),
    }


@pytest.mark.parametrize("name", _empty_images())
@pytest.mark.parametrize("diameter", [None, 8, 16, 40])
def test_nothing_is_found_where_there_is_nothing(name, diameter):
    image = _empty_images()[name]
    found = segment(image, image, SegmentationSettings(diameter))
    assert not found.cells.any()
    assert (found.cells.shape, found.too_small, found.too_large) == (image.shape, 0, 0)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image * 200 + 1000,
        lambda image: image.astype(np.uint8),
        lambda image: image.astype(">u2"),
        lambda image: np.asfortranarray(image / np.float32(255) - 3),
        lambda image: image * 1e-9,
        lambda image: image + 1e12,
    ],
)
def test_type_scale_and_offset_do_not_matter(planted, convert):
    image = planted(GRID)[0] // 8
    expected, found = segment(image, image), segment(convert(image), convert(image))
    np.testing.assert_array_equal(found.nuclei, expected.nuclei)
    assert np.mean(found.cells != expected.cells) < 1e-3


def test_missing_pixels_are_background(planted):
    image, truth = planted(GRID)
    image = image.astype(np.float32)
    image[:10], image[50, 50], image[30, 30] = np.nan, np.inf, np.nan
    assert matching_score(truth, segment(image, image).nuclei, 0.75) == (len(GRID), 0, 0)


def test_sparse_ion_counts(planted):
    truth = planted(GRID)[1]
    counts = np.random.default_rng(2).poisson(np.where(truth, 1.0, 0.01)).astype(np.uint8)
    assert matching_score(truth, segment(counts).nuclei) == (len(GRID), 0, 0)


def test_agrees_with_cellprofiler_on_cell_painting(data):
    images = data / "screens/phenix-field/images/orig"
    found = segment(*(tifffile.imread(images / f"r03c03f03p01-ch{n}sk1fk1fl1.tiff") for n in (5, 6)))
    for name in "nuclei", "cells":
        reference = tifffile.imread(data / f"screens/cellprofiler-reference/phenix/{name}.tif")
        assert matching_score(reference, getattr(found, name)).accuracy > 0.85


def test_splits_dense_tissue_much_as_its_published_mask_does(data, dense_tissue):
    found = segment(*dense_tissue)
    reference = tifffile.imread(data / "tissue/mif-5plex-dense/image_mask.tif")
    assert matching_score(reference, found.nuclei).accuracy > 0.4
    inside = found.nuclei > 0
    np.testing.assert_array_equal(found.cells[inside], found.nuclei[inside])
    np.testing.assert_array_equal(np.unique(found.cells), np.arange(found.nuclei.max() + 1))


def test_matches_the_data_science_bowl_annotations(data):
    folder = data / "tissue/nuclei-dsb2018"
    scores = []
    for path in sorted((folder / "images").glob("[2-7]*.png"))[::8]:
        image, truth = (cv2.imread(str(folder / kind / path.name), -1) for kind in ("images", "masks"))
        scores.append(matching_score(truth, segment(image).nuclei).accuracy)
    assert np.mean(scores) > 0.75


def test_a_fitted_segmenter_can_be_recorded_and_sent_to_a_worker(planted):
    image = planted(GRID)[0]
    segmenter = fit([image], [image], SegmentationSettings(), np.float32(16))
    assert pickle.loads(pickle.dumps(segmenter)) == segmenter
    assert json.loads(json.dumps(asdict(segmenter), allow_nan=False))["finder"]["diameter"] == 16


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"diameter": 0}, "diameter is 0"),
        ({"cell_radius": float("nan")}, "cell radius is nan"),
        ({"min_diameter": 20, "max_diameter": 10}, "out of order"),
        ({"threshold": "otsu"}, "auto, global, adaptive"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        SegmentationSettings(**settings)


def test_wrong_shapes_are_named():
    with pytest.raises(InputError, match=r"\(9, 9, 3\)"):
        segment(np.zeros((9, 9, 3)))
    with pytest.raises(InputError, match=r"\(9, 8\)"):
        segment(np.zeros((9, 9)), np.zeros((9, 8)))


def test_the_settings_import_nothing_heavy():
    code = "import sys, phenolens.imaging.segmentation.settings; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_crop_of_packed_tissue_is_taken_for_smoothed_noise(data):
    names = pl.read_csv(data / "tissue/imc-spleen/markers.csv")["marker_name"].to_list()
    dna = tifffile.imread(data / "tissue/imc-spleen/ROI004.ome.tif")[names.index(nuclear_channel(names))]
    assert 5 < Net().estimate_diameter([dna[300:400, 300:400]]) < 10
    assert all(shows_blobs([dna[y : y + 100, x : x + 100]], 6) for y in range(0, 500, 100) for x in range(0, 500, 100))


@pytest.mark.parametrize("name", ["E34", "G01", "J02"])
def test_small_noisy_tissue_is_not_taken_for_noise(data, name):
    folder = data / "tissue/imc-pancreas"
    found = segment(tifffile.imread(folder / f"{name}_imc.tiff")[0])
    assert found.nuclei.max() > 0.4 * (len(np.unique(tifffile.imread(folder / f"{name}_mask.tiff"))) - 1)
