from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

from phenolens.errors import InputError
from phenolens.formats.images import Source, open_image, sources_in
from phenolens.imaging.tiling import Box, tiles

STACK = np.random.default_rng(0).integers(0, 250, (5, 70, 90)).astype(np.uint16)
GREY = {"photometric": "minisblack"}
LAYOUTS = {
    "raw": {},
    "raw strips": {"rowsperstrip": 8},
    "raw tiles": {"tile": (32, 48)},
    "big-endian": {"byteorder": ">"},
    "big-endian zlib": {"byteorder": ">", "compression": "zlib", "predictor": True, "tile": (16, 16)},
    "lzw strips": {"compression": "lzw", "rowsperstrip": 16},
    "bigtiff": {"bigtiff": True, "compression": "zstd"},
    "separate samples": {"planarconfig": "separate", "compression": "zlib", "rowsperstrip": 32},
    "raw separate samples": {"planarconfig": "separate"},
    "no metadata": {"metadata": None},
    "ome": {"ome": True, "metadata": {"axes": "CYX"}, "compression": "zlib", "tile": (32, 32)},
    "imagej": {"imagej": True},
    "imagej with one page listed": {"imagej": True, "truncate": True},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_reads_by_region_from_threads(path, layout):
    tifffile.imwrite(path, STACK, **GREY, **LAYOUTS[layout])
    with open_image(path) as image, ThreadPoolExecutor(4) as pool:
        boxes = tiles(image.bounds, 23, 31)
        parts = pool.map(lambda box: image.read(box, channels=[4, 0, 4]), boxes)
        for box, part in zip(boxes, parts, strict=True):
            assert np.array_equal(part, STACK[[4, 0, 4]][:, *box.slices()])
    assert image.dtype == np.uint16


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_cut_anywhere_is_refused_on_opening_or_has_lost_nothing(path, layout, caplog):
    tifffile.imwrite(path, STACK, **GREY, **LAYOUTS[layout])
    whole = path.read_bytes()
    for size in [*range(0, len(whole), len(whole) // 25), *range(len(whole) - 1200, len(whole), 53)]:
        path.write_bytes(whole[:size])
        try:
            image = open_image(path)
        except InputError as error:
            assert path.name in str(error)  # noqa: PT017
        else:
            assert np.array_equal(image.read(), STACK), size
    assert not caplog.records


def test_cut_metadata_does_not_turn_depths_into_channels(path):
    tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "ZYX"})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="incomplete"):
        open_image(path)


def test_a_corrupt_chunk_is_named_when_read(path):
    tifffile.imwrite(path, STACK[0], compression="zlib")
    path.write_bytes(path.read_bytes()[:-3000] + bytes(3000))
    image = open_image(path)
    with pytest.raises(InputError, match=r"image\.tif is damaged"):
        image.read()


def test_missing_ome_planes_are_not_filled_with_zeros(path):
    xml = tifffile.OmeXml()
    xml.addimage("uint16", STACK.shape, (5, 1, 1, 70, 90, 1), axes="CYX")
    tifffile.imwrite(path, STACK[:2], description=xml.tostring(), metadata=None)
    with pytest.raises(InputError, match="3 of its 5 planes"):
        open_image(path)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", ">i4", "uint64", "float16", ">f4", "float64"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_pixel_types(path, dtype, compression):
    plane = (STACK[0] % 7).astype(dtype)
    tifffile.imwrite(path, plane, compression=compression)
    pixels = open_image(path).read(Box(3, 5, 80, 60))
    assert pixels.dtype.isnative
    assert np.array_equal(pixels[0], plane[5:60, 3:80])


def test_narrow_regions_of_wide_raw_rows(path):
    plane = np.arange(200 * 6000, dtype=np.uint32).reshape(200, 6000)
    tifffile.imwrite(path, plane)
    for box in (Box(4000, 7, 4100, 190), Box(1, 1, 5999, 199)):
        assert np.array_equal(open_image(path).read(box)[0], plane[box.slices()])


