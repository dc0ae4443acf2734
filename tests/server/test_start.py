import shlex
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from phenolens import Inputs, Settings, Study, info, run, view
from phenolens.server import command_line, serving
from phenolens.tasks.runner import Cancelled, Runner

QUICK = {"nuclei": "Channel2", "segmenter": "watershed", "features": "markers"}


@pytest.fixture
def images(data, tmp_path):
    """Two wells of BBBC013, in a folder whose name needs quoting."""
    folder = tmp_path / "lab" / "Ann's plate"
    folder.mkdir(parents=True)
    for path in (data / "screens/bbbc013-translocation/images").glob("*-A-0[12].png"):
        shutil.copyfile(path, folder / path.name)
    return folder


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def client(*folder):
            address, token = stack.enter_context(view(*folder, port=0, browser=False)).url.split("/?token=")
            headers = {"Authorization": f"token {token}"}
            return stack.enter_context(
                httpx.Client(base_url=f"{address}/api", headers=headers, trust_env=False, timeout=120)
            )

        yield client


def read(api, *paths, **more):
    return api.post("/start/readings", json={"paths": list(map(str, paths)), **more})


def finish(api, reading, **order):
    job = api.post(f"/start/readings/{reading['id']}/run", json={"study": reading["study"], **order}).json()
    while job["state"] == "running":
        time.sleep(0.05)
        job = next(each for each in api.get("/status").json()["jobs"] if each["id"] == job["id"])
    return job


def test_nothing_is_written_before_the_run_and_then_only_beside_the_images(serve, images, tmp_path):
    before, api = sorted(tmp_path.rglob("*")), serve(images)
    reading = read(api, images).json()
    assert ([well["name"] for well in reading["plates"][0]["wells"]], reading["nuclei"]) == (["A01", "A02"], None)
    tried = api.post(f"/start/readings/{reading['id']}/try", json={"choices": QUICK}).json()
    assert (sorted(tmp_path.rglob("*")), api.get("/status").json()["has_study"]) == (before, False)

    job, study = finish(api, reading, choices=QUICK), tmp_path / "lab" / "Ann's plate-study"
    options = ["--nuclei", "Channel2", "--segmenter", "watershed", "--features", "markers"]
    assert shlex.split(job["result"]) == ["phenolens", "run", str(study), str(images), *options]
    assert Study(study).cells(images=[tried["facts"]["Image"]]).height == int(tried["facts"]["Cells"])
    assert len(list(images.iterdir())) == 4
    assert "<h1" in api.get("/study/report").text
    assert [each["path"] for each in serve(images).get("/start").json()["studies"]] == [str(study)]


def test_a_slide_gets_a_study_outside_its_folder(serve, images):
    slide = next(images.iterdir()).rename(images / "slide.png")
    api = serve(slide)
    assert read(api, slide).json()["study"] == str(images.parent / "slide-study")
    assert api.get("/start").json()["example"] == str(images.parent / "phenolens-example")


def test_a_mistyped_name_offers_the_study_that_was_meant(serve, study):
    api = serve(study.with_name("stduy"))
    assert [each["name"] for each in api.get("/start").json()["studies"]] == ["study"]
    assert "no study at" in api.get("/study").json()["detail"]
    api.post("/start/open", json={"path": str(study)})
    assert (api.get("/study").json()["images"], study.with_name("stduy").exists()) == (1, False)
    assert api.post("/start/open", json={"path": str(study.parent)}).status_code == 400


def test_with_no_folder_the_picker_starts_in_the_current_one(serve, images, monkeypatch):
    monkeypatch.chdir(images)
    (images / "map.csv").write_text("well,drug\nA01,secret\n")
    (images / ".hidden").touch()
    api = serve()
    listing = api.get("/start/folder", params={"path": api.get("/start").json()["places"][0]["path"]})
    assert [each["kind"] for each in listing.json()["entries"]] == ["table", *["image"] * 4]
    assert "secret" not in api.get("/start/folder", params={"path": str(images / "map.csv")}).text


def test_a_folder_that_is_in_use_is_refused_for_the_study(serve, images):
    api = serve(images)
    order = {"study": str(images), "choices": None}
    assert "in use" in api.post(f"/start/readings/{read(api, images).json()['id']}/run", json=order).json()["detail"]


