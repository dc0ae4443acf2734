import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real images and tables."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PHENOLENS_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("PHENOLENS_REQUIRE_DATA") else pytest.skip
        stop(f"no real data in {folder}; point PHENOLENS_DATA at it")
    return folder
