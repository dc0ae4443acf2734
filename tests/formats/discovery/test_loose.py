import numpy as np
import pytest
import tifffile

from phenolens.errors import InputError
from phenolens.formats.discovery import discover


def write(folder, stems, shape=(8, 8), axes="YX"):
    folder.mkdir(parents=True, exist_ok=True)
    for stem in stems.split():
        tifffile.imwrite(folder / f"{stem}.tif", np.zeros(shape, np.uint8), imagej=True, metadata={"axes": axes})
    return folder


def channels(found):
    return {image.name: " ".join(image.channels or ()) for image in found.images}


@pytest.mark.parametrize(
    ("stems", "options", "expected"),
    [
        ("CD20 CD3 Ki67", {}, {"roi": "CD3 CD20 Ki67"}),
        ("abc Hoechst xyz", {}, {"roi": "abc Hoechst xyz"}),
        ("CD3_Er170 DNA1_Ir191 DNA2_Ir193", {}, {"roi": "CD3_Er170 DNA1_Ir191 DNA2_Ir193"}),
        ("abc xyz", {"nuclei": "XYZ"}, {"roi": "abc xyz"}),
        ("abc xyz", {"channel_names": ["one", "two"]}, {"roi": "abc xyz"}),
        ("DAPI GFP", {"channel_names": ["GFP", "DAPI"]}, {"roi": "GFP DAPI"}),
        ("scan_ch00 scan_ch01", {}, {"scan": "ch00 ch01"}),
        ("C1-a C2-a C1-b C2-b", {}, {"a": "C1 C2", "b": "C1 C2"}),
        ("f_1_DAPI f_1_GFP f_2_DAPI f_2_GFP", {}, {"f_1": "DAPI GFP", "f_2": "DAPI GFP"}),
        ("f1_nuclei f1_actin f1_mask", {}, {"f1": "actin nuclei"}),
        ("img_001 img_002", {}, {"img_001": "", "img_002": ""}),
        ("a_DAPI b_DAPI", {"nuclei": "DAPI"}, {"a_DAPI": "", "b_DAPI": ""}),
        ("liver lung", {}, {"liver": "", "lung": ""}),
        ("a a_nuclei a_cells", {}, {"a": ""}),
    ],
)
def test_names_say_whether_files_are_channels(tmp_path, stems, options, expected):
    assert channels(discover([write(tmp_path / "roi", stems)], **options)) == expected


def test_files_with_several_channels_or_other_sizes_are_separate(tmp_path):
    assert channels(discover([write(tmp_path / "a", "CD3 DAPI", (2, 8, 8), "CYX")])) == {
        "CD3": "",
        "DAPI": "",
    }
    write(tmp_path / "b", "CD3", (9, 8))
    assert channels(discover([write(tmp_path / "b", "DAPI")])) == {"CD3": "", "DAPI": ""}


def test_a_folder_of_channel_folders(tmp_path):
    for point in ("Point10", "Point2"):
        write(tmp_path / point / "TIFs", "CD3 HH3")
    assert list(channels(discover([tmp_path]))) == ["Point2", "Point10"]


def test_a_field_without_a_channel_is_left_out(tmp_path):
    found = discover([write(tmp_path, "a_DAPI a_GFP b_DAPI")])
    assert channels(found) == {"a": "DAPI GFP"}
    assert str(found.left_out[0]).startswith("b: no file for channel GFP")


def test_time_points_stay_apart(tmp_path):
    found = discover([write(tmp_path, "film", (2, 8, 8), "TYX") / "film.tif"])
    assert [(i.name, i.time, i.source.time) for i in found.images] == [
        ("film_t1", "1", 0),
        ("film_t2", "2", 1),
    ]


def test_names_are_unique_whatever_the_order(tmp_path):
    paths = [
        write(tmp_path / "day1", "roi x") / "roi.tif",
        write(tmp_path / "day2", "ROI"),
        tmp_path / "day1",
    ]
    assert list(channels(discover(paths))) == ["day1_roi", "day2_ROI", "x"]
    assert discover(paths) == discover(paths[::-1])


def test_masks_count_only_when_named_outright(tmp_path):
    write(tmp_path / "study", "inside")
    found = discover([write(tmp_path, "a a_mask")], exclude=[tmp_path / "study"])
    assert (list(channels(found)), "a mask" in found.left_out[0].reason) == (["a"], True)
    assert list(channels(discover([tmp_path / "a_mask.tif"]))) == ["a_mask"]


def test_bad_input(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        discover([tmp_path / "nothing"])
    with pytest.raises(InputError, match="is empty"):
        discover([tmp_path])
    (tmp_path / "bad.tif").write_text("not a picture")
    with pytest.raises(InputError, match=r"bad\.tif"):
        discover([tmp_path])
    found = discover([write(tmp_path, "good")])
    assert (list(channels(found)), found.left_out[0].subject) == (["good"], str(tmp_path / "bad.tif"))


@pytest.mark.parametrize(
    ("folder", "count", "files"),
    [
        ("format-zoo/per-channel-folder/Point2203", 1, 41),
        ("format-zoo/ome-tiff/multifile", 1, 1),
        ("format-zoo/ome-zarr", 2, 1),
        ("nuclei-dsb2018/images", 264, 1),
        ("imc-spleen", 2, 1),
    ],
)
def test_real_folders(data, folder, count, files):
    images = discover([data / "tissue" / folder]).images
    assert (len(images), len(images[0].source.files)) == (count, files)
