"""Ordinary files that were refused."""

import json

import numpy as np
import pytest

from phenolens import InputError, Inputs, Settings, Study, add, export, quantify, run
from phenolens.formats.discovery import discover


@pytest.mark.parametrize("text", ["cycle;marker_name\n1;DAPI\n1;CD3\n", "marker_name\nDAPI\nCD3\n", "DAPI\nCD3\n"])
def test_37_markers_with_semicolons_a_header_or_none(saved, squares, text):
    """https://github.com/labsyspharm/mcmicro/issues/364 and https://github.com/labsyspharm/quantification/issues/32"""
    image = saved("a.tif", np.stack([squares(5), squares(9)]).astype(np.uint8))
    table = quantify(image, saved("m.tif", squares(1)), markers=saved("markers.csv", text))
    assert table["DAPI", "CD3"].rows() == [(5, 9)]


def test_40_a_mask_of_two_planes_asks_which_is_which(saved, squares, tmp_path, cli):
    """https://github.com/labsyspharm/mcmicro/issues/474"""
    cells, nuclei, study = squares(1, 2), squares(1, 2), tmp_path / "study"
    nuclei[:10] = 0
    image, both = saved("a.tif", np.ones((20, 50), np.uint8)), saved("masks/a.tif", np.stack([nuclei, cells]))
    assert "has 2 planes (Channel_1, Channel_2)" in (refusal := cli("add", study, image, "--mask", both).err)
    assert "--mask-planes" in refusal
    with pytest.raises(InputError, match="no plane '3'"):
        quantify(image, both, mask_planes="3")
    assert quantify(image, both, mask_planes="2")["Area"].to_list() == [16, 16]

    def areas(**inputs):
        table = run(study, Inputs(**inputs), Settings(features="basic")).study.cells()
        return table["Cells_AreaShape_Area", "Nuclei_AreaShape_Area"].row(0)

    assert cli("add", study, image, "--mask", both.parent, "--mask-planes", "2,1").status == 0
    assert areas() == (16, 8)
    assert areas(mask=both, mask_planes="Channel_1") == (8, 8)


def test_41_an_id_that_starts_with_digits_is_no_part_of_the_site(saved, tmp_path):
    """https://github.com/fmi-faim/faim-ipa/issues/89"""
    for site in ("1", "12"):
        saved(f"Exp_B03_s{site}12345678-9ABC-4DEF-8123-456789ABCDEF.tif", "")
    assert [(each.well, each.site) for each in discover([tmp_path]).images] == [("B03", "1"), ("B03", "12")]


def test_42_fields_that_failed_focus_are_listed_and_the_rest_added(saved, tmp_path):
    """https://github.com/MannLabs/scPortrait/issues/179"""
    files = {1: "r02c03f01p01-ch1sk1fk1fl1.tiff", 2: "", 3: "r02c03f03p01-ch1sk1fk1fl1.tiff"}
    entries = "".join(
        f"<Image><URL>{name}</URL><Row>2</Row><Col>3</Col><FieldID>{site}</FieldID>"
        "<ChannelID>1</ChannelID><ChannelName>DAPI</ChannelName></Image>"
        for site, name in files.items()
    )
    saved("P1/Images/Index.xml", f"<EvaluationInputData><Images>{entries}</Images></EvaluationInputData>")
    saved(f"P1/Images/{files[1]}", np.ones((8, 9), np.uint16))
    added = add(tmp_path / "study", tmp_path / "P1")
    assert [(each.name, each.channels) for each in Study(tmp_path / "study").images()] == [("P1_B03_s1", ("DAPI",))]
    assert [each.reason for each in added.problems] == ["lists 2 fields with no file: B03 s2, B03 s3"]


def test_43_geojson_is_read_with_nan_and_written_without(saved, tmp_path):
    """https://github.com/qupath/qupath/issues/1293"""
    square = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 2], [0, 2], [0, 0]]]}
    said = {"objectType": "cell", "measurements": {"CD3": float("nan"), "CD4": float("inf"), "CD8": 2.5}}
    add(tmp_path / "study", saved("a.geojson", json.dumps({"type": "Feature", "geometry": square, "properties": said})))
    (path,) = export(tmp_path / "study", "cells", tmp_path / "out.geojson")
    (feature,) = json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)["features"]
    measured = feature["properties"]["measurements"]
    assert (measured["CD8"], measured.keys() & {"CD3", "CD4"}) == (2.5, set())
