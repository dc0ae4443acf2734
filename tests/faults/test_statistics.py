"""Statistics that looked plausible and were wrong."""

import numpy as np
import polars as pl
import pytest

from phenolens import Inputs, Settings, Workspace, add, explain, export, gate, run


def test_19_fourteen_bit_pixels_are_scaled_once_and_the_divisor_is_recorded(saved, squares, tmp_path):
    """https://github.com/CellProfiler/CellProfiler/issues/4470"""
    image = saved("a.tif", np.full((20, 50), 2**14 - 1, np.uint16))
    inputs = Inputs(image, channels="DNA", mask=saved("m.tif", squares(1)))
    study = run(tmp_path / "study", inputs, Settings(features="basic")).study
    assert study.cells()["Cells_Intensity_MeanIntensity_DNA"].to_list() == [pytest.approx(16_383 / 65_535)]
    (methods,) = export(study, "methods", tmp_path / "methods.txt")
    assert "divided by 65,535" in methods.read_text("utf-8")


def test_21_no_cell_under_its_gate_gets_the_class_and_each_can_say_why(saved, tmp_path):
    """https://github.com/labsyspharm/scimap/issues/106"""
    values = np.array([1, 50, 146, 149, 3000, 60_000.0])
    add(tmp_path / "study", Inputs(cells=pl.DataFrame({"image": "a", "CellID": range(1, 7), "CD3": values})))
    rules, gates = saved("rules.csv", ",,CD3\nall,T,pos\n"), saved("gates.csv", "markers,gates\nCD3,5\n")
    classes = gate(work := Workspace(tmp_path / "study"), rules, gates=gates, name="type").labelling.names()
    assert (classes == "T").fill_null(False).to_list() == (np.log1p(values) > 5).tolist()
    kept = Workspace(tmp_path / "study").now().gate("CD3", "a")
    assert (kept.scale, kept.threshold) == ("log", pytest.approx(np.expm1(5)))
    assert "CD3 149 > 147.4" in explain(work.now(), "a", 4, "type").words[0]
