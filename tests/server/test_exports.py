import io
import json
import time
from zipfile import ZipFile

import pytest


@pytest.fixture
def download(api):
    def fetch(**request):
        job = api.post("/exports", json=request).raise_for_status().json()
        while job["state"] == "running":
            time.sleep(0.02)
            (job,) = (each for each in api.get("/status").json()["jobs"] if each["id"] == job["id"])
        return job["result"], api.get(f"/exports/{job['result']}").content

    return fetch


def test_one_file_comes_as_it_is_and_a_folder_as_a_zip(download):
    ticket, content = download(form="qupath", recipe={"kind": "range", "feature": "Area", "low": 50})
    assert ticket.endswith(".geojson")
    assert {each["properties"]["objectType"] for each in json.loads(content)["features"]} == {"cell"}
    ticket, content = download(what="masks", form="ome-zarr")
    assert ticket.endswith(".zip")
    assert "ROI002_cells.ome.zarr/zarr.json" in ZipFile(io.BytesIO(content)).namelist()
