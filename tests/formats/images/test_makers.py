"""CZI, ND2, LIF and IMC, against their libraries' whole arrays, a converted copy, or a mosaic made here."""

import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import czifile
import imagecodecs
import liffile
import nd2
import numpy as np
import pytest
import tifffile

from phenolens.errors import InputError
from phenolens.formats.images import Source, formats, open_image, series_in
from phenolens.imaging.tiling import Box, tiles

ZOO = "tissue/format-zoo"


def converted(path):
    return tifffile.imread(path.parents[1] / "ome-tiff/imctools_acquisition.ome.tiff")


FILES = [
    ("czi/*.czi", 0, 2, lambda path: czifile.imread(path)[0, 2, ..., 0].max(axis=1)),
    ("nd2/*.nd2", 0, 1, lambda path: nd2.imread(path)[1].max(axis=0)),
    ("lif/*.lif", 2, 1, lambda path: liffile.imread(path, 2)[1].max(axis=1)),
    ("imc/*.mcd", 0, 0, converted),
    ("imc/*.txt", 0, 0, converted),
]


@pytest.mark.parametrize(("pattern", "series", "time", "peer"), FILES, ids=[each[0] for each in FILES])
def test_pixels_from_threads_and_after_closing(data, pattern, series, time, peer):
    path = min((data / ZOO).glob(pattern))
    expected, image = peer(path), open_image(Source.of(path, series=series, time=time))
    boxes = tiles(image.bounds, image.bounds.width // 2)
    with image, ThreadPoolExecutor(4) as pool:
        for box, part in zip(boxes, pool.map(image.read, boxes), strict=True):
            assert np.allclose(part, expected[:, *box.slices()], rtol=0, atol=1e-3)  # The text has three decimals.
    assert np.array_equal(image.read(), pickle.loads(pickle.dumps(image)).read())


@pytest.mark.parametrize(("pattern", "series", "time", "_"), FILES, ids=[each[0] for each in FILES])
def test_a_missing_extra_or_a_cut_file_says_so(data, tmp_path, monkeypatch, pattern, series, time, _):
    path = min((data / ZOO).glob(pattern))
    (cut := tmp_path / path.name).write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match=r"damaged or incomplete.*Copy or export it again"):
        open_image(Source.of(cut, series=series, time=time)).read()
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{path.parent.name}\]"'):
        series_in(path)


def test_other_makers_formats_say_how_to_convert(tmp_path):
    tifffile.imwrite(tmp_path / "overview.vsi", np.zeros((8, 8), np.uint8))
    with pytest.raises(InputError, match=r"\.vsi.*Export it as OME-TIFF"):
        open_image(tmp_path / "overview.vsi")


def as_rgb(pixels):
    return np.ascontiguousarray(pixels[..., ::-1] if pixels.ndim == 3 else pixels)


CZI_CODECS = {
    0: np.ndarray.tobytes,
    1: lambda pixels: imagecodecs.jpeg8_encode(as_rgb(pixels), level=100),
    2: lambda pixels: imagecodecs.lzw_encode(pixels.tobytes()),
    4: lambda pixels: imagecodecs.jpegxr_encode(as_rgb(pixels)),
    5: lambda pixels: imagecodecs.zstd_encode(pixels.tobytes()),
    6: lambda pixels: b"\3\1\1" + imagecodecs.zstd_encode(pixels.ravel().view(np.uint8).reshape(-1, 2).T.tobytes()),
}


def write_czi(path, blocks):
    """Each block is its scene, its left and top, its step, its compression, and its pixels, grey or BGR."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, entries = b"", b""
    for number, (scene, left, top, step, compression, pixels) in enumerate(blocks):
        height, width = pixels.shape[:2]
        axes = [(b"X", left, width * step, width), (b"Y", top, height * step, height)]
        axes += [(b"S", scene, 1, 1), (b"M", number, 1, 1)]
        kind = 3 * (pixels.ndim == 3) + (pixels.dtype == np.uint16)
        entry = struct.pack("<2siqii6xi", b"DV", kind, 112 + len(body), 0, compression, 4)
        entry += b"".join(struct.pack("<4siifi", name, start, size, 0, stored) for name, start, size, stored in axes)
        coded = CZI_CODECS.get(compression, bytes)(pixels)
        body += segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(coded)) + entry.ljust(240, b"\0") + coded)
        entries += entry
    xml = b"<ImageDocument/>"
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    header = struct.pack("<ii40xiqqiq", 1, 0, 0, 112 + len(body + metadata), 112 + len(body), 0, 0)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(blocks)) + entries)
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + metadata + directory)
    return path


def test_a_czi_of_jpeg_tiles_keeps_red_and_blue_apart_and_an_unknown_compression_is_named(tmp_path):
    block = np.full((16, 24, 3), (20, 100, 220), np.uint8)
    with open_image(write_czi(tmp_path / "a.czi", [(0, 0, 0, 1, 1, block)])) as image:
        assert image.read().mean(axis=(1, 2)) == pytest.approx([220, 100, 20], abs=2)
    with pytest.raises(InputError, match=r"compression \(7\)"):
        open_image(write_czi(tmp_path / "b.czi", [(0, 0, 0, 1, 7, block)]))


@pytest.mark.parametrize("compression", [0, 2, 4, 5, 6])
def test_a_czi_mosaic_with_scenes_and_a_pyramid(tmp_path, compression):
    first, second, small = np.random.default_rng(0).integers(1, 60_000, (3, 20, 30), np.uint16)
    colour = np.dstack([first, second, small])
    blocks = [(0, -100, 50, 1, first), (0, -75, 60, 1, second), (0, -100, 50, 2, small), (1, 900, 0, 1, colour)]
    path = write_czi(tmp_path / "a.czi", [(*place, compression, pixels) for *place, pixels in blocks])
    expected = np.zeros((30, 55), np.uint16)
    expected[:20, :30], expected[10:, 25:] = first, second
    grey, rgb = (open_image(series.source) for series in series_in(path))
    assert np.array_equal(grey.read()[0], expected)
    assert np.array_equal(grey.read(Box(27, 5, 50, 22))[0], expected[5:22, 27:50])
    assert np.array_equal(grey.read(level=1)[0], small[:15, :28])
    assert rgb.rgb
    assert np.array_equal(rgb.read(), [small, second, first])
