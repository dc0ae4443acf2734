"""Data and work that were lost."""

import shutil

import numpy as np
import polars as pl

from phenolens import Inputs, Study, Training, add, classify, train


def test_45_metadata_is_kept_and_what_is_not_is_listed(saved, tmp_path):
    """https://github.com/cytomining/CytoTable/issues/425"""
    header = "ImageNumber,Metadata_Plate,Metadata_Well,Metadata_Drug,ExecutionTime_01,Threshold_Final"
    saved("out/Image.csv", f"{header}\n1,007,A01,taxol,2.5,0.1\n")
    features = {f"Texture_F{index}": index / 2 for index in range(1400)}
    saved("out/Cells.csv", pl.DataFrame({"ImageNumber": [1], "ObjectNumber": 1} | features).write_csv())
    added = add(tmp_path / "study", tmp_path / "out")
    (cell,) = Study(tmp_path / "study").cells().to_dicts()
    assert [cell[f"Metadata_{name}"] for name in ("Plate", "Well", "Drug")] == ["007", "A01", "taxol"]
    assert {name: cell[f"Cells_{name}"] for name in features} == features
    assert "2 columns about whole images (ExecutionTime, Threshold)" in added.left_out[0].reason


def test_48_a_model_needs_nothing_of_the_study_that_trained_it(tmp_path):
    """https://github.com/CellProfiler/CellProfiler-Analyst/issues/207 and https://github.com/piximi/piximi/issues/549"""
    rng, codes = np.random.default_rng(0), np.arange(90) % 3
    values = {"CD3": rng.normal(1000 * (codes == 1), 50) + 500, "CD20": rng.normal(codes == 2, 0.05) + 1}
    cells = pl.DataFrame({"image": np.repeat(list("abc"), 30), **values, "kind": np.take(["other", "T", "B"], codes)})
    add(tmp_path / "first", Inputs(cells=cells))
    train(tmp_path / "first", Training(labels="kind", model="logistic", repeats=1, brief=True), tmp_path / "model")
    shutil.rmtree(tmp_path / "first")
    # Scaled by their own spread, cells of one class would fall into all three.
    add(tmp_path / "second", Inputs(cells=cells.filter(kind="T").select("CD20", "CD3", image=pl.lit("d"))))
    assert classify(tmp_path / "second", tmp_path / "model", "call").counts == {"B": 0, "T": 30, "other": 0}
