import io
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image

from phenolens.formats.images import open_image
from phenolens.imaging.registration import estimate, refine_tile, survey
from phenolens.imaging.resampling import ArrayImage, read_scaled
from phenolens.imaging.tissue import find_tissue
from phenolens.simulate import Restained


def warped(pixels, degrees, *, mirror=1, zoom=1.0, bend=0.0, fill=0):
    """A copy, and the function that takes its points to the original."""
    height, width = pixels.shape[1:]
    side, angle = round(1.1 * zoom * max(height, width)), np.radians(degrees)
    turn = np.array([[mirror * np.cos(angle), -np.sin(angle)], [mirror * np.sin(angle), np.cos(angle)]]) / zoom

    def home(points):
        turned = (points - side / 2) @ turn.T + (width / 2, height / 2)
        return turned + bend * np.sin(turned[..., ::-1] * 8 / max(height, width) + (1, 2))

    places = home(np.indices((side, side)).T.astype(float)).astype(np.float32)
    return np.stack([cv2.remap(plane, places, None, cv2.INTER_LINEAR, borderValue=fill) for plane in pixels]), home


def errors(found, home, side):
    points = np.random.default_rng(0).uniform(0, side, (2000, 2))
    points = points[found.fixed_tissue.at(*home(points).T)]
    return np.linalg.norm(found.transform.to_fixed(points) - home(points), axis=1)


@pytest.fixture(scope="module")
def skin(data):
    with open_image(data / "pathology/wsi-formats/CMU-1-Small-Region.svs") as image:
        return read_scaled(image, scale=3)


@pytest.mark.parametrize(("degrees", "mirror", "zoom"), [(37, 1, 1), (200, -1, 0.6), (115, 1, 1.5)])
def test_a_real_slide_against_its_turned_bent_and_recoloured_copy(skin, degrees, mirror, zoom):
    recoloured = (255 * (skin[[2, 0, 1]] / 255) ** 0.6).astype(np.uint8)
    copy, home = warped(recoloured, degrees, mirror=mirror, zoom=zoom, bend=10, fill=248)
    found = estimate(ArrayImage(skin), ArrayImage(copy))
    assert found.transform.mirrored == (mirror < 0)
    assert np.median(errors(found, home, copy.shape[1])) < 0.4
    assert found.matched > 0.9


def test_a_small_part_is_found_in_the_whole(skin):
    found = estimate(ArrayImage(skin, 1.5), ArrayImage(np.rot90(skin[:, 240:460, 340:540], axes=(1, 2)), 1.5))
    assert found.transform.to_fixed([[60, 199 - 80]]) == pytest.approx(np.array([[420, 300]]), abs=0.5)


def test_brightfield_against_fluorescence(data):
    with zipfile.ZipFile(data / "pathology/hemit-he-mif/tiles.zip") as tiles:
        name = min(name for name in tiles.namelist() if name.startswith("train") and name.endswith("_he.jpg"))
        he, dapi = (
            np.asarray(Image.open(io.BytesIO(tiles.read(name.replace("_he", end))))) for end in ("_he", "_dapi")
        )
    copy, home = warped(dapi[None], 140, mirror=-1, bend=3)
    found = estimate(ArrayImage(he.transpose(2, 0, 1)), ArrayImage(copy))
    assert np.median(errors(found, home, copy.shape[1])) < 1


@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_grey_brightfield_that_is_as_dark_as_fluorescence(skin, depth):
    colour = skin[:, 300:500, 340:540]
    grey = (255 * (colour.mean(axis=0) / 255) ** 2).astype(np.uint8)[:, ::-1] * depth
    assert not find_tissue(ArrayImage(grey)).brightfield
    found = estimate(ArrayImage(colour), ArrayImage(grey))
    assert found.transform.to_fixed([[50, 120]]) == pytest.approx(np.array([[149, 120]]), abs=0.3)


def test_a_patch_whose_best_fit_is_out_of_reach_does_not_match():
    slope = np.broadcast_to(np.linspace(0, 0.4, 17, dtype=np.float32), (5, 5, 17, 17))
    assert not survey.Survey(1, 32, np.zeros((5, 5, 2)), np.ones((5, 5), bool), slope).matched.any()


def test_unrelated_slides_fail(skin, data):
    with open_image(data / "pathology/registration-landmarks/rat-kidney/Rat-Kidney_HE.jpg") as kidney:
        kidney.pixel_size = 1.5
        assert "no better than chance" in estimate(ArrayImage(skin, 1.5), kidney).failure


def test_unrelated_cores_fail_though_their_outlines_match():
    disc = np.hypot(*np.indices((600, 600)) - 300) < 210
    one, other = (ArrayImage(np.where(disc, Restained(600, seed=seed).he(), np.uint8(244)), 0.5) for seed in (1, 2))
    assert estimate(one, other).failure


def test_the_error_map_shows_what_an_affine_transform_leaves_and_what_is_lost():
    pair = Restained(700, seed=3, bend=2)
    dab = pair.dab()
    dab[:, 280:420, 280:420] = Restained(700, seed=4).dab()[:, 280:420, 280:420]
    found = estimate(ArrayImage(pair.he(), 0.5), ArrayImage(dab, 0.5), local=False)
    nodes = found.check.nodes
    true = np.linalg.norm(pair.warp.to_moving(found.transform.to_moving(nodes)) - nodes, axis=-1)
    replaced = np.abs(found.transform.to_moving(nodes) - 350).max(axis=-1)
    intact = found.check.tested & (replaced > 100)
    assert np.median(true[intact]) > 0.7
    assert np.nanmedian(np.abs(found.errors - true)[intact]) < 0.2
    assert np.median(found.errors[replaced < 50]) > 4
    assert found.check.matched[replaced < 50].mean() < 0.5


def test_between_neighbouring_sections_the_estimated_error_is_near_that_of_landmarks(data):
    stems = [
        data / f"pathology/registration-landmarks/lung-lesion_3/29-041-Izd2-w35-{stain}-les3"
        for stain in ("He", "Ki67-7")
    ]
    here, there = (np.loadtxt(f"{stem}.csv", delimiter=",", skiprows=1)[:, -2:] for stem in stems)
    with open_image(f"{stems[0]}.jpg") as fixed, open_image(f"{stems[1]}.jpg") as moving:
        found = estimate(fixed, moving)
    assert 0.5 < found.median_error / np.median(np.linalg.norm(found.transform.to_fixed(there) - here, axis=1)) < 2


def test_a_slide_that_is_too_large_for_all_its_patches_is_sampled(monkeypatch):
    monkeypatch.setattr(survey, "MOST_PATCHES", 150)
    pair = Restained(900, seed=5)
    found = estimate(ArrayImage(pair.he(), 0.5), ArrayImage(pair.dab(), 0.5))
    assert found.check.tested.sum() < 170
    assert np.median(errors(found, pair.warp.to_moving, 900)) < 0.5


def test_a_tile_pair_is_refined_and_another_cells_tile_does_not_match():
    pair = Restained(512)
    he, dab = pair.he(), pair.aligned_dab()
    tissues = find_tissue(ArrayImage(he)), find_tissue(ArrayImage(dab))
    dx, dy, correlation = refine_tile(he[:, 203:331, 195:323], dab[:, 190:338, 190:338], *tissues)
    assert (dx, dy) == pytest.approx((-5, 3), abs=0.2)
    assert correlation > 0.7
    assert refine_tile(he[:, 203:331, 195:323], dab[:, 100:248, 260:408], *tissues).correlation < 0.2
