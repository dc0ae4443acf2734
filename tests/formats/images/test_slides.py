"""Slides in scanners' formats. All but one are built here from a known picture, as the real ones are gigabytes."""

import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from pydicom import Dataset, encaps, uid

from phenolens.errors import InputError
from phenolens.formats.discovery import discover
from phenolens.formats.images import open_image
from phenolens.imaging.tiling import Box

TILE = 64
Y, X = np.mgrid[: 2 * TILE, : 4 * TILE]
PICTURE = np.dstack([X, 2 * Y, (X + Y) // 2]).astype(np.uint8)


def tile(picture, row, column):
    return np.ascontiguousarray(picture[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE])


def pixels(path, **options):
    with open_image(path) as image:
        return np.moveaxis(image.read(**options), 0, -1)


def write_mrxs(path, scanned):
    """One level of 4 x 2 PNG tiles, of which only the `scanned` ones are stored."""
    (folder := path.with_suffix("")).mkdir()
    path.write_bytes(imagecodecs.jpeg8_encode(PICTURE[::8, ::8].copy()))
    (folder / "Slidedat.ini").write_text(
        "[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID=id\nIMAGENUMBER_X=4\nIMAGENUMBER_Y=2\nOBJECTIVE_MAGNIFICATION=20\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nINDEXFILE=Index.dat\nHIER_0_NAME=Slide zoom level\n"
        "HIER_0_COUNT=1\nHIER_0_VAL_0_SECTION=LEVEL\nNONHIER_0_NAME=Other\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=Other\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL]\nOVERLAP_X=0\nOVERLAP_Y=0\nMICROMETER_PER_PIXEL_X=0.25\nMICROMETER_PER_PIXEL_Y=0.25\n"
        f"IMAGE_FORMAT=PNG\nIMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={TILE}\nDIGITIZER_HEIGHT={TILE}\n"
        "IMAGE_CONCAT_FACTOR=0\n"
    )
    data, entries = b"", b""
    for row, column in scanned:
        coded = imagecodecs.png_encode(tile(PICTURE, row, column))
        entries += struct.pack("<4i", 4 * row + column, len(data), len(coded), 0)
        data += coded
    (folder / "Data0000.dat").write_bytes(data)
    # The pointers lead from the root to the level, to its empty first page, and to its page of tiles.
    (folder / "Index.dat").write_bytes(b"01.02id" + struct.pack("<7i", 15, 0, 19, 0, 27, len(scanned), 0) + entries)
    return path


def test_mrxs_is_its_scanned_part_on_white_and_not_its_preview(tmp_path):
    path = write_mrxs(tmp_path / "slide.mrxs", [(0, 1), (0, 2), (1, 2)])
    expected = PICTURE[:, TILE : 3 * TILE].copy()
    expected[TILE:, :TILE] = 255
    assert np.array_equal(pixels(path), expected)
    assert np.array_equal(pixels(path, region=Box(50, 3, 101, 90)), expected[3:90, 50:101])
    assert (open_image(path).pixel_size, open_image(path).rgb) == (0.25, True)
    assert [image.name for image in discover([tmp_path]).images] == ["slide"]
    with pytest.raises(InputError, match="Keep the folder alone beside it"):
        open_image(path.rename(tmp_path / "alone.mrxs"))


def test_a_fluorescence_mrxs_is_not_taken_for_a_colour_picture(tmp_path):
    path, about = write_mrxs(tmp_path / "slide.mrxs", [(0, 1)]), tmp_path / "slide/Slidedat.ini"
    about.write_text(about.read_text().replace("[GENERAL]", "[GENERAL]\nSLIDE_TYPE = SLIDE_TYPE_FLUORESCENCE"))
    with pytest.raises(InputError, match="fluorescence scan"):
        open_image(path)


def test_a_damaged_tile_does_not_spoil_the_rest_of_a_slide(tmp_path, monkeypatch):
    monkeypatch.setattr("phenolens.formats.images.scanned.CHUNK", TILE)
    path, stored = write_mrxs(tmp_path / "slide.mrxs", [(0, 0), (0, 3)]), tmp_path / "slide/Data0000.dat"
    stored.write_bytes(stored.read_bytes()[:-60] + bytes(60))
    with open_image(path) as image:
        with pytest.raises(InputError, match="damaged"):
            image.read(Box(3 * TILE, 0, 4 * TILE, TILE))
        assert np.array_equal(np.moveaxis(image.read(Box(0, 0, TILE, TILE)), 0, -1), tile(PICTURE, 0, 0))


def test_tiles_that_a_scanner_left_out_are_glass(tmp_path):
    philips = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
        '<Attribute Name="DICOM_PIXEL_SPACING">"0.0005" "0.0005"</Attribute>'
        '<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>'
        '<DataObject ObjectType="PixelDataRepresentation">'
        '<Attribute Name="DICOM_PIXEL_SPACING">"0.0005" "0.0005"</Attribute>'
        "</DataObject></Array></Attribute></DataObject></Array></Attribute></DataObject>"
    )
    expected = PICTURE.copy()
    expected[TILE:, :TILE] = 255
    for name, description, software in [("a.svs", "Aperio Image|MPP = 0,5", ""), ("b.tiff", philips, "Philips DP v1")]:
        tiles = (None if place == (1, 0) else tile(PICTURE, *place) for place in np.ndindex(2, 4))
        layout = {"shape": PICTURE.shape, "dtype": "u1", "tile": (TILE, TILE), "compression": "zlib", "metadata": None}
        tifffile.imwrite(tmp_path / name, tiles, description=description, software=software, **layout)
        assert np.array_equal(pixels(tmp_path / name), expected)
        assert open_image(tmp_path / name).pixel_size == 0.5


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def write_dicom(path, picture, *, places=None, kind=None, spacing=0.00025, jpeg=False, **elements):
    """With no `kind`, the file has no ImageType, and OpenSlide refuses it."""
    places = places or list(np.ndindex(len(picture) // TILE, picture.shape[1] // TILE))
    frames = [tile(picture, *place) for place in places]
    slide = item(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID="1.2.3",
        Rows=TILE,
        Columns=TILE,
        TotalPixelMatrixRows=len(picture),
        TotalPixelMatrixColumns=picture.shape[1],
        NumberOfFrames=len(frames),
        SamplesPerPixel=3,
        PhotometricInterpretation="YBR_FULL_422" if jpeg else "RGB",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[spacing] * 2)])],
    )
    slide.update(elements)
    if kind:
        slide.ImageType, slide.DimensionOrganizationType = ["ORIGINAL", "PRIMARY", kind, "NONE"], "TILED_FULL"
    coded = [imagecodecs.jpeg8_encode(frame, level=98) if jpeg else frame.tobytes() for frame in frames]
    slide.PixelData = encaps.encapsulate(coded) if jpeg else b"".join(coded)
    slide.file_meta = pydicom.FileMetaDataset()
    slide.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit if jpeg else uid.ExplicitVRLittleEndian
    slide.save_as(path, enforce_file_format=True)
    return path


