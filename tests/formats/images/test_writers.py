import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr

from phenolens.errors import InputError
from phenolens.formats.images import (
    open_image,
    open_mask,
    write_mask_tiff,
    write_ome_tiff,
    write_ome_zarr,
    write_tiff,
)

STACK = np.random.default_rng(0).integers(0, 60_000, (2, 601, 1100)).astype(np.uint16)
NAMES = ("β-catenin", 'CD3 <"&">')
WRITERS = {"a.ome.tif": write_ome_tiff, "a.ome.zarr.zip": write_ome_zarr}


def write(path, **options):
    size = {"width": 1100, "height": 601, "channels": NAMES, "dtype": STACK.dtype}
    WRITERS[path.name](path, lambda box, channel: STACK[channel][box.slices()], **size, **options)
    return path


def read_by_peer(path, level):
    if path.suffix == ".tif":
        return tifffile.imread(path, level=level)
    with zarr.storage.ZipStore(path) as store:
        return zarr.open_group(store, mode="r")[str(level)][:]


@pytest.mark.parametrize("name", WRITERS)
def test_an_image_and_its_area_pyramid(tmp_path, name):
    path = write(tmp_path / name, pixel_size=0.325, simulated=True)
    means = np.concatenate([STACK, STACK[:, -1:]], axis=1).reshape(2, 301, 2, 550, 2).mean(axis=(2, 4))
    assert np.array_equal(read_by_peer(path, 0), STACK)
    assert np.array_equal(read_by_peer(path, 1), means.round())
    with open_image(path) as image:
        assert (image.channels, image.pixel_size, image.simulated) == (NAMES, 0.325, True)
        assert [level[:2] for level in image.levels] == [(1100, 601), (550, 301), (275, 151)]
        for level in range(3):
            assert np.array_equal(image.read(level=level), read_by_peer(path, level))


@pytest.mark.parametrize("name", WRITERS)
def test_labels_are_never_averaged(tmp_path, name):
    with open_mask(write(tmp_path / name, labels=True), channel=NAMES[1]) as mask:
        assert (mask.pixel_size, mask.simulated) == (None, False)
        assert np.array_equal(mask.read(level=2)[0], STACK[1, ::4, ::4])


def test_plain_tiffs(tmp_path):
    labels = STACK[0].astype(np.uint32) * 70_000
    write_mask_tiff(tmp_path / "mask.tif", lambda box: labels[box.slices()], 1100, 601)
    assert np.array_equal(tifffile.imread(tmp_path / "mask.tif"), labels)
    write_tiff(tmp_path / "plane.tif", STACK[0], pixel_size=0.65, simulated=True)
    image = open_image(tmp_path / "plane.tif")
    assert (image.pixel_size, image.simulated) == (pytest.approx(0.65), True)
    assert np.array_equal(tifffile.imread(tmp_path / "plane.tif"), STACK[0])


@pytest.mark.parametrize("name", WRITERS)
def test_memory_follows_the_tile(tmp_path, name):
    write(tmp_path / name)  # Leaves the imports out of the count.
    size = {"width": 4096, "height": 4096, "channels": ["Cells"], "dtype": np.uint32, "labels": True}
    tracemalloc.start()
    WRITERS[name](tmp_path / name, lambda box, _: np.full((box.height, box.width), box.left), **size)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4096 * 4096


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_nothing(tmp_path, name):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            write(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_cut_zip_is_refused(tmp_path):
    path = write(tmp_path / "a.ome.zarr.zip")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="damaged or incomplete"):
        open_image(path)
