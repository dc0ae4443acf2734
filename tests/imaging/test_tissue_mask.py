import numpy as np
import pytest

from phenolens.formats.images import open_image
from phenolens.imaging.resampling import ArrayImage
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import find_tissue
from phenolens.simulate import Restained, Tissue


@pytest.fixture(scope="module")
def he():
    return Restained(512).he()


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.mark.parametrize("strength", [1, 0.15])
def test_the_section_is_found_however_pale(he, strength):
    pale = 244 - (244.0 - he) * strength + np.random.default_rng(0).normal(0, 1.5, he.shape)
    tissue = find_tissue(ArrayImage(pale.clip(0, 255).astype(np.uint8), 0.5))
    assert tissue.brightfield
    assert overlap(tissue.mask, (he < 244).any(axis=0)) > 0.95
    assert tissue.background == pytest.approx([244] * 3, abs=2)


def test_black_where_the_scanner_skipped_is_not_tissue(he):
    skipped = np.pad(he, ((0, 0), (0, 0), (0, 300)))
    assert find_tissue(ArrayImage(skipped, 0.5)).share(Box(500, 0, 812, 512)) == 0


def test_a_tile_may_be_all_tissue(he):
    assert find_tissue(ArrayImage(he[:, 160:350, 160:350], 0.5)).mask.mean() > 0.99
    assert find_tissue(ArrayImage(Tissue(256, 256, markers=3).render(), 0.65)).mask.mean() > 0.9


@pytest.mark.parametrize(
    ("channels", "level", "dtype"), [(3, 235, "u1"), (3, 200, "u1"), (1, 30, "u1"), (2, 500, "u2")]
)
def test_unevenly_lit_glass_has_none(channels, level, dtype):
    light = level * (1 - 0.08 * np.linspace(-1, 1, 400) ** 2)
    glass = np.random.default_rng(0).normal(light, 3, (channels, 300, 400)).astype(dtype)
    assert find_tissue(ArrayImage(glass)).is_empty
    assert find_tissue(ArrayImage(np.full_like(glass, level))).is_empty


def test_fluorescence_is_found_on_its_background():
    cells = Tissue(300, 300, markers=2).render()
    field = np.random.default_rng(0).normal(100, 6, (2, 600, 700)).astype(np.uint16)
    field[:, 100:400, 200:500] = cells
    square = np.pad(np.ones((300, 300), bool), ((100, 200), (200, 200)))
    tissue = find_tissue(ArrayImage(field, 0.65, ["CD3", "DAPI"]))
    assert (tissue.brightfield, tissue.channels) == (False, (1, 0))
    assert overlap(tissue.mask, square) > 0.9


def test_a_real_slide(data):
    with open_image(data / "pathology/wsi-formats/CMU-1-Small-Region.svs") as image:
        tissue = find_tissue(image)
    assert tissue.at([1300, 1100, 200, 2000, -5], [900, 2400, 2000, 700, 900]).tolist() == [True, True] + [False] * 3


def test_a_dark_tile_of_real_tissue_is_brightfield(data):
    with open_image(data / "pathology/wsi-formats/CMU-1-Small-Region.svs") as slide:
        dark = slide.read(Box(1212, 956, 1468, 1212))
    assert np.median(dark.max(axis=0)) < 127
    assert find_tissue(ArrayImage(dark)).brightfield
    assert not find_tissue(ArrayImage(dark[[1, 1, 1]])).brightfield


def test_an_abundant_marker_saved_as_colour_is_fluorescence():
    marker = np.where(np.indices((200, 200)).sum(axis=0) % 50 < 20, 160, 15).astype(np.uint8)
    assert not find_tissue(ArrayImage(np.stack([marker] * 3))).brightfield
