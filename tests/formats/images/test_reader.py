import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image as Pillow

from phenolens.errors import InputError
from phenolens.formats.images import Source, open_image, open_mask, sources_in
from phenolens.formats.images.cache import ChunkCache
from phenolens.formats.images.held import held
from phenolens.formats.images.planes import WholePlane
from phenolens.imaging.tiling import Box, tiles

STACK = np.random.default_rng(0).integers(0, 250, (4, 40, 50)).astype(np.uint8)
PLANE = STACK[0]


def saved(path, pixels):
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels)
    else:
        cv2.imwrite(str(path), pixels)
    return path


def with_palette(path, entries, palette):
    picture = Pillow.fromarray(entries)
    picture.putpalette(np.asarray(palette, np.uint8).tobytes())
    picture.save(path)
    return path


def test_a_folder_has_a_channel_per_file_and_pickles_as_paths(tmp_path):
    for name, plane in zip(["CD20.tif", "CD3.png", "dna.ome.tif"], STACK, strict=False):
        saved(tmp_path / name, plane)
    for name in ("._CD3.png", "notes.txt"):
        (tmp_path / name).write_text("not pixels")
    pickled = pickle.dumps(open_image(tmp_path))
    image = pickle.loads(pickled)
    assert len(pickled) < PLANE.nbytes
    assert image.channels == ("CD3", "CD20", "dna")
    assert np.array_equal(image.read(), STACK[[1, 0, 2]])


def test_a_file_per_channel_and_depth(tmp_path):
    a, b, c, d = (saved(tmp_path / f"{name}.tif", plane) for name, plane in zip("abcd", STACK, strict=True))
    image = open_image(Source(((a, b, c), (d,))))
    assert (image.channels, image.z_planes) == (("a", "d"), 3)
    assert np.array_equal(image.read(), [STACK[:3].max(axis=0), STACK[3]])


