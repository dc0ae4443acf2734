"""Images in an S3 server that the tests start on loopback, against the same files on disk."""

import io
import logging
import os
import shutil
import socket
import sys
import threading
from pathlib import Path
from urllib.parse import quote

import httpx
import numpy as np
import PIL.Image
import polars as pl
import pytest
import tifffile
import zarr
from distributed import LocalCluster
from moto.server import create_backend_app
from s3fs import S3FileSystem
from werkzeug.serving import make_server

from phenolens import (
    InputError,
    Inputs,
    Runner,
    Settings,
    StorageError,
    Study,
    add,
    info,
    on_cluster,
    open_image,
    quantify,
    run,
    view,
)
from phenolens.buckets import as_path, storage
from phenolens.formats.discovery import discover
from phenolens.formats.images import write_ome_zarr
from phenolens.imaging.tiling import Box

KEY, SECRET = "DUMMYKEYID", "dummy-secret"
BASIC = Settings(segmenter="watershed", features="basic", diameter="14px", illumination="none")


class Server:
    """Moto, with a check of the key, and a count of the bytes of objects that it sends."""

    def __init__(self):
        self.moto, self.sent, self.refusing = create_backend_app("s3"), 0, False
        self.listener = make_server("127.0.0.1", 0, self, threaded=True)
        self.url = f"http://127.0.0.1:{self.listener.port}"

    def __call__(self, request, respond):
        fetch = request["REQUEST_METHOD"] == "GET" and not request["QUERY_STRING"]
        if f"={KEY}/" not in request.get("HTTP_AUTHORIZATION", "") or (fetch and self.refusing):
            respond("403 Forbidden", [])
            return [b"<Error><Code>InvalidAccessKeyId</Code><Message>Unknown key</Message></Error>"]
        body = b"".join(self.moto(request, respond))
        self.sent += len(body) * fetch
        return [body]


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    started = Server()
    threading.Thread(target=started.listener.serve_forever, daemon=True).start()
    yield started
    started.listener.shutdown()


