import cv2
import numpy as np
import pytest

from phenolens import InputError
from phenolens.imaging.illumination import FlatField, Shading, fit_shading, single_image_shading, survey_light
from phenolens.imaging.tiling import Box, tiles
from phenolens.simulate import Plate
from phenolens.simulate.scene import vignette

FIELD = Box(0, 0, 256, 256)
VIGNETTE = vignette(FIELD, FIELD, 0.3)


def shading(light):
    return 1 - light.min() / light.max()


@pytest.fixture(scope="module")
def light():
    """What 48 evenly lit fields send to the camera."""
    plate = Plate(wells=48, size=256, channels=("DNA", "ER", "Mito"), nucleus_diameter=10, shading=0, seed=5)
    return np.array([plate.render(well) for well in plate.truth["well"]], np.float32) - 100


def fitted(fields):
    return fit_shading([[survey_light(plane) for plane in field] for field in fields])


@pytest.mark.parametrize("offset", [0, 2000])
def test_shading_is_removed_whatever_the_offset(light, offset):
    for found in fitted(light * VIGNETTE + offset):
        assert shading(found.apply(2000 * VIGNETTE + offset) - offset) < 0.02


def test_each_channel_may_have_its_own_light(light):
    lights = np.stack([VIGNETTE, np.tile(np.linspace(0.7, 1, 256), (256, 1)), np.ones((256, 256))])
    for found, true in zip(fitted(light * lights + 100), lights, strict=True):
        assert shading(true / found.light(FIELD)) < 0.06


def test_light_that_falls_sharply_at_one_edge_is_corrected_in_full(light):
    true = np.tile(1 - 0.4 * np.linspace(0, 1, 256) ** 4 - 0.3 * np.linspace(1, -1, 256) ** 4, (256, 1))
    for found in fitted(light * true + 100):
        assert np.std(true / found.light(FIELD)) < 0.1 * np.std(true)


def test_brightfield_is_corrected_by_its_background(light):
    relief = 20_000 + np.gradient(light[:, 1], axis=1)
    brightfield = relief * VIGNETTE + np.random.default_rng(0).normal(100, 100, relief.shape)
    found = fitted(zip(light[:, 0] * VIGNETTE + 100, brightfield, strict=True))[1]
    assert shading(VIGNETTE / found.light(FIELD)) < 0.03


def test_even_brightfield_and_blank_fields_spoil_nothing(light):
    noise = np.random.default_rng(0).normal(20_000, 100, light[:, 1].shape)
    fields = np.stack([light[:, 0] * VIGNETTE + 100, np.gradient(light[:, 1], axis=1) * VIGNETTE + noise], axis=1)
    fields[::8] = 0
    stained, bright = fitted(fields)
    assert shading(stained.apply(2000 * VIGNETTE + 100) - 100) < 0.03
    assert shading(bright.apply(np.full((256, 256), 20_000))) < 0.005


def test_the_cells_of_a_confluent_plate_are_not_taken_for_its_background():
    plate = Plate(size=256, channels=("Mito",), nucleus_diameter=10, cells=220, shading=0, seed=3)
    fields = np.array([plate.render(well) for well in plate.truth["well"]], np.float32)
    assert fitted(fields) == [Shading(shape="even")]
    (found,) = fitted((fields - 100) * VIGNETTE + 100)
    assert shading(found.apply(2000 * VIGNETTE + 100) - 100) < 0.04


def test_a_few_cells_add_no_shading_to_even_light():
    plate = Plate(size=256, channels=("DNA", "ER", "Mito"), nucleus_diameter=10, cells=10, shading=0, seed=110)
    fields = np.array([plate.render(well) for well in plate.truth["well"]], np.float32)
    assert not any(fitted(fields[start::3, 2:])[0].coefficients for start in range(3))


def test_a_crowded_middle_is_not_taken_for_light():
    random, fields = np.random.default_rng(0), []
    for _ in range(48):
        plane = np.zeros((256, 256), np.float32)
        places = [
            place for place in np.ndindex(16, 16) if random.random() < 1 - np.hypot(*np.subtract(place, 7.5)) / 12
        ]
        for place in places:
            cv2.circle(
                plane, (np.multiply(place, 16) + random.integers(5, 11, 2)).tolist(), 4, random.lognormal(7, 0.2), -1
            )
        fields.append([plane + random.normal(500, 5, plane.shape)])
    assert shading(cv2.resize(np.mean(fields, axis=(0, 1)) - 500, (4, 4), interpolation=cv2.INTER_AREA)) > 0.5
    assert fitted(fields) == [Shading(shape="even")]


def test_even_light_and_empty_channels_are_left_alone(light):
    fields = np.concatenate([light + 100, np.zeros_like(light[:, :1]), np.full_like(light[:, :1], np.nan)], axis=1)
    fields[:, 2] = np.random.default_rng(0).normal(100, 5, fields[:, 2].shape)
    assert [found.shape for found in fitted(fields)] == ["even"] * 2 + ["unknown: too few cells"] * 3


def test_a_single_image_is_corrected_by_its_background():
    cells = np.zeros((256, 256))
    cells[20::40, 20::40] = 30_000
    plane = (cells + 400) * VIGNETTE + np.random.default_rng(0).normal(100, 3, cells.shape)
    assert shading(VIGNETTE / single_image_shading(survey_light(plane), 100).light(FIELD)) < 0.02
    assert 0.05 < shading(VIGNETTE / single_image_shading(survey_light(plane)).light(FIELD)) < 0.3
    assert not single_image_shading(survey_light(plane - 400 * VIGNETTE), 100).coefficients


def test_references_undo_dust_and_dark_current():
    random = np.random.default_rng(0)
    light, dark, scene = VIGNETTE * random.uniform(0.9, 1, (256, 256)), *random.uniform(90, 110, (2, 256, 256))
    corrected = FlatField.of(5000 * light + dark, dark).apply(scene * light + dark)
    np.testing.assert_allclose(corrected, scene * light.mean(), rtol=1e-4)
    with pytest.raises(InputError, match="swapped"):
        FlatField.of(dark, 5000 * light + dark)


@pytest.mark.parametrize("correction", [Shading((0.1, 0, -0.1, 0.02), 90), FlatField.of(VIGNETTE * 900, 7)])
def test_tiles_give_the_whole_fields_pixels(light, correction):
    whole = correction.apply(light[0, 0])
    for box in tiles(FIELD, 100, 70):
        np.testing.assert_array_equal(correction.apply(light[0, 0][box.slices()], FIELD, box), whole[box.slices()])
