import shutil

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image

import phenolens
from phenolens import Inputs, Study
from phenolens.errors import InputError
from phenolens.imaging.crops import central_object
from phenolens.phenotyping.changes import ChannelStyle
from phenolens.phenotyping.viewing.crops import crop
from phenolens.phenotyping.viewing.slides import open_slide
from phenolens.phenotyping.workspace import Workspace


def square(side, width=32, height=32, level=200):
    picture = np.zeros((height, width), np.uint8)
    picture[(height - side) // 2 : (height + side) // 2, (width - side) // 2 : (width + side) // 2] = level
    return picture


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


@pytest.fixture
def crops(tmp_path):
    for sample, sides in {"007": (8, 10, 12), "P2": (14, 16)}.items():
        for number, side in enumerate(sides, 1):
            save(tmp_path / "crops" / sample / f"m{number % 2}_x{number}.png", square(side))
    return tmp_path / "crops"


def test_folders_are_samples_and_groups_are_columns(cli, crops, tmp_path):
    (tmp_path / "samples.csv").write_text("sample,diagnosis\n007,ill\nP2,well\n")
    study, pattern = tmp_path / "study", r"m(?P<movie>\d)_x(?P<x>\d)"
    assert not cli("add", study, crops, "--crops", "--pattern", pattern, "--samples", tmp_path / "samples.csv").status
    assert not cli("export", study, "cells", "-o", tmp_path / "cells.parquet").status
    cells = pl.read_parquet(tmp_path / "cells.parquet").sort("Metadata_Sample", "Metadata_Given_x")
    assert cells["Metadata_Sample"].to_list() == ["007"] * 3 + ["P2"] * 2
    assert cells["Metadata_diagnosis"].to_list() == ["ill"] * 3 + ["well"] * 2
    assert cells["Metadata_movie"].to_list() == list("10110")
    assert cells["Channel_1"].to_list() == [200 * side**2 / 32**2 for side in (8, 10, 12, 14, 16)]
    assert phenolens.info(study).cells == 5
    assert len(list(study.rglob("*.parquet"))) == 2


def test_what_cannot_be_used_is_listed_and_the_rest_goes_on(crops, tmp_path):
    (crops / "P2" / "cut.png").write_bytes((crops / "P2" / "m1_x1.png").read_bytes()[:60])
    save(crops / "P2" / "overview.png", np.zeros((8, 2000), np.uint8))
    save(crops / "P2" / "deep.png", square(8).astype(np.uint16))
    (crops / "P3").mkdir()
    phenolens.add(tmp_path / "study", Inputs(crops, crops=True))
    overview = phenolens.info(tmp_path / "study")
    said = "\n".join(map(str, overview.problems))
    assert (overview.cells, len(overview.problems)) == (5, 4)
    for words in ("cut.png: is damaged", "too large for one cell", "most crops have 1 channel of uint8", "no crops"):
        assert words in said


def test_run_measures_the_central_object_of_crops_of_any_size(crops, tmp_path):
    crowded = square(10, 60, 40)
    crowded[:6, :6] = 255
    save(crops / "P2" / "wide.png", crowded)
    cells = phenolens.run(tmp_path / "study", Inputs(crops, crops=True)).study.cells()
    sides = {"m1_x1.png": (8, 14), "m0_x2.png": (10, 16), "m1_x3.png": (12,), "wide.png": (10,)}
    for name, expected in sides.items():
        areas = cells.filter(pl.col("Metadata_File") == name)["Cells_AreaShape_Area"]
        assert areas.to_list() == pytest.approx([side**2 for side in expected], abs=4)
    assert not cells["Metadata_Border"].any()
    assert not [name for name in cells.columns if "Neighbors" in name or "Location" in name]
    assert len(phenolens.export(tmp_path / "study", "masks", tmp_path / "masks")) == 2


def test_a_dark_cell_on_bright_glass_is_found():
    picture = 240 - np.stack([square(12, level=level) for level in (150, 200, 60)])
    assert (central_object(picture) != (square(12) > 0)).sum() <= 4


def test_colour_grey_and_many_channels(tmp_path):
    save(tmp_path / "rgb" / "A" / "colour.png", np.dstack([square(16, level=level) for level in (40, 80, 120)]))
    save(tmp_path / "rgb" / "A" / "grey.png", square(16, level=100))
    phenolens.add(tmp_path / "one", Inputs(tmp_path / "rgb", crops=True))
    assert Study(tmp_path / "one").cells(columns=["Red", "Green", "Blue"]).rows() == [(10, 20, 30), (25, 25, 25)]
    (tmp_path / "plex").mkdir()
    planes = np.stack([square(16, level=4 * number) for number in range(5)]).astype(np.uint16)
    tifffile.imwrite(tmp_path / "plex" / "cell.ome.tif", planes, metadata={"axes": "CYX"})
    phenolens.add(tmp_path / "two", Inputs(tmp_path / "plex", crops=True, channels="a,b,c,d,e"))
    assert Study(tmp_path / "two").cells(columns=list("abcde")).rows() == [(0, 1, 2, 3, 4)]


def test_the_gallery_shows_a_crop_and_none_of_its_neighbours(crops, tmp_path):
    phenolens.add(tmp_path / "study", Inputs(crops, crops=True))
    slide = open_slide(Workspace.of(tmp_path / "study").now().cells, "P2")
    style = ChannelStyle(name="Channel_1", colour="#ffffff", range=(0, 200))
    picture = crop(slide, 1, [style], size=36, outline=False)
    assert np.array_equal(picture[..., 0], square(16, 36, 36, 255))


def test_a_crop_keeps_its_label_when_others_come_and_go(crops, tmp_path):
    def labels():
        phenolens.add(tmp_path / "study", Inputs(crops, crops=True))
        return dict(Study(tmp_path / "study").cells(images=["007"], columns=["File", "Label"]).rows())

    assert labels() == {"m0_x2.png": 1, "m1_x1.png": 2, "m1_x3.png": 3}
    (crops / "007" / "m1_x3.png").unlink()
    assert labels() == {"m0_x2.png": 1, "m1_x1.png": 2}
    save(crops / "007" / "a.png", square(6))
    assert labels() == {"m0_x2.png": 1, "m1_x1.png": 2, "a.png": 4}


def test_folders_of_one_name_are_never_merged_unasked(crops, tmp_path):
    shutil.copytree(crops, tmp_path / "more")
    both = [crops, tmp_path / "more"]
    phenolens.add(tmp_path / "apart", Inputs(both, crops=True))
    assert [each.name for each in Study(tmp_path / "apart").images()] == [
        "crops_007",
        "crops_P2",
        "more_007",
        "more_P2",
    ]
    phenolens.add(tmp_path / "merged", Inputs(both, crops=True, pattern="(?P<sample>[^/]+)/[^/]+$"))
    assert Study(tmp_path / "merged").fields()["Count_Cells"].to_list() == [6, 4]
    phenolens.add(tmp_path / "study", Inputs(crops, crops=True))
    with pytest.raises(InputError, match="already has a sample 007"):
        phenolens.add(tmp_path / "study", Inputs(tmp_path / "more", crops=True))


def test_crops_that_moved_are_found_again(crops, tmp_path):
    phenolens.add(tmp_path / "study", Inputs(crops, crops=True))
    crops.rename(tmp_path / "moved")
    assert phenolens.relink(tmp_path / "study", tmp_path / "moved") == 5
    assert phenolens.run(tmp_path / "study").overview.cells == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pattern", "nothing(?P<movie>.)"], "matches none"),
        (["--pattern", "m(?P<channel>.)"], "each file is one cell"),
        (["--mask", "masks"], "no use for a mask"),
        (["--channels", "a,b"], "has 1 channel"),
    ],
)
def test_bad_options_leave_no_study(cli, crops, tmp_path, options, words):
    called = cli("add", tmp_path / "study", crops, "--crops", *options)
    assert (called.status, words in called.err, (tmp_path / "study").exists()) == (2, True, False)
