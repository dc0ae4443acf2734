"""Imagers' indexes and LoadData tables. The image files are empty, as only their names are read."""

import csv
import shutil

import pytest

from phenolens.errors import InputError
from phenolens.formats.discovery import HARMLESS, discover, names_images

NATIVE = "screens/native-formats"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def problems(found):
    return [problem.reason for problem in found.left_out if problem.reason not in HARMLESS]


@pytest.fixture(params=[1, 5, 7])
def harmony(data, tmp_path, request):
    """A copy of an export with its files, and the row that pe2loaddata made of its index."""
    source = data / NATIVE / f"harmony-index/Version{request.param}"
    (row,) = csv.DictReader(min(source.glob("*.csv")).read_text().splitlines())
    touch(tmp_path / "export/images", *(name for column, name in row.items() if column.startswith("FileName_")))
    for path in [*source.glob("*.csv"), *source.glob("images/*")]:
        shutil.copyfile(path, tmp_path / "export" / path.relative_to(source))
    return tmp_path / "export", row


def test_an_index_and_its_load_data_agree_with_pe2loaddata(harmony):
    folder, row = harmony
    files = {column.removeprefix("FileName_"): name for column, name in row.items() if column.startswith("FileName_")}
    by_index = {row[f"Metadata_ChannelName_{channel}"]: name for channel, name in files.items()}
    by_table = {channel.removeprefix("Orig"): name for channel, name in files.items()}
    for path, expected in [
        (folder, by_index),
        (min(folder.glob("*/*.xml")), by_index),
        (min(folder.glob("*.csv")), by_table),
    ]:
        found = discover([path])
        (image,) = found.images
        assert dict(zip(image.channels, (path.name for path in image.source.paths), strict=True)) == expected
        assert (image.plate, image.well, image.site, problems(found)) == (row["Metadata_Plate"], "A01", "1", [])
        assert image.pixel_size == pytest.approx(1e6 * float(row["Metadata_ImageResolutionX"]))


def test_a_field_that_failed_focus_is_reported_and_a_cut_index_is_done_without(harmony):
    folder, _ = harmony
    index = min(folder.glob("*/*.xml"))
    failed = "<Image><State>Failed</State><URL/><Row>2</Row><Col>3</Col><FieldID>4</FieldID></Image></Images>"
    index.write_bytes(index.read_bytes().replace(b"</Images>", failed.encode()))
    assert problems(discover([folder])) == ["lists 1 field with no file: B03 s4"]
    index.write_bytes(index.read_bytes()[:-200])
    found = discover([folder])
    assert (found.images[0].channels[0], found.images[0].plate) == ("ch1", "export")
    assert "not used for channel names" in problems(found)[0]


def test_yokogawa_lists_what_is_missing(data, tmp_path):
    for path in (data / NATIVE / "yokogawa-cv8000").iterdir():
        if path.suffix != ".tif":
            shutil.copyfile(path, tmp_path / path.name)
        elif "E03_T0001F002" not in path.name and "F08_T0001F001L01A01Z03" not in path.name:
            touch(tmp_path, path.name)
    found = discover([tmp_path], channel_names=["488", "405"])
    assert (len(found.images), found.images[0].channels) == (11, ("488", "405"))
    assert found.images[0].source.paths[0].name.endswith("C02.tif")
    assert problems(found) == [
        "lists 1 field with no file: E03 s2",
        "lists 1 field with only some of their files: F08 s1",
    ]


@pytest.mark.parametrize(
    "folder",
    ["s3://bucket/{}/My%20Images", "file:///D:/screens/{}/My%20Images", r"D:\screens\{}\My Images", "{}/My Images"],
)
def test_paths_from_another_machine_find_their_own_plate(tmp_path, folder):
    touch(tmp_path, *(f"{plate}/My Images/{name}" for plate in ("007", "7") for name in ("a.tif", "b.tif")))
    rows = [
        f"{folder.format(plate)}/a.tif,{folder.format(plate)}/b.tif,x/Illum.npy,{plate},b3,taxol"
        for plate in ("007", "7", "absent")
    ]
    header = "URL_OrigDNA,URL_OrigER,URL_IllumDNA,Metadata_Plate,Metadata_Well,Metadata_Drug"
    (table := tmp_path / "fields.csv").write_text("\n".join([header, *rows]))
    assert names_images(table)
    found = discover([table])
    assert {image.name: image.source.paths[1].relative_to(tmp_path).as_posix() for image in found.images} == {
        "007_B03_s1": "007/My Images/b.tif",
        "7_B03_s1": "7/My Images/b.tif",
    }
    assert (found.images[0].channels, found.images[0].extra) == (("DNA", "ER"), {"Drug": "taxol"})
    assert problems(found) == ["lists 1 field with no file: absent_B03_s1"]


