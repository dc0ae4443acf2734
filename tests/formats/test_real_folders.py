"""Every file in the four folders of formats. What is expected comes from their SOURCES.md or their own metadata."""

import re
from dataclasses import dataclass

import pytest

from phenolens import add
from phenolens.errors import InputError
from phenolens.formats.discovery import HARMLESS, discover
from phenolens.formats.images import open_image, series_in
from phenolens.formats.qupath import read_objects
from phenolens.formats.tables import read_cells, read_markers, read_samples, read_table

ZOO, NATIVE, SLIDES, MAPS = FOLDERS = (
    "tissue/format-zoo",
    "screens/native-formats",
    "pathology/wsi-formats",
    "screens/plate-maps",
)
RGB = ("Red", "Green", "Blue")
METALS = ("107Ag", "Cytoker_651((3356))Pr141", "Laminin_681((851))Sm147", "YBX1_2987((3532))Eu153")
UNNAMED = ("Channel_1",)


def images(shapes, names, microns, dtype="uint16", levels=1):
    """Each series has its times, channels, depths, height and width. `names` start the first one's channels."""

    def check(path, _):
        found = {}
        for series in series_in(path):
            with open_image(series.source) as image:
                size = image.bounds.height, image.bounds.width
                found[series.source.series] = (series.source.time + 1, len(image.channels), image.z_planes, *size)
                assert series.source.series or image.channels[: len(names)] == names
                assert image.pixel_size == (microns and pytest.approx(microns, rel=2e-3))
                assert (image.dtype, len(image.levels), image.rgb) == (dtype, levels, names == RGB)
                assert image.read(level=levels - 1, channels=[0]).shape[1:] == image.levels[-1][1::-1]
        assert list(found.values()) == shapes

    return check


@dataclass
class Folder:
    """A check of the folder, which has to use all its images but the `spare` ones."""

    count: int
    names: tuple
    microns: float | None
    shape: tuple
    spare: int = 0

    def __call__(self, path, scratch):
        found, records = discover([path]), add(scratch, path).pictured
        assert all(problem.reason in HARMLESS for problem in found.left_out)
        assert (len(records), sum(len(record.paths) for record in records) + self.spare) == (
            self.count,
            len(list(path.rglob("*.tif"))),
        )
        for record in records:
            assert (record.channels[: len(self.names)], record.pixel_size) == (self.names, self.microns)
            assert (
                len(record.channels),
                record.pixels.z_planes,
                record.pixels.height,
                record.pixels.width,
            ) == self.shape


def cells(count):
    def check(path, scratch):
        assert sum(share.rows.height for share in add(scratch, path).imported.values()) == count

    return check


def table(read, *shape):
    def check(path, _):
        assert read(path).shape[: len(shape)] == shape

    return check


def regions(annotations, detections):
    """Annotations that are points are counted as skipped."""

    def check(path, _):
        objects = read_objects(path)
        assert (len(objects.annotations) + objects.skipped.total(), len(objects.rows)) == (annotations, detections)

    return check


def markers(path, _):
    assert (len(names := read_markers(path)), names[0][:4]) == (20, "DAPI")


def refused(why):
    def check(path, scratch):
        with pytest.raises(InputError, match=f"{re.escape(path.name)}.*{why}"):
            add(scratch, path)

    return check


