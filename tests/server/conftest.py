import httpx
import pytest

from phenolens import Inputs, add, view


@pytest.fixture
def study(data, tmp_path):
    """A real spleen, with its mask and mcquant's table."""
    stem = data / "tissue" / "imc-spleen" / "ROI002"
    add(tmp_path / "study", Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=f"{stem}_mcquant.csv"))
    return tmp_path / "study"


@pytest.fixture
def workbench(study):
    with view(study, port=0, browser=False) as running:
        yield running


@pytest.fixture
def api(workbench):
    """A client with the token."""
    address, token = workbench.url.split("/?token=")
    with httpx.Client(
        base_url=f"{address}/api", headers={"Authorization": f"token {token}"}, trust_env=False
    ) as client:
        yield client
