import importlib
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import tifffile

from phenolens import InputError, Inputs, Study, add, info, relink, run
from phenolens.study.links import stamp
from phenolens.study.opening import open_for_work


@pytest.fixture
def study(plate, tmp_path):
    return run(tmp_path / "study", Inputs(plate.images, channels=plate.channels)).study.folder


def assert_whole(study):
    assert info(study).problems == []
    assert (lambda result: (result.computed, result.reused))(run(study)) == (0, 6)


def test_a_study_copied_with_its_images_keeps_its_results(study, tmp_path, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "copy"
    shutil.copytree(tmp_path, elsewhere, copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "plate")
    assert_whole(elsewhere / "study")


def test_a_study_moved_alone_finds_its_images(study, tmp_path):
    (tmp_path / "deeper").mkdir()
    assert_whole(study.rename(tmp_path / "deeper" / "study"))


def test_relink_finds_images_that_moved_alone_among_files_of_the_same_names(study, plate, tmp_path):
    cells = Study(study).cells()
    moved = shutil.copytree(plate.images, tmp_path / "disk" / "renamed", copy_function=shutil.copyfile)
    (tmp_path / "disk" / "P1").mkdir()
    for path in moved.iterdir():
        (tmp_path / "disk" / "P1" / path.name).write_bytes(path.read_bytes()[::-1])
    shutil.rmtree(plate.images)
    assert "12 files missing" in info(study).problems[0].reason
    with pytest.raises(InputError, match="relink"):
        run(study)
    with pytest.raises(InputError, match="differ in content"):
        relink(study, tmp_path / "disk" / "P1")
    assert relink(study, tmp_path / "disk") == 12
    assert {path.parent for image in Study(study).images() for path in image.paths} == {moved}
    assert_whole(study)
    assert Study(study).cells().equals(cells)


@pytest.mark.parametrize("renamed", [False, True])
def test_relink_reads_each_file_of_many_plates_once(tmp_path, monkeypatch, renamed):
    plates = range(6)
    for number in plates:
        (folder := tmp_path / "old" / f"P{number}").mkdir(parents=True)
        tifffile.imwrite(folder / "r01c01f01p01-ch1sk1fk1fl1.tiff", np.full((16, 16), number, np.uint16))
    add(tmp_path / "study", tmp_path / "old")
    (tmp_path / "new").mkdir()
    places = {f"P{number}": tmp_path / "new" / (f"Q{9 - number}" if renamed else f"P{number}") for number in plates}
    for name, place in places.items():
        (tmp_path / "old" / name).rename(place)
    read, module = [], importlib.import_module("phenolens.study.relink")
    monkeypatch.setattr(module, "stamp", lambda path: read.append(path) or stamp(path))
    assert relink(tmp_path / "study", tmp_path / "new") == len(plates)
    assert {image.plate: image.paths[0].parent for image in Study(tmp_path / "study").images()} == places
    assert len(read) == len(plates)


def test_a_later_format_is_refused(study):
    with closing(sqlite3.connect(study / "study.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        Study(study)


def test_a_second_command_is_refused_while_one_works(study, plate):
    with open_for_work(study), pytest.raises(InputError, match="Another command"):
        add(study, plate.images)


def test_a_folder_of_other_things_is_not_made_a_study(plate):
    before = sorted(plate.images.iterdir())
    with pytest.raises(InputError, match="not a study"):
        add(plate.images, plate.masks)
    assert sorted(plate.images.iterdir()) == before
