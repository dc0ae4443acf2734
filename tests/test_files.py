from pathlib import Path

from phenolens.files import copy_together

NAMES = ("weights", "scaling", "description")


def test_files_that_are_copied_together_are_all_old_all_new_or_void(tmp_path, monkeypatch):
    for age in ("old", "new"):
        (tmp_path / age).mkdir()
        for name in NAMES:
            (tmp_path / age / name).write_text(age)
    rename, states = Path.replace, []

    def watched(source, target):
        states.append([(tmp_path / "old" / name).read_text() for name in NAMES])
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    copy_together([tmp_path / "new" / name for name in NAMES], tmp_path / "old")
    assert states[0] == ["old"] * 3
    assert [state[-1] for state in states[1:]] == [""] * 3
    assert {path.name: path.read_text() for path in (tmp_path / "old").iterdir()} == dict.fromkeys(NAMES, "new")
