"""OME-Zarr plates and labels, written by the ome-zarr package, through to a study's cells."""

import shutil

import numpy as np
import pytest
import zarr
from ome_zarr import format, writer

from phenolens import Inputs, Study, add
from phenolens.errors import InputError
from phenolens.formats.discovery import discover
from phenolens.formats.images import open_mask

CELLS = np.zeros((24, 32), np.uint16)
CELLS[2:10, 2:10], CELLS[12:22, 16:30] = 3, 700
NUCLEI = CELLS * (np.roll(CELLS, 3, axis=1) == CELLS)


def write_plate(path, version, labels):
    """The first channel of each field holds its column's number times ten, plus its site."""
    kind = {"fmt": format.FormatV04() if version == "0.4" else format.FormatV05()}
    plate = zarr.create_group(path, zarr_format=kind["fmt"].zarr_format)
    writer.write_plate_metadata(plate, ["B"], ["3", "11"], ["B/3", "B/11"], name="007", **kind)
    for column, sites in (("3", "01"), ("11", "0")):
        well = plate.require_group("B").create_group(column)
        writer.write_well_metadata(well, list(sites), **kind)
        for site in sites:
            pixels = np.full((2, *CELLS.shape), 10 * int(column) + int(site), np.uint16)
            writer.write_image(pixels, field := well.create_group(site), scaler=None, axes="cyx", **kind)
            for name, mask in labels.items():
                writer.write_labels(mask, field, name, scaler=None, axes="yx", **kind)
    return path


@pytest.mark.parametrize(("version", "zipped"), [("0.4", False), ("0.5", False), ("0.5", True)])
def test_fields_have_their_wells_and_their_labels_are_masks(tmp_path, cli, version, zipped):
    path = write_plate(tmp_path / "p.ome.zarr", version, {"nuclei": NUCLEI, "cells": CELLS})
    path = shutil.make_archive(path, "zip", path) if zipped else path
    assert cli("run", tmp_path / "study", path, "--features", "markers", "--illumination", "none").status == 0
    study = Study(tmp_path / "study")
    cells = study.cells()
    assert np.array_equal(open_mask(study.images()[0].links["nuclei"].source).read()[0], NUCLEI)
    assert cells.select("Metadata_Image", "Metadata_Well", "Metadata_Label", "Area", "Channel_1").rows() == [
        (f"007_{well}_s{site}", well, label, area, value)
        for well, site, value in (("B03", 0, 30), ("B03", 1, 31), ("B11", 0, 110))
        for label, area in ((3, 64), (700, 140))
    ]


def test_labels_that_are_unclear_or_smaller_are_reported_or_chosen(tmp_path):
    path = write_plate(tmp_path / "p.zarr", "0.5", {"first": CELLS, "half": CELLS[::2, ::2]})
    addition = add(tmp_path / "study", path)
    assert not any(record.given_masks for record in addition.pictured)
    assert ["--zarr-labels" in problem.reason for problem in addition.problems] == [True]
    with pytest.raises(InputError, match="'half' is 16 × 12 pixels"):
        add(tmp_path / "study", Inputs(path, zarr_labels="half"))
    assert all(record.given_masks for record in add(tmp_path / "study", Inputs(path, zarr_labels="First")).pictured)
    renamed = add(tmp_path / "other", Inputs(path, zarr_labels="none", plate="P"))
    assert ({record.plate for record in renamed.pictured}, renamed.problems) == ({"P"}, [])
    shutil.copytree(path, tmp_path / "q.zarr")
    assert {image.plate for image in discover([path, tmp_path / "q.zarr"]).images} == {"007_p", "007_q"}
