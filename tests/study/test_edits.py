import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from phenolens import InputError, Inputs, Settings, Study, add, run


@pytest.fixture
def study(slide, tmp_path):
    add(tmp_path / "study", slide.image)
    return Study(tmp_path / "study")


def texts(study):
    return [edit.content["text"] for edit in study.edits.standing()]


def test_undo_and_redo_are_further_entries(study):
    for text in "ab":
        study.edits.append("note", {"text": text}, author="one")
    study.edits.undo(author="one")
    study.edits.undo(author="one")
    assert texts(study) == []
    study.edits.redo(author="one")
    assert texts(study) == ["a"]
    assert [edit.kind for edit in study.edits.entries()] == ["note", "note", "undo", "undo", "redo"]


def test_undo_takes_back_only_the_authors_own_edit(study):
    study.edits.append("note", {"text": "a"}, author="one")
    study.edits.append("note", {"text": "b"}, author="two")
    study.edits.undo(author="one")
    assert texts(study) == ["b"]
    with pytest.raises(InputError, match="nothing to undo"):
        study.edits.undo(author="one")


def test_a_new_edit_ends_the_chance_to_redo(study):
    study.edits.append("note", {"text": "a"})
    study.edits.undo()
    study.edits.append("note", {"text": "b"})
    with pytest.raises(InputError, match="nothing to redo"):
        study.edits.redo()


@pytest.mark.parametrize("statement", ["DELETE FROM edits", "UPDATE edits SET author = 'other'"])
def test_the_catalogue_itself_refuses_to_change_an_entry(study, statement):
    study.edits.append("note", {"text": "a"})
    database = sqlite3.connect(study.folder / "study.sqlite")
    with closing(database), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(statement)


def test_no_edit_is_lost_to_other_writers_or_to_a_run(study):
    with ThreadPoolExecutor(3) as pool:
        running = pool.submit(run, study, Inputs(), Settings(diameter="12px"))
        list(pool.map(lambda number: study.edits.append("note", {"text": number}), range(20)))
        running.result()
    assert sorted(texts(study)) == list(range(20))
