"""Identifiers that were taken for numbers, or for one fixed spelling."""

import numpy as np
import polars as pl
import pytest

from phenolens import Inputs, Study, add, quantify
from phenolens.formats.tables import read_samples


def test_01_barcodes_of_digits_and_of_letters_combine_as_text(saved, tmp_path):
    """https://github.com/jump-cellpainting/datasets/issues/147"""
    barcodes = ["00123", "123", "1000", "1E3", "BR001"]
    tables = [saved(f"t{each}.csv", f"Metadata_Plate,Metadata_Well,Cells_Area\n{each},A01,5\n") for each in barcodes]
    add(tmp_path / "study", Inputs(tables))
    assert sorted(Study(tmp_path / "study").cells()["Metadata_Plate"]) == sorted(barcodes)


def test_04_a_well_is_the_same_with_and_without_its_zero(saved, tmp_path):
    """https://github.com/DistributedScience/Distributed-CellProfiler/issues/148"""
    for well in ("A1", "A10"):
        saved(f"plate/{well}_01_1_1_DAPI_001.tif", np.ones((8, 9), np.uint8))
    added = add(tmp_path / "study", Inputs(tmp_path / "plate", samples=saved("map.csv", "well,drug\nA01,x\nA10,y\n")))
    assert Study(tmp_path / "study").samples()["Metadata_Well", "Metadata_drug"].rows() == [("A01", "x"), ("A10", "y")]
    assert not added.problems


@pytest.mark.parametrize("text", ["row,column,drug\n2,3,x\n", "well,drug\nr02c03,x\n"])
def test_05_a_well_may_be_two_numbers(saved, text):
    """https://github.com/CellProfiler/CellProfiler-Analyst/issues/95"""
    assert read_samples(saved("map.csv", text)).rows() == [("B03", "x")]


def test_06_channels_of_one_name_keep_their_own_pixels(saved, squares):
    """https://github.com/qupath/qupath-extension-instanseg/issues/11"""
    names = [f"M{index}" if index % 40 else "DAPI" for index in range(130)]
    pixels = np.broadcast_to(np.arange(130, dtype=np.uint8)[:, None, None], (130, 20, 50))
    image = saved("slide.ome.tif", pixels, metadata={"axes": "CYX", "Channel": {"Name": names}})
    table = quantify(image, saved("mask.tif", squares(1)))
    assert table.select(pl.col("^DAPI.*$")).to_dicts() == [{"DAPI_1": 0, "DAPI_2": 40, "DAPI_3": 80, "DAPI_4": 120}]