def test_the_files_of_a_dicom_series_are_one_pyramid(tmp_path):
    write_dicom(tmp_path / "a.dcm", PICTURE[::2, ::2], kind="VOLUME", spacing=0.0005)
    write_dicom(tmp_path / "b.dcm", PICTURE, kind="VOLUME")
    write_dicom(tmp_path / "c.dcm", PICTURE[:TILE, :TILE], kind="LABEL")
    write_dicom(tmp_path / "other.dcm", PICTURE[::-1], kind="VOLUME", SeriesInstanceUID="1.2.4")
    found = discover([tmp_path])
    assert ([image.name for image in found.images], found.left_out) == (["b", "other"], [])
    assert np.array_equal(pixels(tmp_path / "a.dcm"), PICTURE)
    assert np.array_equal(pixels(tmp_path / "a.dcm", level=1), PICTURE[::2, ::2])
    assert open_image(tmp_path / "b.dcm").pixel_size == 0.25


@pytest.mark.parametrize("jpeg", [False, True])
@pytest.mark.parametrize("down", [False, True])
def test_frames_of_no_stated_order_go_where_their_edges_meet(tmp_path, down, jpeg):
    places = sorted(np.ndindex(2, 4), key=lambda place: place[::-1] if down else place)
    path = write_dicom(tmp_path / "slide", PICTURE, places=places, jpeg=jpeg)
    assert np.abs(pixels(path).astype(int) - PICTURE).max() <= 5 * jpeg
    assert open_image(path).pixel_size == 0.25
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="ends before its pixels"):
        open_image(path)


def test_frames_go_where_they_say_and_are_not_guessed(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, PICTURE.shape, np.uint8)
    with pytest.raises(InputError, match="order is neither stated nor plain"):
        open_image(write_dicom(tmp_path / "a.dcm", noise))
    places = list(np.ndindex(2, 4))[:0:-1]
    positions = [
        item(RowPositionInTotalImagePixelMatrix=1 + row * TILE, ColumnPositionInTotalImagePixelMatrix=1 + column * TILE)
        for row, column in places
    ]
    groups = [item(PlanePositionSlideSequence=[position]) for position in positions]
    path = write_dicom(tmp_path / "a.dcm", noise, places=places, PerFrameFunctionalGroupsSequence=groups)
    noise[:TILE, :TILE] = 255
    assert np.array_equal(pixels(path), noise)


def test_the_real_dicom_has_its_frames_in_columns(data):
    path = data / "pathology/wsi-formats/small_dicom.dcm"
    frames = list(encaps.generate_frames(pydicom.dcmread(path).PixelData, number_of_frames=42))
    expected = imagecodecs.jpeg8_decode(frames[3 * 6 + 2])
    assert np.array_equal(pixels(path, region=Box(1500, 1000, 2000, 1500)), expected)


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "test3-TRITC 2 (560).ndpi", "N2_BB_563479_1.ndpi"])
def test_tiff_slides_agree_with_openslide(data, name):
    from openslide import OpenSlide

    with OpenSlide(path := data / "pathology/wsi-formats" / name) as peer, open_image(path) as image:
        assert {level[:2] for level in image.levels} <= set(peer.level_dimensions)
        expected = np.asarray(peer.read_region((900, 1100), 0, (300, 200)))[..., :3]
    assert np.array_equal(pixels(path, region=Box(900, 1100, 1200, 1300)), expected)
