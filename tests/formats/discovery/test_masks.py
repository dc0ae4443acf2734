import pytest

from phenolens.errors import InputError
from phenolens.formats.discovery import FoundImage, match_masks
from phenolens.formats.images.image import Source


@pytest.fixture
def match(tmp_path):
    def match(images, masks, path="", **options):
        """`images` gives each image's file by its name."""
        for name in [*images.values(), *masks.split()]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        found = [FoundImage(name, Source(((tmp_path / file,),))) for name, file in images.items()]
        matches = match_masks(found, tmp_path / path, **options)
        return {name: mask.relative_to(tmp_path).as_posix() for name, mask in matches.items()}

    return match


@pytest.mark.parametrize(
    ("cells", "nuclei"),
    [
        ("ROI-1_mask.tif", "ROI-1_nuclei_mask.tif"),
        ("m/ROI-1_cells.tif", "m/ROI-1_nuclei.tif"),
        ("m/roi-1_cp_masks.png", "m/ROI-1_nuclear.tiff"),
        ("m/ROI-1_whole_cell.tiff", "m/ROI-1_mask_nuclei.tiff"),
        ("cells/ROI-1.tif", "nuclei/ROI-1.tif"),
        ("unmicst-ROI-1/cell.ome.tif", "unmicst-ROI-1/nuclei.ome.tif"),
    ],
)
def test_cell_and_nuclear_masks(match, cells, nuclei):
    images = {"ROI-1": "ROI-1.ome.tif", "ROI-10": "ROI-10.ome.tif"}
    assert match(images, f"{cells} {nuclei}") == {"ROI-1": cells}
    assert match(images, "", nuclei=True) == {"ROI-1": nuclei}


def test_other_ways_to_be_named_after_an_image(match):
    images = {"E34_imc": "E34_imc.tiff", "P_A01_s1": "E_A01_w1.tif", "T_cells": "T_cells.tif", "a": "a.tif"}
    masks = ["E34_mask.tiff", "E_A01_w1_cp_masks.png", "T_cells_mask.tif", "m/a.png"]
    assert match(images, " ".join(masks)) == dict(zip(images, masks, strict=True))


def test_folders_tell_images_of_one_stem_apart(match):
    images = {"x_a": "images/x/a.tif", "y_a": "images/y/a.tif"}
    assert match(images, "m/x/a.tif m/y/a.tif", "m") == {"x_a": "m/x/a.tif", "y_a": "m/y/a.tif"}


def test_kinds_are_never_mixed(match):
    images = {"a": "a.tif", "b": "b.tif", "c": "c.tif"}
    assert list(match(images, "a_mask.tif a_nuclei.tif b_mask.tif c_nuclei.tif")) == ["a", "b"]
    assert list(match(images, "", nuclei=True)) == ["a", "c"]


def test_a_single_file_goes_with_a_single_image(match):
    assert match({"a": "a.tif"}, "any.tif", "any.tif") == {"a": "any.tif"}


@pytest.mark.parametrize(
    ("images", "masks", "path", "message"),
    [
        ({"a": "a.tif"}, "a_mask.tif a_mask.png", "", "could each be the mask of a"),
        ({"x_a": "x/a.tif", "y_a": "y/a.tif"}, "m/a.tif", "m", "could be the mask of x_a or of y_a"),
        ({"a": "a.tif", "b": "b.tif"}, "m.tif", "m.tif", "one mask, for 2 images"),
        ({"a": "a.tif"}, "", "a.tif", "the image itself"),
        ({"a": "a.tif"}, "", "nothing", "does not exist"),
    ],
)
def test_refusals(match, images, masks, path, message):
    with pytest.raises(InputError, match=message):
        match(images, masks, path)
