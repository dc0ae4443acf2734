"""Removing images, against a study that never had them, and adding them again."""

import shutil

import polars as pl
import pytest

from phenolens import InputError, Inputs, Settings, Study, Workspace, add, export, info, remove, run
from phenolens.phenotyping.recipes import InImage, Region
from phenolens.simulate import Blood

IMAGE, SETTINGS = pl.col("Metadata_Image"), Settings(features="markers")
EVERYWHERE = [(-1, -1), (9999, -1), (9999, 9999), (-1, 9999)]


@pytest.fixture(scope="module")
def measured(written_plate, tmp_path_factory):
    inputs = Inputs(written_plate.images, channels=written_plate.channels, mask=written_plate.masks)
    return run(tmp_path_factory.mktemp("removing") / "study", inputs, SETTINGS).study, inputs


@pytest.fixture
def study(measured, tmp_path):
    return Study(shutil.copytree(measured[0].folder, tmp_path / "study"))


def test_edits_wait_for_a_removed_image_and_stand_again_when_it_returns(cli, study, measured, tmp_path):
    before, work = study.cells(), Workspace(study)
    gone, other = study.images()[:2]
    work.label(InImage(image=gone.name), "type", "odd")
    work.correct(gone.name, before["Metadata_Label"][0], "GFP", -5)
    work.add_node("Both", Region(image=gone.name, points=EVERYWHERE) | Region(image=other.name, points=EVERYWHERE))
    both, log = work.now().subset("Both").sum(), study.edits.entries()
    lost = before.filter(gone.name == IMAGE).height

    done = cli("remove", study.folder, gone.name)
    assert f"1 image ({gone.name}), with {lost} cells" in done.out
    assert study.cells().equals(before.filter(gone.name != IMAGE))
    assert work.now().subset("Both").sum() == both - lost > 0
    assert (info(study).problems, study.edits.entries()) == ([], log)
    assert f"{before.height - lost:,} cells in 5 images" in (study.folder / "report.html").read_text("utf-8")
    assert all(path.exists() for path in gone.paths)
    export(study, "cells", tmp_path / "cells.csv")
    export(study, "regions", tmp_path / "regions")

    assert run(study, measured[1]).computed == 0
    now = work.now()
    assert (now.subset("Both").sum(), now.labelling("type").by_person.sum(), now.values("GFP")[0]) == (both, lost, -5)


def test_an_image_is_known_by_its_file_and_a_mistake_changes_nothing(study, written_plate):
    first, *others = study.images()
    with pytest.raises(InputError, match="There is no image 'nothing'"):
        remove(study, [first.name, "nothing"])
    with pytest.raises(InputError, match="every image"):
        remove(study, written_plate.images)
    assert remove(study, first.source.paths[0]).images == [first.name]
    assert study.images() == others


def test_one_crop_does_not_take_its_whole_sample_along(tmp_path):
    add(tmp_path / "study", Inputs(Blood(patients=4, cells=3).write(tmp_path / "blood").crops, crops=True))
    first = Study(tmp_path / "study").images()[0]
    with pytest.raises(InputError, match="only 1 of the"):
        remove(tmp_path / "study", first.source.paths[0])
    assert remove(tmp_path / "study", first.source.paths[0].parent).images == [first.name]


def test_a_notebook_shows_what_a_study_holds(study):
    work, cells = Workspace(study, author="Ada"), f"{study.cells().height:,}"
    work.add_node("<b>First", InImage(image=study.images()[0].name))
    for each in (study, work, info(study)):
        assert all(cells in text for text in each._repr_mimebundle_().values())
    assert "&lt;b&gt;First" in work._repr_mimebundle_()["text/html"]
