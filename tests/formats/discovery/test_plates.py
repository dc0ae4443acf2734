"""The files here are empty: a plate is understood from its names alone."""

import pytest

from phenolens.errors import InputError
from phenolens.formats.discovery import discover

UUID = "15F8F51A-3E85-4358-AE51-A465AF87386F"


@pytest.fixture
def find(tmp_path):
    def find(*names, **options):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return discover([tmp_path], **options)

    return find


def phenix(folder="P", well="r02c03", z=1, channel=1, time=1):
    return f"{folder}/{well}f01p{z:02}-ch{channel}sk{time}fk1fl1.tiff"


def names(found):
    return [image.name for image in found.images]


@pytest.mark.parametrize(
    ("file", "name", "channel"),
    [
        (phenix("007__2024-07-04T16_04_45-Measurement 2/Images"), "007_B03_s1", "ch1"),
        (f"x/TimePoint_1/My_Exp_B03_s12_w5{UUID}.tif", "My_Exp_B03_s12", "w5"),
        (f"x/Exp_B03_s2{UUID}.TIF", "Exp_B03_s2", None),
        ("x/Exp_B03_w1.tif", "Exp_B03_s1", "w1"),
        ("x/TimePoint_1/Exp_B03.tif", "Exp_B03_s1", None),
        ("x/A_B_B03_T0001F002L01A01Z01C04.tif", "A_B_B03_s2", "C04"),
        ("x/P_B02.c4_T0001F002L01A01Z01C04.tif", "P_G08_s2", "C04"),
        ("P/Image/W0435F0002T0001Z001C1.tif", "P_J03_s2", "C1"),
        ("P/B - 3(fld 02 wv Blue - FITC).tif", "P_B03_s2", "Blue - FITC"),
        ("P/B - 03(fld 2 wv UV - DAPI z 3 time 2 - 2636ms).tif", "P_B03_s2_t2", "UV - DAPI"),
        ("P/B - 03(fld 2).tif", "P_B03_s2", None),
        ("P/B_03_f2_c1_xUV_mDAPI_z3_t1.tif", "P_B03_s2", "DAPI"),
        ("x/AS_09125_B03f00d1.tif", "AS_09125_B03_s0", "d1"),
        ("P/B3_-1_1_2_Stitched[DAPI 377,447]_001.tif", "P_B03_s2", "Stitched[DAPI 377,447]"),
        ("P/images/Channel2-15-B-03.png", "P_B03_s1", "Channel2"),
        ("P/Channel 2-15-B-03-00.Bmp", "P_B03_s0", "Channel 2"),
    ],
)
def test_namings(find, file, name, channel):
    (image,) = find(file).images
    assert (image.name, image.channels) == (name, channel and (channel,))
    assert name.startswith(f"{image.plate}_{image.well}_s{image.site}")


def test_cq1_takes_its_plate_size_from_its_sidecar(find, tmp_path):
    with pytest.raises(InputError, match="--plate-size 96"):
        find("P/Image/W0027F0001T0001Z001C1.tif")
    assert names(find(plate_size=96)) == ["P_C03_s1"]
    with pytest.raises(InputError, match="Choose from: 48, 96"):
        find(plate_size=24)
    (tmp_path / "P/MeasurementResult.ome.xml").write_text('<Plate ID="0" Rows="16" Columns="24">')
    assert names(find()) == ["P_B03_s1"]


def test_a_whole_plate_of_numbered_wells_needs_no_size(find):
    assert names(find(*(f"P/W{well:04}F0001T0001Z001C1.tif" for well in range(1, 97))))[-1] == "P_H12_s1"


def test_planes_stack_and_channels_sort_by_number(find):
    (image,) = find(*(phenix(z=z, channel=channel) for z in (10, 2) for channel in (10, 2))).images
    assert image.channels == ("ch2", "ch10")
    assert [path.name[9:12] for path in image.source.files[1]] == ["p02", "p10"]


def test_a_projection_is_used_only_where_there_are_no_planes(find):
    planes = [f"x/TimePoint_1/ZStep_{z}/E_A01_w1.tif" for z in (1, 2)]
    found = find(*planes, "x/TimePoint_1/E_A01_w1.tif", "x/TimePoint_1/E_A01_w2.tif")
    assert [len(stack) for stack in found.images[0].source.files] == [2, 1]
    assert ["projection" in problem.reason for problem in found.left_out] == [True]