def test_a_stopped_run_goes_on_with_its_settings(serve, images, tmp_path):
    runner = Runner(1)
    runner.progress.update = lambda title, *_: title.startswith("Segmenting and") and runner.cancel.set()
    with pytest.raises(Cancelled):
        run(tmp_path / "study", images, Settings(nuclei="2", threshold="global", features="markers"), runner=runner)
    api = serve(tmp_path / "study")
    assert api.get("/study").json()["unfinished"]
    reading = read(api).json()
    assert "--threshold global" in finish(api, reading, choices=reading["remembered"])["result"]
    assert (api.get("/study").json()["unfinished"], info(tmp_path / "study").measured_images) == (False, 2)


def test_beyond_loopback_the_page_stays_in_its_folder(serve, images, data, monkeypatch):
    monkeypatch.setattr(serving, "LOOPBACK", ())  # So that the test need not listen on the network.
    outside, api = images.parent / "other", serve(images)
    outside.mkdir()
    shutil.copyfile(data / "tissue/mif-13plex-core/core.ome.tif", outside / "core.ome.tif")
    reading = read(api, images).json()
    (images / "slides").mkdir()
    (images / "slides" / "link").symlink_to(outside)
    refused = [
        *(
            api.get("/start/folder", params={"path": str(path)})
            for path in (outside, images / "..", images / "slides/link")
        ),
        read(api, outside),
        read(api, images / "slides"),
        *(read(api, images, **{name: str(outside / "core.ome.tif")}) for name in ("samples", "markers", "mask")),
        api.post("/start/open", json={"path": str(outside)}),
        api.post(f"/start/readings/{reading['id']}/try", json={"choices": {"segmenter": str(outside)}}),
        api.post(f"/start/readings/{reading['id']}/run", json={"study": str(outside / "new"), "choices": None}),
    ]
    assert ["open to the network" in reply.json()["detail"] for reply in refused] == [True] * 11
    listing = api.get("/start/folder", params={"path": str(images / "slides")}).json()
    assert (listing["entries"], [each["name"] for each in listing["trail"]]) == ([], [images.name, "slides"])
    assert [each["path"] for each in api.get("/start").json()["places"]] == [str(images)]


def test_the_picker_wants_the_token_and_our_own_page(serve, images):
    api, asked = serve(images), {"path": str(images)}
    strangers = {"Authorization": ""}, {"Origin": "http://example.org"}, {"Host": "example.org"}
    assert [api.get("/start/folder", params=asked, headers=each).status_code for each in strangers] == [403] * 3


def test_a_command_for_windows_is_in_double_quotes(monkeypatch):
    monkeypatch.setattr(command_line, "_ON_WINDOWS", True)
    line = command_line.command_line("C:\\R&D", Inputs(channels=["DNA", "GFP"], pixel_size=0.65))
    assert line == 'phenolens add "C:\\R&D" --channels "DNA,GFP" --pixel-size 0.65'


def test_a_second_plate_is_told_of_the_first_ones_names_and_pixel_size(serve, images, tmp_path):
    run(tmp_path / "s", Inputs(images, channels="GFP,Channel2", pixel_size=2), Settings(**QUICK))
    api, second = serve(tmp_path / "s"), shutil.copytree(images, images.with_name("second"))
    reading = read(api, second).json()
    assert (reading["earlier"], reading["others"]) == ({"channels": ["GFP", "Channel2"], "pixel_size": 2}, 2)
    assert [problem["subject"] for problem in reading["problems"]] == ["second", "second"]
    assert not read(api, second, **reading["earlier"]).json()["problems"]


def test_files_that_are_given_are_not_left_out(serve, data, tmp_path):
    folder = data / "tissue/mif-13plex-core"
    reading = read(serve(tmp_path), folder, markers=str(folder / "markers.csv"), mask=str(folder / "core_mask.tif"))
    left_out = {Path(problem["subject"]).name for problem in reading.json()["left_out"]}
    assert left_out == {"core_nuclei_mask.tif", "core_mcquant.csv", "core_upstream_table.csv"}


def test_nothing_goes_above_the_home_folder_or_where_it_cannot_be_written(serve, images, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: images.parent)
    api = serve(images.parent)
    assert Path(api.get("/start").json()["example"]).parent == images.parent
    order = {"study": str(next(images.iterdir()) / "study"), "choices": None}
    refused = api.post(f"/start/readings/{read(api, images).json()['id']}/command", json=order)
    assert "Nothing can be written in" in refused.json()["detail"]
