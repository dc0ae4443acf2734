"""A large study's stored index. Here every study counts as large."""

import shutil
import threading
import time
from unittest.mock import Mock

import httpx
import numpy as np
import polars as pl
import pytest

from phenolens import InputError, Inputs, Settings, Study, Workspace, add, info, relink, run, view
from phenolens.phenotyping import cells
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.recipes import InClass, InNode, Range, Region
from phenolens.phenotyping.viewing.slides import open_slide
from phenolens.screening.plate_views import plate_view
from phenolens.server import jobs
from phenolens.simulate import Plate
from phenolens.study import cell_table, index
from phenolens.study.gathered import PlateFiles
from phenolens.study.records import ImageRecord
from phenolens.study.study import Change


@pytest.fixture(autouse=True)
def stored(monkeypatch):
    monkeypatch.setattr(index, "WORTH_STORING", 1)
    monkeypatch.setattr(cell_table, "MANY_FILES", 1)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed")
    Plate("plate", wells=6, sites=2, size=200).write(folder / "images")
    run(folder / "study", Inputs(folder / "images"), Settings(nuclei="1", segmenter="watershed", features="basic"))
    return folder


@pytest.fixture
def study(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "copy") / "study"


def described(study, compound):
    table = study.parent / "map.csv"
    pl.DataFrame({"well": Study(study).samples()["Metadata_Well"].unique(), "compound": compound}).write_csv(table)
    add(study, Inputs(samples=table))
    return set(Study(study).samples()["Metadata_compound"])


def test_it_says_what_the_catalogue_does_and_is_made_again_if_lost_or_damaged(study):
    first, file = info(study).summary(), study / index.FILE_NAME
    written, records = file.stat().st_mtime_ns, Study(study).images()
    assert list(Workspace(study).now().cells.records.values()) == records
    assert (info(study).summary(), file.stat().st_mtime_ns) == (first, written)
    assert first["cells"] == Study(study).cells().height
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:2000] + bytes(500) + whole[2500:]):
        file.write_bytes(damaged)
        assert info(study).summary() == first


def test_its_images_are_in_the_natural_order_of_place_and_name(study, monkeypatch):
    monkeypatch.setattr(index, "_BLOCK", 2)
    places = {"x9": (None, None), "X10": (None, None), "e": ("P2", "A01"), "d2": ("p2", "A01"), "d10": ("p2", "A01")}
    places |= {"c": ("p2", "B01"), "a": ("p10", "A01")}
    added = [ImageRecord(name, plate=plate, well=well) for name, (plate, well) in places.items()]
    Study(study).apply(Change(added[::-1], removed=[record.name for record in Study(study).images()]))
    assert list(index.Records(Study(study).index()).values()) == added == Study(study).images()


def test_it_does_not_outlive_a_change_even_at_the_same_revision(study):
    earlier = (study / "study.sqlite").read_bytes()
    assert described(study, "aspirin") == {"aspirin"}
    revision, kept = Study(study).revision(), (study / index.FILE_NAME).read_bytes()
    (study / "study.sqlite").write_bytes(earlier)
    assert described(study, "taxol") == {"taxol"}
    (study / index.FILE_NAME).write_bytes(kept)
    assert Study(study).revision() == revision
    assert set(Study(study).samples()["Metadata_compound"]) == {"taxol"}


def test_a_file_that_goes_missing_later_is_noticed(study):
    assert not info(study).missing
    lost, elsewhere = Study(study).images()[-1].paths[-1], study.parent / "elsewhere"
    assert lost.is_relative_to(study.parent)
    elsewhere.mkdir()
    lost.rename(elsewhere / lost.name)
    assert [(each.subject, each.reason[:14]) for each in info(study).missing] == [(str(lost.parent), "1 file missing")]
    assert relink(study, elsewhere) == 1
    assert not info(study).missing


def test_info_and_the_first_view_read_no_other_images_cells(study):
    work, table = Workspace(study), Study(study).cells()
    now, first = work.now(), table["Metadata_Image"][0]
    rows = np.arange(table.height)
    work.add_labelling(now, "odd", Assignment(rows, ["no", "yes"], rows % 2), method="x", settings={}, within=InNode())
    work.add_node("Large", Range(feature="Cells_AreaShape_Area", low=500))
    work.add_node("Odd", InClass(labelling="odd", classes=["yes"]))
    work.label(Region(image=first, points=[(0, 0), (200, 0), (0, 200)]), "odd", "corner")
    for name, done in Study(study).current().items():
        if name != first:
            done["measure"].step.output.write_bytes(b"")

    found, now = info(study), Workspace(study).now()
    assert (found.labellings, found.nodes, found.problems) == ({"odd": ["no", "yes", "corner"]}, 2, [])
    own = table.filter(Metadata_Image=first)
    assert open_slide(now.cells, first).centres.tolist() == own["Metadata_X", "Metadata_Y"].to_numpy().tolist()
    assert now.value("cells_areashape_area", 1) == own["Cells_AreaShape_Area"][1]
    counts = table.filter(~pl.col("Metadata_Border"))["Metadata_Well"].value_counts()
    assert {well.well: well.value for well in plate_view(now, table["Metadata_Plate"][0]).wells} == dict(counts.rows())


