import threading
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from phenolens import InputError, Workspace

BRIGHT = {"kind": "range", "feature": "CD3_Er170", "low": 2}


def test_a_node_counts_its_cells_and_its_share_of_the_selection(api, data):
    table = pl.read_csv(data / "tissue" / "imc-spleen" / "ROI002_mcquant.csv").filter(pl.col("CD3_Er170") >= 2)
    api.post("/nodes", json={"name": "T", "recipe": BRIGHT})
    _, node = api.post("/tree", json={"selection": {"kind": "range", "feature": "Area", "high": 30}}).json()["nodes"]
    assert (node["count"], node["selected"], node["words"]) == (
        table.height,
        (table["Area"] <= 30).sum(),
        "CD3_Er170 ≥ 2",
    )


def test_bad_requests_get_a_reason(api):
    unknown = api.post("/selection", json={"selection": BRIGHT | {"feature": "CD99"}})
    flat = api.post("/selection", json={"selection": {"kind": "region", "image": "ROI002", "points": [[0, 0]]}})
    assert (unknown.status_code, "no feature 'CD99'" in unknown.json()["detail"]) == (400, True)
    assert (flat.status_code, "at least 3" in flat.json()["detail"]) == (422, True)


def test_edits_made_at_once_are_all_kept_under_their_authors(api, study):
    def add(number):
        api.post("/nodes", json={"name": f"n{number}", "recipe": BRIGHT}, headers={"X-Author": f"%C3%A9{number % 2}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    edits = Workspace(study).study.edits.entries()
    assert {(edit.content["name"], edit.author) for edit in edits} == {(f"n{n}", f"é{n % 2}") for n in range(20)}


@pytest.mark.parametrize("cancel", [False, True])
def test_a_job_ends_with_its_reason_or_is_cancelled(api, workbench, cancel):
    go = threading.Event()

    def work(runner):
        list(runner.map(go.wait, [30, 30], "Waiting"))
        raise InputError("The reason.")

    job = workbench.app.state.jobs.start("Trial", work)
    if cancel:
        api.delete(f"/jobs/{job.id}")
    go.set()
    while (status := api.get("/status").json()["jobs"][-1])["state"] == "running":
        time.sleep(0.01)
    assert (status["state"], status["reason"]) == (("cancelled", None) if cancel else ("failed", "The reason."))