def test_a_folder_that_could_be_either_plate_is_neither(tmp_path):
    touch(tmp_path, "copied/a.tif", "tables/x")
    table = tmp_path / "tables/load_data.csv"
    header = "FileName_DNA,PathName_DNA,Metadata_Plate,Metadata_Well\n"
    table.write_text(header + "a.tif,/far/P1,P1,A1\n")
    with pytest.raises(InputError, match="Give the folder of the images after the table"):
        discover([table])
    assert discover([table, tmp_path / "copied"]).images[0].source.paths == [tmp_path / "copied/a.tif"]
    table.write_text(header + "a.tif,/far/P1,P1,A1\na.tif,/far/P2,P2,A1\n")
    with pytest.raises(InputError, match="not in one place only"):
        discover([table, tmp_path / "copied"])


def test_rows_of_planes_of_no_well_and_of_frames(tmp_path):
    table = touch(tmp_path / "P", "a.tif", "b.tif") / "load_data.csv"
    table.write_text("FileName_DNA;Metadata_Row;Metadata_Col;Metadata_PlaneID\nb.tif;2;3;10\na.tif;2;3;9\n")
    (image,) = discover([table]).images
    assert (image.name, image.source.files) == ("P_B03_s1", ((table.parent / "a.tif", table.parent / "b.tif"),))
    table.write_text("Image_FileName_DNA,Metadata_Patient\na.tif,01\nb.tif,02\n")
    assert [(image.name, image.extra["Patient"]) for image in discover([table]).images] == [("a", "01"), ("b", "02")]
    table.write_text("FileName_DNA,Frame_DNA\na.tif,1\n")
    with pytest.raises(InputError, match="picks frames"):
        discover([table])


def test_a_cell_table_that_names_its_files_is_no_load_data(tmp_path):
    (tmp_path / "cells.csv").write_text("FileName_DNA,ObjectNumber,AreaShape_Area\na.tif,1,40\n")
    assert not names_images(tmp_path / "cells.csv")


def test_naming_a_plate(tmp_path):
    touch(tmp_path, "one/r02c03f01p01-ch1sk2fk1fl1.tiff", "two/r02c03f01p01-ch1sk1fk1fl1.tiff")
    (image,) = discover([tmp_path / "one"], plate="00/7").images
    assert (image.name, image.plate) == ("00_7_B03_s1_t2", "00/7")
    with pytest.raises(InputError, match=r"2 plates \(one, two\)"):
        discover([tmp_path], plate="P")


@pytest.mark.parametrize("stated", ["/far/BR01__Measurement1/Images", "/far/run7/Images"])
@pytest.mark.parametrize("given", [[], ["."], ["here/other/Images"]])
def test_one_plate_s_table_does_not_take_another_plate_s_files(tmp_path, stated, given):
    other = stated.split("/")[2].replace("BR01", "BR02").replace("7", "8")
    table = touch(tmp_path, f"here/{other}/Images/a.tif") / "load_data.csv"
    table.write_text(f"FileName_DNA,PathName_DNA,Metadata_Plate,Metadata_Well\na.tif,{stated},BR01,A1\n")
    with pytest.raises(InputError, match="none is found in a folder of its plate"):
        discover([table, *(tmp_path / each.replace("other", other) for each in given)])
    touch(tmp_path, own := stated.replace("/far", "here") + "/a.tif")
    assert discover([table]).images[0].source.paths == [tmp_path / own]


@pytest.mark.parametrize("folder", ["P1", "/far/P1"])
def test_a_missing_file_is_not_taken_from_another_plate(tmp_path, folder):
    table = touch(tmp_path, "P1/a.tif", "P2/a.tif", "P2/b.tif") / "load_data.csv"
    table.write_text(
        f"URL_DNA,Metadata_Plate,Metadata_Well,Metadata_Site\n{folder}/a.tif,P,A1,1.0\n{folder}/b.tif,P,A2,"
    )
    found = discover([table])
    assert [(image.name, image.source.paths) for image in found.images] == [("P_A01_s1", [tmp_path / "P1/a.tif"])]
    assert problems(found) == ["lists 1 field with no file: P_A02_s1"]


def test_a_makers_file_of_one_well_keeps_all_its_images(data, tmp_path):
    shutil.copyfile(data / "tissue/format-zoo/nd2/cluster.nd2", tmp_path / "WellB03.nd2")
    shutil.copyfile(min(data.glob("tissue/format-zoo/imc/*.mcd")), tmp_path / "WellB04.mcd")
    images = discover([tmp_path], pattern=r"Well(?P<well>\w+)", plate="P").images
    assert [(image.name, image.source.series, image.source.time) for image in images] == [
        *[(f"P_B03_s1{ending}", 0, time) for time, ending in enumerate(["", "_t2", "_t3"])],
        *[(f"P_B04_s1-{series + 1}", series, 0) for series in range(3)],
    ]