FILES = {
    f"{ZOO}/czi/CD_s_1_t_3_c_2_z_5.czi": images([(3, 2, 5, 170, 240)], ("LED555", "LED470"), 0.090577),
    f"{ZOO}/nd2/cluster.nd2": images([(3, 2, 10, 31, 38)], ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS"), 0.167809),
    f"{ZOO}/lif/LeicaLASX*.lif": images(
        [(1, 20, 1, 64, 64), (1, 15, 1, 64, 64), (2, 10, 11, 64, 64)], ("Em 550 nm",), 6.603309 / 63, "uint8"
    ),
    f"{ZOO}/imc/*Data3.mcd": images([(1, 5, 1, 50, 64), (1, 5, 1, 54, 59), (1, 5, 1, 46, 79)], METALS, 1, "float32"),
    f"{ZOO}/imc/*ROI_001_1.txt": images([(1, 5, 1, 50, 64)], METALS, None, "float32"),
    f"{ZOO}/imagej/BBBC022*.tif": images([(1, 3, 1, 395, 695)], ("IXMtest_A02_s9_c1", "IXMtest_A02_s9_c2"), None),
    f"{ZOO}/imagej/imc_full_stack.tiff": images([(1, 5, 1, 50, 64)], UNNAMED, None),
    f"{ZOO}/imagej/mitotic*.tiff": images([(1, 1, 6, 263, 263)], UNNAMED, 1 / 11.737581, "uint8"),
    # These two state "1 pixel" and 10,000 µm.
    f"{ZOO}/ome-tiff/2048x2048*.tif": images([(1, 3, 1, 2048, 2048)], UNNAMED, None, levels=2),
    f"{ZOO}/ome-tiff/cycif_48ch*.tiff": images([(1, 48, 1, 100, 100)], UNNAMED, None, levels=4),
    f"{ZOO}/ome-tiff/imctools*.tiff": images([(1, 5, 1, 50, 64)], METALS, None, "float32"),
    f"{ZOO}/ome-tiff/multifile/multifile*": images([(1, 1, 5, 24, 18)], UNNAMED, None, "uint8"),
    f"{ZOO}/ome-zarr/idr0062*.zarr": images([(1, 2, 236, 68, 67)], ("LaminB1", "Dapi"), 1.441593),
    f"{ZOO}/ome-zarr/mitotic*.zarr": images([(1, 1, 6, 263, 263)], ("Channel 0",), 1 / 11.737581, "uint8", 2),
    f"{ZOO}/per-channel-folder/Point2203": Folder(1, ("AR", "CD3", "CD4", "CD8"), None, (41, 1, 1024, 1024)),
    f"{ZOO}/qptiff/small_vectra.qptiff": images([(1, 3, 1, 1440, 1920)], ("DAPI", "FITC", "Cy3"), 0.4965, "uint8"),
    f"{SLIDES}/CMU-1-Small-Region.svs": images([(1, 3, 1, 2967, 2220)], RGB, 0.499, "uint8"),
    # OpenSlide counts 7 levels, as it adds halves of the 4 that are stored.
    f"{SLIDES}/test3-TRITC*.ndpi": images([(1, 3, 1, 4864, 3968)], RGB, 0.228, "uint8", 4),
    f"{SLIDES}/N2_BB*.ndpi": images([(1, 3, 1, 5013, 5120)], RGB, None, "uint8", 6),
    f"{SLIDES}/small_dicom.dcm": images([(1, 3, 1, 2638, 3236)], RGB, None, "uint8"),
    f"{NATIVE}/imagexpress": Folder(2, ("FITC", "Cy3", "Texas Red"), 13.5504, (3, 1, 256, 256)),
    f"{NATIVE}/yokogawa-cv8000": Folder(12, ("405", "488"), 0.325, (2, 4, 2000, 2000), spare=6),
    # With images beside them, these are read in discovery/test_indexes.py.
    f"{NATIVE}/harmony-index/Version?/images/Index*.xml": refused("lists [67] image files .* none is beside it"),
    f"{NATIVE}/harmony-index/Version?/load_data*.csv": refused("lists [67] files.* none is found"),
    f"{NATIVE}/harmony-index/Version?/config*.yml": refused("not named like an image"),
    f"{NATIVE}/cpa-database/DefaultDB*": cells(262),
    f"{NATIVE}/cytominer-database/test-SQ00014613.sqlite": cells(12),
    f"{NATIVE}/deepprofiler/SQ00014812/A01_5.npz": cells(158),
    f"{NATIVE}/harmony-results/Objects_Population*.txt": table(read_cells, 13_896 - 10),
    f"{NATIVE}/harmony-results/PlateResults.txt": table(read_cells, 873 - 9),
    f"{NATIVE}/incarta/Test 0*.csv": cells(144),
    f"{ZOO}/fcs/spectre_ROI002.fcs": cells(3923),
    f"{ZOO}/h5ad/imc_breast_celltypes.h5ad": cells(4668),
    f"{ZOO}/h5ad/scimap_phenotyped.h5ad": cells(499),
    f"{ZOO}/vendor-tables/mcquant_48ch.csv": cells(499),
    f"{ZOO}/vendor-tables/tiny_cellprofiler.txt.gz": cells(9),
    f"{ZOO}/vendor-tables/tiny_codex.csv.gz": cells(9),
    f"{ZOO}/vendor-tables/tiny_halo.csv.gz": cells(10),
    f"{ZOO}/vendor-tables/tiny_inform.txt.gz": cells(9),
    f"{ZOO}/qupath/Single_cells.geojson": regions(10, 121),
    f"{ZOO}/qupath/annotations.geojson": regions(9, 0),
    f"{ZOO}/mcmicro/markers_backsub.csv": markers,
    f"{MAPS}/JUMP-Target-1_compound_platemap.tsv": table(read_samples, 384, 3),
    f"{MAPS}/JUMP-Target-1_compound_metadata.tsv": table(read_table, 307, 9),
    f"{MAPS}/plater-grid-example-1.csv": table(read_samples, 96, 5),
    f"{MAPS}/plater-grid-example-2-part-A.csv": table(read_samples, 96, 2),
    f"{MAPS}/tidyplate-example_96_well.xlsx": table(read_samples, 3 * 96, 9),
    f"{MAPS}/tidyplate-example_384_well.xlsx": table(read_samples, 384, 4),
}


@pytest.mark.parametrize("pattern", FILES)
def test_file(data, tmp_path, pattern):
    paths = sorted(data.glob(pattern))
    assert paths
    for number, path in enumerate(paths):
        FILES[pattern](path, tmp_path / str(number))


def test_no_file_is_left_out_of_the_table(data):
    listed = {path for pattern in FILES for path in data.glob(pattern)}
    files = [path for folder in FOLDERS for path in (data / folder).rglob("*") if path.is_file()]
    assert [path for path in files if listed.isdisjoint([path, *path.parents])] == []
