"""What the tests and the manual's examples share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real images and tables."""
    default = Path(__file__).resolve().parents[1] / "shared" / "data"
    folder = Path(os.environ.get("PHENOLENS_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("PHENOLENS_REQUIRE_DATA") else pytest.skip
        stop(f"no real data in {folder}; point PHENOLENS_DATA at it")
    return folder
