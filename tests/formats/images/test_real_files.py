"""Files from microscopes and other tools, against what tifffile, OpenCV and zarr read from them."""

import shutil

import cv2
import numpy as np
import pytest
import tifffile
import zarr

from phenolens.errors import InputError
from phenolens.formats.images import Source, open_image, open_mask, sources_in
from phenolens.imaging.tiling import Box

ZOO = "tissue/format-zoo"


def tiff(path):
    return tifffile.imread(path)


def projected(path):
    return tifffile.imread(path).max(axis=0)


def colour(path):
    return np.moveaxis(tifffile.imread(path), -1, 0)


def picture(path):
    return np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)).transpose(2, 0, 1)[::-1]


def folder(path):
    return np.stack([tifffile.imread(path / f"{name}.tif") for name in open_image(path).channels])


def file_set(path):
    planes = [tifffile.imread(file, is_ome=False) for file in path.parent.glob("*.tiff")]
    return np.max(planes, axis=0)


def idr(path):
    return zarr.open_array(path / "2", mode="r")[:].max(axis=1)


def converted_from_tiff(path):
    return projected(path.parents[1] / "imagej/mitotic_plate_zstack.tiff")


# Path pattern, independent reader, shape, first channel, microns per pixel, Z planes, levels.
FILES = [
    (f"{ZOO}/ome-tiff/2048*", tiff, (3, 2048, 2048), "Channel_1", None, 1, 2),
    (f"{ZOO}/ome-tiff/cycif*", tiff, (48, 100, 100), "Channel_1", None, 1, 4),
    (f"{ZOO}/ome-tiff/imctools*", tiff, (5, 50, 64), "107Ag", None, 1, 1),
    (f"{ZOO}/ome-tiff/multifile/*Z3*", file_set, (1, 24, 18), "Channel_1", None, 5, 1),
    (f"{ZOO}/imagej/BBBC022*", tiff, (3, 395, 695), "IXMtest_A02_s9_c1", None, 1, 1),
    (f"{ZOO}/imagej/imc*", tiff, (5, 50, 64), "Channel_1", None, 1, 1),
    (f"{ZOO}/imagej/mitotic*", projected, (1, 263, 263), "Channel_1", 0.0851964, 6, 1),
    (f"{ZOO}/ome-zarr/idr*", idr, (2, 68, 67), "LaminB1", 1.4415926, 236, 1),
    (f"{ZOO}/ome-zarr/mitotic*", converted_from_tiff, (1, 263, 263), "Channel 0", 0.0851964, 6, 2),
    (f"{ZOO}/per-channel-folder/Point2203", folder, (41, 1024, 1024), "AR", None, 1, 1),
    (f"{ZOO}/qptiff/*", tiff, (3, 1440, 1920), "DAPI", 0.4965346, 1, 1),
    ("tissue/imc-spleen/ROI002.ome.tif", tiff, (13, 501, 500), "DNA1_Ir191", None, 1, 1),
    ("tissue/mif-13plex-core/core.ome.tif", tiff, (13, 576, 640), "DAPI", None, 1, 1),
    ("tissue/mif-5plex-dense/image.ome.tif", tiff, (5, 500, 500), "Hoechst", None, 1, 1),
    ("tissue/imc-pancreas/E34_imc.tiff", tiff, (5, 100, 100), "Channel_1", None, 1, 1),
    ("screens/native-formats/imagexpress/**/*_w1D5F8*.tif", tiff, (1, 256, 256), "FITC", 13.5504, 1, 1),
    ("screens/native-formats/yokogawa-cv8000/CV*.tif", tiff, (1, 2000, 2000), "Channel_1", None, 1, 1),
    ("screens/phenix-field/images/orig/*.tiff", tiff, (1, 1080, 1080), "Channel_1", None, 1, 1),
    ("screens/cellprofiler-examplehuman/*.tif", tiff, (1, 512, 512), "Channel_1", None, 1, 1),
    ("screens/bbbc013*/original-tiff-sample/*.tif", tiff, (1, 640, 640), "Channel_1", None, 1, 1),
    ("screens/bbbc013*/images/*.png", picture, (1, 640, 640), "Channel_1", None, 1, 1),
    ("screens/lincs-fields/images/*/*.png", picture, (1, 1080, 1080), "Channel_1", None, 1, 1),
    ("pathology/wsi-formats/*.svs", colour, (3, 2967, 2220), "Red", 0.499, 1, 1),
    ("pathology/wsi-formats/test3*.ndpi", colour, (3, 4864, 3968), "Red", 0.228175, 1, 4),
    ("pathology/registration-landmarks/rat-kidney/*HE.jpg", picture, (3, 787, 1164), "Red", None, 1, 1),
]


@pytest.mark.parametrize("case", FILES, ids=lambda case: case[0])
def test_real_file(data, case, caplog):
    pattern, independent, shape, name, pixel_size, z_planes, levels = case
    path = min(data.glob(pattern))
    region = Box(shape[2] // 3, shape[1] // 4, shape[2] - 1, shape[1] // 2)
    with open_image(path) as image:
        pixels, part = image.read(), image.read(region, channels=[shape[0] - 1])
        smallest = image.read(level=levels - 1)
    assert not caplog.records
    assert (pixels.shape, image.channels[0], image.z_planes) == (shape, name, z_planes)
    assert (len(image.levels), image.rgb, image.simulated) == (levels, name == "Red", False)
    assert image.pixel_size == (pixel_size and pytest.approx(pixel_size, rel=1e-5))
    assert smallest.shape[1:] == (image.levels[-1].height, image.levels[-1].width)
    assert pixels.dtype.isnative
    assert np.array_equal(pixels, independent(path).reshape(shape))
    assert np.array_equal(part[0], pixels[-1][region.slices()])


def test_masks_of_the_triplets(data):
    paths = sorted(data.glob("tissue/*/*_mask.tif*"))
    assert paths
    for path in paths:
        labels = open_mask(path).read()
        assert labels.dtype == np.uint32
        assert np.array_equal(labels[0], tifffile.imread(path))


def test_the_files_of_an_ome_set_are_one_source(data):
    paths = sorted(data.glob(f"{ZOO}/ome-tiff/multifile/*.tiff"))
    assert {source for path in paths for source in sources_in(path)} == {Source.of(paths[0])}


def test_members_of_an_ome_set_listed_one_by_one_give_their_own_planes(data):
    paths = sorted(data.glob(f"{ZOO}/ome-tiff/multifile/*.tiff"))[:2]
    own = [tifffile.imread(path, is_ome=False) for path in paths]
    assert np.array_equal(open_image(Source.of(*paths)).read(), own)


def test_an_ome_set_that_lacks_a_file_is_refused(data, tmp_path):
    for path in data.glob(f"{ZOO}/ome-tiff/multifile/*"):
        if "Z4" not in path.name:
            shutil.copyfile(path, tmp_path / path.name)
    with pytest.raises(InputError, match="1 of its 5 planes"):
        open_image(tmp_path / "multifile-Z1.ome.tiff")