@pytest.mark.parametrize(
    "options", [{}, {"planarconfig": "contig"}, {"metadata": {"axes": "YXC"}}, {"compression": "zlib"}]
)
def test_channels_last(path, options):
    tifffile.imwrite(path, np.moveaxis(STACK, 0, -1), **GREY, **options)
    assert np.array_equal(open_image(path).read(), STACK)


def test_pages_appended_one_by_one_are_channels(path):
    for plane in STACK:
        tifffile.imwrite(path, plane, append=True)
    assert np.array_equal(open_image(path).read(), STACK)


def test_markers_that_tifffile_tagged_as_rgb_are_all_kept(path):
    tifffile.imwrite(path, STACK[:4], photometric="rgb", planarconfig="separate")
    image = open_image(path)
    assert not image.rgb
    assert np.array_equal(image.read(), STACK[:4])


@pytest.mark.parametrize(
    ("metadata", "channels"),
    [
        ({"Labels": ["DNA", "CD3", "CD4", "Ki67", "DNA"]}, ("DNA_1", "CD3", "CD4", "Ki67", "DNA_2")),
        ({"Labels": [f"CD{n}.tif" for n in (3, 4, 8, 20, 45)]}, ("CD3", "CD4", "CD8", "CD20", "CD45")),
        ({"hyperstack": False}, tuple(f"Channel_{n}" for n in range(1, 6))),
        ({"Labels": [f"cell_z{n}" for n in range(5)]}, ("Channel_1",)),
        ({"hyperstack": False, "spacing": 2.0}, ("Channel_1",)),
        ({}, ("Channel_1",)),
    ],
)
def test_imagej_slices_are_markers_or_depths(path, metadata, channels):
    tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "ZYX", **metadata})
    image = open_image(path)
    assert image.channels == channels
    assert np.array_equal(image.read(), STACK if len(channels) > 1 else STACK.max(axis=0, keepdims=True))


def test_series_and_time_points_stay_apart(path):
    movie = np.random.default_rng(1).integers(0, 999, (2, 3, 2, 20, 30)).astype(np.uint16)
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(movie, **GREY, metadata={"axes": "TZCYX"})
        writer.write(STACK[0], metadata={"Name": "label image"})
        writer.write(STACK, metadata={"axes": "CYX", "Channel": {"Name": list("abcde")}})
    first, second, other = sources_in(path)
    assert (first, second) == (Source.of(path), Source.of(path, time=1))
    assert np.array_equal(open_image(second).read(), movie[1].max(axis=0))
    assert open_image(other).channels == tuple("abcde")
    with pytest.raises(InputError, match="holds 3 images"):
        open_image(path)
    with pytest.raises(InputError, match="no time point 2"):
        open_image(Source.of(path, time=2))


def test_unnamed_axes_are_not_guessed(path):
    tifffile.imwrite(path, np.stack([STACK, STACK]))
    with pytest.raises(InputError, match="cannot be told apart"):
        open_image(path)


def test_levels_that_do_not_halve(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(STACK, subifds=1, tile=(32, 32), metadata={"axes": "CYX"})
        writer.write(STACK[:, ::3, ::3], subfiletype=1, tile=(16, 16))
    image = open_image(path)
    assert image.levels == ((90, 70, 32, 32), (30, 24, 16, 16))
    assert np.array_equal(image.read(level=1), STACK[:, ::3, ::3])


def ome(size, unit=None):
    units = {"PhysicalSizeXUnit": unit} if unit else {}
    return {"ome": True, "metadata": {"PhysicalSizeX": size, "PhysicalSizeY": size, **units}}


@pytest.mark.parametrize(
    ("options", "microns"),
    [
        (ome(325, "nm"), 0.325),
        (ome(0.65), 0.65),
        (ome(1.0, "µm"), 1.0),
        (ome(1.0), None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (2, 2), "resolutionunit": "none"}, None),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.5),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.5),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, None),
        ({"description": '<ImageResolutionX Unit="m">5.98E-07</ImageResolutionX>'}, 0.598),
    ],
)
def test_pixel_size(path, options, microns):
    tifffile.imwrite(path, STACK[0], **options)
    assert open_image(path).pixel_size == microns