def test_a_gathered_column_is_kept_until_the_cells_are_measured_again(study):
    def check():
        expected = Study(study).cells(columns=[name])[name].to_list()
        assert [Workspace(study).now().values(name).tolist() for _ in range(2)] == [expected] * 2
        return expected

    name = "Cells_AreaShape_Area"
    first = check()
    (folder,) = (study / "columns").iterdir()
    for kept in folder.iterdir():
        kept.write_bytes(kept.read_bytes()[:50])
    assert check() == first
    run(study, settings=Settings(cell_radius="2px"))
    assert check() != first
    assert not folder.exists()


def test_a_plates_leading_columns_are_read_without_its_files_even_after_another_plate_is_added(study):
    names = ["Metadata_X", "Cells_AreaShape_Area", "Metadata_Border"]
    first = [done["measure"].step.output for done in Study(study).current().values()]
    Plate("second", wells=6, sites=1, size=200, seed=1).write(study.parent / "more")
    expected = run(study, study.parent / "more").study.cells(columns=names)
    table = Study(study).table()
    for path in first:
        path.write_bytes(b"")
    assert table.whole(names).equals(expected)


def test_a_feature_brings_the_same_of_other_channels_and_compartments(study):
    expected = Study(study).cells()
    first, *others = expected.select("^.*_Intensity_StdIntensity_.*$").columns
    related = [name for name in others if name.partition("_")[2] == first.partition("_")[2]]
    table = Study(study).table()
    assert len(related) == 2
    assert table.takes_long(related)
    table.whole([first])
    for done in Study(study).current().values():
        done["measure"].step.output.write_bytes(b"")
    assert not table.takes_long(related)
    assert table.whole(related).equals(expected[related])
    shutil.make_archive(study, "zip", study / "columns")  # ZIP refuses dates before 1980.


def test_a_long_reading_is_a_job_that_holds_up_nothing_and_can_be_cancelled(study, monkeypatch):
    slow, quick, go, scan = "Cells_AreaShape_Solidity", "Metadata_X", threading.Event(), PlateFiles.scan
    Study(study).table().whole([quick])
    monkeypatch.setattr(PlateFiles, "scan", lambda *given: go.wait(60) and scan(*given))
    with view(study, port=0, browser=False) as server, httpx.Client(trust_env=False, timeout=60) as client:

        def count(feature, low):
            selection = {"kind": "range", "feature": feature, "low": low}
            return client.post(server.url.replace("/?", "/api/selection?"), json={"selection": selection})

        def answer():
            while (reply := count(slow, 0.9)).status_code == 503:
                time.sleep(0.02)
            return reply

        cells = Study(study).cells()
        assert [count(slow, 0.9).status_code for _ in range(2)] == [503, 503]
        assert count(quick, 100).json()["selected"] == (cells[quick] >= 100).sum()
        (job,) = client.get(server.url.replace("/?", "/api/status?")).json()["jobs"]
        assert (job["title"], job["state"]) == (f"Reading {slow}", "running")
        client.delete(server.url.replace("/?", f"/api/jobs/{job['id']}?"))
        go.set()
        while server.app.state.jobs.statuses()[0].state == "running":
            time.sleep(0.02)
        assert server.app.state.jobs.statuses()[0].state == "cancelled"
        assert answer().json()["selected"] == (cells[slow] >= 0.9).sum()


def test_a_reading_that_fails_is_reported_and_leaves_no_node_empty(study, monkeypatch):
    name = "Cells_AreaShape_Solidity"
    Workspace(study).add_node("Solid", Range(feature=name, low=0.9), exclusion=True)
    shutil.rmtree(study / "columns")
    with view(study, port=0, browser=False) as server, httpx.Client(trust_env=False, timeout=60) as client:

        def answer():
            while (reply := client.post(server.url.replace("/?", "/api/selection?"), json={})).status_code == 503:
                time.sleep(0.02)
            return reply.json()

        with monkeypatch.context() as patch:
            patch.setattr(PlateFiles, "scan", Mock(side_effect=OSError("Stale file handle")))
            assert answer() == {"detail": "Stale file handle"}
        monkeypatch.setattr(jobs, "_HEARD_SECONDS", 0)
        assert answer()["excluded"] == (Study(study).cells()[name] >= 0.9).sum() > 0


def test_a_lost_cell_table_is_reported_and_does_not_lift_an_exclusion(study):
    Workspace(study).add_node("Solid", Range(feature="Cells_AreaShape_Solidity", low=0.9), exclusion=True)
    shutil.rmtree(study / "columns")
    [*Study(study).current().values()][-1]["measure"].step.output.unlink()
    with pytest.raises(InputError, match="missing from the study"):
        Workspace(study).now().included.any()


def test_a_cohort_too_large_for_memory_gives_the_same_values(study, monkeypatch):
    monkeypatch.setattr(cells, "_MOST_CELLS_HELD", 1)
    monkeypatch.setattr(cells, "_VALUES_HELD", 1)
    held, table = Workspace(study).now().cells, Study(study).cells()
    names, rows = held.features[:5] * 2, np.arange(len(held))[::-2]
    assert pl.DataFrame(held.take(rows, names)).equals(table[rows, names[:5]])
    assert all(held.column(name).equals(table[name]) for name in names)