def test_bad_folders_and_paths(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_image(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        open_image(tmp_path / "absent.tif")
    saved(tmp_path / "a.tif", PLANE)
    saved(tmp_path / "b.tif", PLANE[1:])
    with pytest.raises(InputError, match=r"b\.tif is 50 × 39 pixels, but .*a\.tif is 50 × 40"):
        open_image(tmp_path)


@pytest.mark.parametrize(
    ("name", "bands", "dtype"),
    [("a.png", 1, "u2"), ("a.png", 3, "u1"), ("a.png", 4, "u2"), ("a.bmp", 1, "u1"), ("a.bmp", 3, "u1")],
)
def test_grey_is_one_channel_however_it_was_saved(tmp_path, name, bands, dtype):
    plane = PLANE.astype(dtype) * (201 if dtype == "u2" else 1)
    image = open_image(saved(tmp_path / name, np.dstack([plane] * bands)))
    assert (image.rgb, image.dtype) == (False, dtype)
    assert np.array_equal(image.read(), [plane])


def test_colour_keeps_three_channels_without_transparency(tmp_path):
    image = open_image(saved(tmp_path / "a.png", np.dstack(STACK)))
    assert (image.rgb, image.channels) == (True, ("Red", "Green", "Blue"))
    assert np.array_equal(image.read(), STACK[2::-1])


def test_a_colour_picture_is_decoded_once_while_it_is_open(tmp_path):
    with open_image(saved(tmp_path / "a.png", np.dstack(STACK[2::-1]))) as image:
        (tmp_path / "a.png").unlink()
        assert np.array_equal([image.read(channels=[channel])[0] for channel in range(3)], STACK[:3])


def test_a_held_field_travels_as_its_paths(tmp_path):
    pickled = pickle.dumps(held(open_image(saved(tmp_path / "a.tif", PLANE))))
    assert len(pickled) < PLANE.nbytes
    assert np.array_equal(pickle.loads(pickled).read(), [PLANE])


@pytest.mark.parametrize("name", ["a.png", "a.bmp"])
def test_palettes(tmp_path, name):
    entries, colours = PLANE % 3, np.array([[0, 0, 0], [200, 10, 0], [0, 90, 30]])
    path = with_palette(tmp_path / name, entries, colours)
    assert np.array_equal(open_mask(path).read(), [entries])
    assert np.array_equal(open_image(path).read(), np.moveaxis(colours[entries], -1, 0))
    greys = np.array([70, 0, 9])
    with_palette(path, entries, np.repeat(greys, 3))
    assert np.array_equal(open_image(path).read(), [greys[entries]])
    with_palette(path, PLANE, np.outer(range(256), [0, 1, 0]))
    assert np.array_equal(open_image(path).read(), [PLANE])


def test_a_one_bit_picture_holds_zeros_and_ones(tmp_path):
    Pillow.fromarray(PLANE > 99).save(tmp_path / "a.png")
    assert np.array_equal(open_image(tmp_path / "a.png").read(), [PLANE > 99])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
@pytest.mark.parametrize("kept", [0, 20, 1200, -3])
def test_cut_pictures_are_refused_on_opening(tmp_path, name, kept):
    path = saved(tmp_path / name, PLANE)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{name} is damaged or incomplete"):
        open_image(path)


@pytest.mark.parametrize("spill_above", [0, 10**6], ids=["on disk", "in memory"])
def test_a_large_chunk_is_decoded_once(tmp_path, monkeypatch, spill_above):
    cache = ChunkCache(memory=10**6, disk=10**6, spill_above=spill_above)
    monkeypatch.setattr("phenolens.formats.images.planes.CACHE", cache)
    only_once = iter([PLANE])
    plane = WholePlane(tmp_path, 50, 40, PLANE.dtype, lambda: next(only_once))
    for box in tiles(Box(0, 0, 50, 40), 16):
        [(_, pixels)] = plane.pieces(box)
        assert np.array_equal(pixels[..., 0], PLANE[box.slices()])


def test_a_chunk_may_be_made_from_other_cached_chunks_as_a_sheet_is_from_crops():
    cache, made = ChunkCache(memory=10**8, disk=0, spill_above=10**6), []

    def read_squares():
        for label in range(2000):
            made.append(cache.get(("sheet", label, 0), partial(cache.get, (f"crop {label}", 0, 0), PLANE.copy)))

    reader = threading.Thread(target=read_squares, daemon=True)
    reader.start()
    reader.join(30)
    assert len(made) == 2000


def test_threads_that_ask_for_one_chunk_together_share_one_decoding():
    cache, together = ChunkCache(memory=10**6, disk=0, spill_above=10**6), threading.Barrier(4)

    def decode():
        threading.Event().wait(0.05)
        return PLANE.copy()

    def ask(_):
        together.wait()
        return cache.get(("a", 0, 0), decode)

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(ask, range(4))
    assert all(other is first for other in others)


def test_the_cache_drops_the_least_recently_used():
    cache = ChunkCache(memory=2 * PLANE.nbytes, disk=0, spill_above=10**6)
    for name in "abac":
        cache.get((name, 0, 0), lambda: PLANE)
    assert cache.get(("a", 0, 0), PLANE.copy) is PLANE
    assert cache.get(("b", 0, 0), PLANE.copy) is not PLANE


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("chunk", [16, 1100])
def test_zarr_written_by_the_library(tmp_path, version, zipped, chunk):
    path, movie = tmp_path / "a.ome.zarr", STACK.reshape(2, 2, 40, 50).copy()
    movie[..., :16, :16] = 0
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    scale = [{"type": "scale", "scale": [1, 1, 500, 500]}]
    ome = {"multiscales": [{"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": scale}]}]}
    group = zarr.create_group(path, zarr_format=version, attributes=ome if version == 2 else {"ome": ome})
    group.create_array("s0", data=movie, chunks=(1, 1, chunk, chunk))
    if zipped:
        shutil.make_archive(path, "zip", tmp_path, path.name)
        path = tmp_path / "a.ome.zarr.zip"
    _, later = sources_in(path)
    with open_image(later) as image:
        assert image.pixel_size == 0.5
        assert np.array_equal(image.read(Box(5, 3, 50, 33)), movie[1, :, 3:33, 5:])


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float32", ">u2"])
def test_masks_of_any_type(tmp_path, dtype):
    labels = (PLANE % 100).astype(dtype)
    mask = pickle.loads(pickle.dumps(open_mask(saved(tmp_path / "m.tif", labels))))
    assert mask.read().dtype == mask.dtype == np.uint32
    assert np.array_equal(mask.read(), [labels])


@pytest.mark.parametrize(
    ("value", "cause"),
    [(1.5, "fractions"), (np.nan, "NaN"), (-1, "negative"), (2**32, "above"), (np.inf, "above")],
)
def test_values_that_are_not_labels(tmp_path, value, cause):
    with pytest.raises(InputError, match=rf"m\.tif is not a label mask.*{cause}"):
        open_mask(saved(tmp_path / "m.tif", np.array([[0, 1], [value, 2]], np.float32))).read()


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.dstack(STACK[:3]), {"photometric": "rgb"}, "colour picture"),
        (STACK[:2], {}, "2 planes"),
        (STACK[:2], {"imagej": True, "metadata": {"axes": "ZYX"}}, "2 Z planes"),
    ],
)
def test_layouts_that_are_not_masks(tmp_path, pixels, options, cause):
    tifffile.imwrite(tmp_path / "m.tif", pixels, **options)
    with pytest.raises(InputError, match=cause):
        open_mask(tmp_path / "m.tif")