@pytest.fixture(autouse=True)
def upload(server, monkeypatch, tmp_path):
    """Points every client at the server alone. Gives a function that copies a file or a folder there."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": server.url, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "MAX_ATTEMPTS": "1"}
    settings |= dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), str(tmp_path / "absent"))
    for name, value in (settings | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # An endpoint in the developer's own fsspec files would come before the variable.
    monkeypatch.setattr("fsspec.config.conf", {})
    monkeypatch.setenv("FSSPEC_CONFIG_DIR", str(tmp_path / "absent"))
    storage.cache_clear()
    writer = S3FileSystem(skip_instance_cache=True)
    writer.call_s3("create_bucket", Bucket="lab")

    def copy(path):
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            writer.pipe_file(f"lab/{tmp_path.name}/{file.relative_to(path.parent).as_posix()}", file.read_bytes())
        return f"s3://lab/{tmp_path.name}/{path.name}"

    yield copy
    server.refusing = False
    storage.cache_clear()


def test_a_plate_runs_resumes_shows_and_moves_as_on_disk(cli, plate, server, upload, tmp_path):
    local = run(tmp_path / "local", Inputs(plate.images, channels=plate.channels, samples=plate.plate_map), BASIC)
    study, url = tmp_path / "study", upload(plate.images)
    assert cli("add", study, url, "--channels", "DNA,GFP", "--samples", upload(plate.plate_map)).status == 0

    server.refusing = True
    with pytest.raises(StorageError, match="refuses access"):
        run(study, settings=BASIC)
    server.refusing = False
    assert run(study, settings=BASIC).study.cells().equals(local.study.cells())
    assert run(study, url).computed == 0
    assert info(study).problems == local.overview.problems
    stored = b"".join(file.read_bytes() for file in study.rglob("*") if file.is_file())
    assert url.encode() in stored
    assert not any(secret.encode() in stored for secret in (KEY, SECRET, server.url))

    def tile(folder):
        with view(folder, port=0, browser=False) as workbench:
            address, token = workbench.url.split("/?token=")
            asked = {"image": Study(folder).images()[0].name, "level": 0, "column": 0, "row": 0, "channel": 1}
            headers = {"Authorization": f"token {token}"}
            answer = httpx.get(f"{address}/api/image/tile", params=asked, headers=headers, trust_env=False)
            assert answer.status_code == 200, answer.text
            return answer.content

    assert tile(study) == tile(tmp_path / "local")
    assert run(study, plate.images).computed == 0
    assert all(path.is_relative_to(plate.images) for image in Study(study).images() for path in image.paths)


def test_workers_measure_a_slide_and_its_mask_where_they_lie(slide, upload, tmp_path):
    image, mask = upload(slide.image), upload(slide.cell_mask)
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, on_cluster(cluster.scheduler_address) as runner:
        assert quantify(image, mask, runner=runner).equals(quantify(slide.image, slide.cell_mask))
        spread = run(tmp_path / "study", Inputs(image, mask=mask), runner=runner)
    local = run(tmp_path / "local", Inputs(slide.image, mask=slide.cell_mask))
    assert spread.study.cells().equals(local.study.cells())


@pytest.mark.parametrize("layout", ["tiles", "strips", "raw", "zarr", "blosc"])
def test_a_region_costs_a_small_part_of_the_file(layout, server, upload, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 60000, (2, 2048, 1024), np.uint16)
    path = tmp_path / ("a.zarr" if layout in ("zarr", "blosc") else "a.ome.tif")
    if layout == "zarr":
        write_ome_zarr(
            tmp_path / "a.zarr.zip",
            lambda box, plane: pixels[plane, *box.slices()],
            width=1024,
            height=2048,
            channels="AB",
            dtype="uint16",
        )
        shutil.unpack_archive(tmp_path / "a.zarr.zip", path)
    elif layout == "blosc":
        multiscale = {"version": "0.4", "axes": list("cyx"), "datasets": [{"path": "0"}]}
        group = zarr.create_group(path, zarr_format=2, attributes={"multiscales": [multiscale]})
        group.create_array("0", data=pixels, chunks=(1, 512, 512))
    else:
        options = {"tiles": {"tile": (256, 256)}, "strips": {"compression": "zstd", "rowsperstrip": 4}, "raw": {}}
        tifffile.imwrite(path, pixels, metadata={"axes": "CYX"}, **options[layout])
    url, server.sent = upload(path), 0
    with open_image(url) as image:
        assert np.array_equal(image.read(Box(600, 1100, 700, 1200), channels=[1]), pixels[1:, 1100:1200, 600:700])
    assert server.sent < pixels.nbytes / 3
    add(tmp_path / "study", url)
    assert server.sent < pixels.nbytes / 2
    (record,) = Study(tmp_path / "study").images()
    assert record.links["image"].refreshed() == record.links["image"]


def test_load_data_tables_lead_to_s3_urls_and_to_no_others(plate, server, upload, tmp_path):
    images = shutil.copytree(plate.images, tmp_path / "My Images")
    url, fields = quote(upload(images), safe=":/"), discover([images]).images[:2]
    names = [[path.relative_to(images).as_posix() for path in field.source.paths] for field in fields]
    (table := tmp_path / "tables" / "load_data.csv").parent.mkdir()

    def write(folder):
        rows = [f"{folder}/{dna},{folder}/{gfp},P1,A{well}" for well, (dna, gfp) in enumerate(names, 1)]
        table.write_text(
            "\n".join(["URL_OrigDNA,URL_OrigGFP,Metadata_Plate,Metadata_Well", *rows, f"{folder}/x.tif,,P1,B1"])
        )

    write(url)
    for given in (table, as_path(upload(table))):
        found = discover([given])
        assert [image.name for image in found.images] == ["P1_A01_s1", "P1_A02_s1"]
        assert [problem.reason for problem in found.left_out] == ["lists 1 field with no file: P1_B01_s1"]
        with open_image(found.images[1].source) as there, open_image(fields[1].source) as here:
            assert np.array_equal(there.read(), here.read())
    server.sent = 0
    for folder in (url.replace("s3:/", server.url), f"simplecache::{url}", f"s3://zip::{url}"):
        write(folder)
        with pytest.raises(InputError, match="none is found"):
            discover([table])
    assert server.sent == 0


def test_a_folder_of_masks_is_matched_by_name(plate, upload, tmp_path):
    add(tmp_path / "study", Inputs(plate.images, mask=upload(plate.masks)), runner=Runner(1))
    add(tmp_path / "local", Inputs(plate.images, mask=plate.masks), runner=Runner(1))
    for there, here in zip(Study(tmp_path / "study").images(), Study(tmp_path / "local").images(), strict=True):
        assert there.links["cells"].same_content(here.links["cells"])


def test_pictures_a_zarr_plate_and_a_parquet_table(upload, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (40, 50, 3), np.uint8)
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png")
    with open_image(upload(tmp_path / "a.png")) as image:
        assert np.array_equal(image.read(), pixels.transpose(2, 0, 1))

    store = zarr.create_group(tmp_path / "P1.zarr", zarr_format=2, attributes={"plate": {"wells": [{"path": "B/3"}]}})
    well = store.create_group("B/3", attributes={"well": {"images": [{"path": "0"}]}})
    multiscale = {"version": "0.4", "axes": list("yx"), "datasets": [{"path": "0"}]}
    well.create_group("0", attributes={"multiscales": [multiscale]}).create_array("0", data=pixels[..., 0])
    pl.DataFrame({"Well": ["B03"], "Drug": ["taxol"]}).write_parquet(tmp_path / "map.parquet")
    add(tmp_path / "study", Inputs(upload(tmp_path / "P1.zarr"), samples=upload(tmp_path / "map.parquet")))
    (record,) = Study(tmp_path / "study").images()
    assert (record.well, record.samples["Metadata_Drug"]) == ("B03", "taxol")
    with record.open() as image:
        assert np.array_equal(image.read()[0], pixels[..., 0])


def test_any_reads_give_the_bytes_of_the_file(upload, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "bytes").write_bytes(content := rng.bytes(100_000))
    there, here = as_path(upload(tmp_path / "bytes")).open(), io.BytesIO(content)
    for start in [0, 99_990, 100_001, *rng.integers(0, 100_000, 4)]:
        assert there.seek(start) == here.seek(start)
        for size in (0, 3, 20_000, 9_000, 1):
            assert there.read(size) == here.read(size)
    assert there.seek(-5, io.SEEK_END) == 99_995


def test_each_failure_is_one_message_without_secrets(cli, slide, server, upload, monkeypatch, tmp_path):
    url, study = upload(slide.image), tmp_path / "study"
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    monkeypatch.chdir(tmp_path)

    def refusal(*arguments):
        storage.cache_clear()
        done = cli(*arguments)
        assert (done.status, done.err.count("\n")) == (2, 1), done.err
        assert not any(secret in done.err for secret in (KEY, SECRET, "OTHERKEY", "127.0.0.1"))
        assert not study.exists()
        assert not any(tmp_path.glob("s3*"))
        return done.err

    assert "s3://absent/plate cannot be read: the storage has no bucket absent" in refusal(
        "add", study, "s3://absent/plate"
    )
    assert "s3://lab/nothing does not exist" in refusal("add", study, "s3://lab/nothing")
    assert "read only from a file system" in refusal("add", study, upload(tmp_path / "a.czi"))
    assert "a study lies on a file system" in refusal("add", "s3://lab/study", url)
    assert "file system" in refusal("quantify", url, "--mask", slide.cell_mask, "-o", "s3://lab/cells.csv")
    add(tmp_path / "earlier", url)
    assert "file system" in refusal("train", tmp_path / "earlier", "--labels", "type", "-o", "s3://lab/model")

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "OTHERKEY")
    assert "refuses access" in refusal("add", study, url)
    with socket.socket() as ours:  # Bound and not listening, so nobody else can answer there.
        ours.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ours.getsockname()[1]}")
        assert "does not answer" in refusal("add", study, url)
        assert "does not answer" in info(tmp_path / "earlier").problems[0].reason
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no usable credentials" in refusal("add", study, url)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert 'pip install ".[s3]"' in refusal("add", study, url)
