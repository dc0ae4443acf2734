"""What the specifications of TIFF, OME-TIFF, Zarr and OME-NGFF allow, beyond what files usually do."""

import json
from zipfile import ZipFile

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr

from phenolens.errors import InputError
from phenolens.formats.images import open_image, sources_in, write_ome_zarr

STACK = np.random.default_rng(0).integers(0, 255, (2, 20, 30), np.uint8)


@pytest.mark.parametrize(
    ("name", "encode"),
    [("a.tif", imagecodecs.png_encode), ("a.png", imagecodecs.tiff_encode), ("a.czi", imagecodecs.bmp_encode)],
)
def test_endings_that_lie(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(STACK[0]))
    assert np.array_equal(open_image(tmp_path / name).read(), STACK[:1])


def test_a_set_whose_metadata_is_in_its_first_file_with_repeated_names(tmp_path):
    files = "".join(f'<TiffData FirstC="{c}"><UUID FileName="{c}.ome.tif">id{c}</UUID></TiffData>' for c in (0, 1))
    whole = (
        '<Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="30" SizeY="20" SizeC="2" SizeZ="1" SizeT="1">'
        f'<Channel Name="DAPI"/><Channel Name="DAPI"/>{files}</Pixels></Image>'
    )
    for c, xml in enumerate([whole, '<BinaryOnly MetadataFile="0.ome.tif" UUID="id0"/>']):
        description = f'<?xml version="1.0"?><OME UUID="id{c}">{xml}</OME>'
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", STACK[c], description=description, metadata=None)
    assert sources_in(tmp_path / "0.ome.tif") == sources_in(tmp_path / "1.ome.tif")
    with open_image(tmp_path / "1.ome.tif") as image:
        assert image.channels == ("DAPI_1", "DAPI_2")
        assert np.array_equal(image.read(), STACK)


def test_brightness_and_chroma_are_not_taken_for_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 3), np.uint8), photometric="ycbcr", subsampling=(1, 1))
    with pytest.raises(InputError, match="YCbCr"):
        open_image(tmp_path / "a.tif")


def write_zarr(path, first_axis, scale, units=("micrometer", "micrometer")):
    axes = [
        first_axis,
        *({"name": name, "type": "space", "unit": unit} for name, unit in zip("yx", units, strict=True)),
    ]
    datasets = [{"path": "0", "coordinateTransformations": [{"type": "scale", **scale}]}]
    group = zarr.create_group(path, attributes={"ome": {"multiscales": [{"axes": axes, "datasets": datasets}]}})
    group.create_array("0", data=STACK, chunks=(1, 16, 16))
    return path


def test_custom_axes_and_scales_that_give_no_pixel_size(tmp_path):
    spectrum, halves = {"name": "lambda", "type": "spectrum"}, {"scale": [1, 0.5, 0.5]}
    with open_image(write_zarr(tmp_path / "a.zarr", spectrum, halves)) as image:
        assert (np.array_equal(image.read(), STACK), image.pixel_size) == (True, 0.5)
    assert open_image(write_zarr(tmp_path / "b.zarr", spectrum, {"path": "scale"})).pixel_size is None
    assert open_image(write_zarr(tmp_path / "c.zarr", spectrum, halves, ("nanometer", "micrometer"))).pixel_size is None


def test_early_versions_are_not_read_as_blank(tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / ".zattrs").write_text(json.dumps({"multiscales": [{"version": "0.2", "datasets": [{"path": "0"}]}]}))
    (tmp_path / "0/.zarray").write_text(json.dumps({"shape": [1] * 5, "chunks": [1] * 5, "dtype": "<u2"}))
    with pytest.raises(InputError, match=r"early OME-Zarr 0\.2"):
        open_image(tmp_path)


def test_the_ome_zarr_package_reads_what_we_write(tmp_path):
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Reader

    pixels = np.tile(STACK, (1, 2, 20))
    size = {"width": 600, "height": 40, "channels": ["DNA", "CD3"], "dtype": np.uint8, "pixel_size": 0.5}
    write_ome_zarr(tmp_path / "a.ome.zarr.zip", lambda box, channel: pixels[channel][box.slices()], **size)
    with ZipFile(tmp_path / "a.ome.zarr.zip") as archive:
        archive.extractall(tmp_path / "a.ome.zarr")
    (node,) = Reader(parse_url(tmp_path / "a.ome.zarr"))()
    assert np.array_equal(node.data[0].compute(), pixels)
    assert node.data[1].shape == (2, 20, 300)
    assert node.metadata["channel_names"] == ["DNA", "CD3"]
    assert [level[0]["scale"] for level in node.metadata["coordinateTransformations"]] == [[1, 0.5, 0.5], [1, 1, 1]]


def zarr_with(folder, change, version, **options):
    """An image whose array's metadata has been changed."""
    about = {"multiscales": [{"axes": [{"name": name} for name in "cyx"], "datasets": [{"path": "0"}]}]}
    about["omero"] = {"channels": [{"label": 405}, {"label": None}]}
    zarr.create_group(folder, zarr_format=version, attributes=about).create_array("0", data=STACK, **options)
    file = folder / "0" / (".zarray" if version == 2 else "zarr.json")
    stated = json.loads(file.read_text()) | change
    file.write_text(json.dumps({name: value for name, value in stated.items() if change.get(name, 1)}))
    return folder


def test_chunks_that_zarr_would_not_find_are_not_read_as_blank(tmp_path):
    unstated, nested = {"dimension_separator": None}, {"name": "v2", "separator": "/"}
    with open_image(zarr_with(tmp_path / "flat", unstated, 2)) as image:
        assert (image.channels, image.read().tolist()) == (("405", "Channel_2"), STACK.tolist())
    with pytest.raises(InputError, match="nested folders"):
        open_image(zarr_with(tmp_path / "nested", unstated, 2, chunk_key_encoding=nested))
    with pytest.raises(InputError, match="Zarr extension"):
        open_image(zarr_with(tmp_path / "extended", {"storage_transformers": [{"name": "other"}]}, 3))
