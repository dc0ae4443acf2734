"""Headers that claim too much, in files of a few hundred bytes."""

import json
import struct
import zlib

import numpy as np
import pytest
import tifffile

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.images import open_image

PLANE = np.zeros((8, 8), np.uint8)


def ome(inside="", doctype="", **sizes):
    stated = " ".join(
        f'Size{axis}="{size}"' for axis, size in ({"X": 8, "Y": 8} | dict.fromkeys("CZT", 1) | sizes).items()
    )
    pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" {stated}><Channel/><TiffData/></Pixels>'
    return f'<?xml version="1.0"?>{doctype}<OME><Image>{pixels}{inside}</Image></OME>'


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (ome(C=10**9), "2,000 channels"),
        (ome(Z=10**5, T=10**5), "1,000,000 planes"),
        (ome("<a>" * 5000 + "</a>" * 5000), "100 levels of nesting"),
        (ome("&a;", '<!DOCTYPE OME [<!ENTITY a "text">]>'), "document type"),
    ],
    ids=["channels", "planes", "depth", "entities"],
)
def test_ome_xml(tmp_path, description, message):
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANE, description=description, metadata=None)
    with pytest.raises(InputError, match=rf"a\.ome\.tif has .*{message}"):
        open_image(tmp_path / "a.ome.tif")


def test_the_size_of_xml(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANE, description=ome(), metadata=None)
    assert open_image(tmp_path / "a.ome.tif").read().shape == (1, 8, 8)
    monkeypatch.setattr(limits, "XML_BYTES", limits.Limit(100, "bytes of XML", ""))
    with pytest.raises(InputError, match="100 bytes of XML"):
        open_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize(
    ("shape", "chunks", "message"),
    [
        ((1, 1, 1, 8, 10**7), (8, 8), "along one side"),
        ((1, 10**8, 1, 8, 8), (8, 8), "planes"),
        ((10**9, 1, 1, 8, 8), (8, 8), "planes"),
        ((1, 2001, 1, 8, 8), (8, 8), "channels"),
        ((1, 1, 1, 10**5, 10**5), (10**5, 10**5), "decoded at once"),
        ((1, 1, 1, 8, 8), (0, 8), "size of zero"),
    ],
)
def test_zarr(tmp_path, shape, chunks, message):
    (tmp_path / "0").mkdir()
    (tmp_path / ".zattrs").write_text(json.dumps({"multiscales": [{"datasets": [{"path": "0"}]}]}))
    (tmp_path / "0/.zarray").write_text(json.dumps({"shape": shape, "chunks": (1, 1, 1, *chunks), "dtype": "<u2"}))
    with pytest.raises(InputError, match=message):
        open_image(tmp_path)


def test_a_picture_is_refused_before_it_is_decoded(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">II5B", 10**5, 10**5, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, b"IDAT0", b"IEND"))))
    with pytest.raises(InputError, match="decoded at once"):
        open_image(tmp_path / "a.png")