def test_later_time_points_do_not_rename_the_first(find):
    assert [(image.name, image.time) for image in find(phenix()).images] == [("P_B03_s1", None)]
    later = find(phenix(time=2)).images
    assert [(image.name, image.time) for image in later] == [("P_B03_s1", "1"), ("P_B03_s1_t2", "2")]


def test_one_channel_acquired_twice_is_two_channels(find):
    (image,) = find(*(f"P_A01_T0001F001L01A0{action}Z01C01.tif" for action in (1, 2))).images
    assert image.channels == ("C01_L01A01", "C01_L01A02")


def test_plates_of_one_name_never_merge(find):
    runs = [f"B__2024-01-0{n}T10_00_00-Measurement {n}/Images" for n in (1, 2)]
    found = find("1697/E_A01_w1.tif", "1698/E_A02_w1.tif", *map(phenix, runs), phenix("a/P"), phenix("b/P"))
    expected = ["B_Measurement1", "B_Measurement2", "E_1697", "E_1698", "P_a", "P_b"]
    assert [image.plate for image in found.images] == expected


def test_folders_for_each_well_or_channel_are_one_plate(find):
    wells = [phenix(f"P/Images/{well}", well) for well in ("r01c01", "r01c02")]
    channels = [f"Q/Channel{n}/Channel{n}-01-A-01.png" for n in (1, 2)]
    assert names(find(*wells, *channels)) == ["P_A01_s1", "P_A02_s1", "Q_A01_s1"]


def test_everything_left_out_has_its_reason(find):
    files = ["E_A01_w1.tif", "E_A01_w2.tif", "E_A02_w1.tif", f"E_A01_w1_thumb{UUID}.tif", "E.HTD", "logo.png"]
    twice = ["E_A03_w1.tif", "E_A03_w1.png", "E_A03_w2.tif"]
    found = find(*files, *twice, "E_A99_w1.tif", ".DS_Store", "._E_A01_w1.tif", "Thumbs.db")
    assert names(found) == ["E_A01_s1"]
    reasons = " | ".join(problem.reason for problem in found.left_out)
    assert len(found.left_out) == 6
    for reason in (
        "channel w2",
        "thumbnail",
        "not an image",
        "does not match",
        "same channel",
        "no plate has",
    ):
        assert reason in reasons


def test_a_pattern_with_wells(find):
    pattern = r"(?P<plate>\w+)/(?P<drug>[a-z]+)-(?P<Row>\d+)-(?P<col>\d+)-(?P<channel>\w+)\."
    found = find("001/taxol-2-3-GFP.tif", "001/taxol-2-3-DNA.tif", pattern=pattern, channel_names=["gfp", "dna"])
    (image,) = found.images
    assert (image.name, image.channels, image.extra) == ("001_B03_s1", ("GFP", "DNA"), {"drug": "taxol"})


def test_a_pattern_without_wells(find):
    found = find(*(f"{who}_{dye}.tif" for who in ("p1", "p2") for dye in "ab"), pattern=r"_(?P<channel>.)\.")
    assert [(image.name, image.channels, image.well) for image in found.images] == [
        ("p1", ("a", "b"), None),
        ("p2", ("a", "b"), None),
    ]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(?P<well", "not a regular expression"),
        ("(?P<well>Z9)", "matches none"),
        ("(?P<row>.)", "half a well"),
    ],
)
def test_bad_patterns(find, pattern, message):
    with pytest.raises(InputError, match=message):
        find("a.tif", pattern=pattern)


@pytest.mark.parametrize(
    ("folder", "count", "first", "planes"),
    [
        ("bbbc013-translocation/images", 96, "bbbc013-translocation_A01_s1", [1, 1]),
        ("lincs-fields", 3, "SQ00015198_A01_s1", [1] * 5),
        ("native-formats/imagexpress", 2, "1well-3C-2S-Zmix-T_C07_s1", [1] * 3),
        ("native-formats/yokogawa-cv8000", 12, "CV8000-Minimal-DataSet-2C-3W-4S-FP2-stack_D08_s1", [4, 4]),
    ],
)
def test_real_plates(data, folder, count, first, planes):
    images = discover([data / "screens" / folder]).images
    assert (len(images), images[0].name, list(map(len, images[0].source.files))) == (count, first, planes)
