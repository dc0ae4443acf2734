import shutil
import sys
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from phenolens.cli import main
from phenolens.simulate import Plate, Tissue

Called = namedtuple("Called", "status out err")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Call the command line in this process; returns its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["phenolens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Called(stopped.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def written_plate(tmp_path_factory):
    plate = Plate("P1", wells=6, size=160, channels=("DNA", "GFP"), nucleus_diameter=14, cells=16)
    return plate.write(tmp_path_factory.mktemp("plate"), masks=True)


@pytest.fixture
def plate(written_plate, tmp_path):
    """A simulated plate of six fields, in files that the test may change."""
    return _copied(written_plate, written_plate.plate_map.parent, tmp_path / "plate")


@pytest.fixture(scope="session")
def written_slide(tmp_path_factory):
    return Tissue(400, 280, markers=4, cells=300).write(tmp_path_factory.mktemp("slide"), name="slide")


@pytest.fixture
def slide(written_slide, tmp_path):
    """A simulated slide of 300 cells with its masks, in files that the test may change."""
    return _copied(written_slide, written_slide.image.parent, tmp_path / "slide")


def _copied(files, source, target):
    shutil.copytree(source, target)
    paths = {name: path for name, path in vars(files).items() if isinstance(path, Path)}
    return replace(files, **{name: target / path.relative_to(source) for name, path in paths.items()})
