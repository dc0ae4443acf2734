"""Scores that counted what the model had learned from."""

import json

import numpy as np
import polars as pl
import pytest

from phenolens import DiagnosisSettings, InputError, Inputs, Training, add, classify, export, train, train_diagnosis


def test_22_training_cells_are_flagged_and_do_not_raise_the_accuracy(tmp_path):
    """https://github.com/CellProfiler/CellProfiler-Analyst/issues/192"""
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(150, 60)), [f"M{index}" for index in range(60)])
    cells = noise.with_columns(image=pl.Series(list("abc") * 50), kind=pl.Series(["x", "y"] * 30 + [None] * 90))
    add(study := tmp_path / "study", Inputs(cells=cells))
    train(study, Training(labels="kind", model="logistic", repeats=1, brief=True), tmp_path / "model")
    assert classify(study, tmp_path / "model", "call").trained_on == 60
    table = pl.read_parquet(*export(study, "cells", tmp_path / "cells.parquet"))
    assert table["Metadata_call_Trained_On"].to_list() == table["Metadata_kind"].is_not_null().to_list()
    remembered = (table["Metadata_call"] == table["Metadata_kind"]).mean()
    assert json.loads((tmp_path / "model/summary.json").read_text())["accuracy"] < 0.65 < 0.8 < remembered


def test_24_a_patient_s_slides_are_never_on_both_sides_of_a_fold(tmp_path, monkeypatch):
    """https://github.com/lingxitong/MIL_BASELINE/issues/46"""
    monkeypatch.setattr("phenolens.diagnosis.training._write", lambda *_: None)
    slides = np.arange(24).repeat(5)
    about = {"image": slides.astype(str), "case": (slides % 8).astype(str), "state": np.take(["a", "b"], slides % 2)}
    cells = pl.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), ["CD3", "CD8"]).hstack(pl.DataFrame(about))
    add(study := tmp_path / "study", Inputs(cells=cells.rename({"case": "Metadata_case"})))
    with pytest.raises(InputError, match="--patient"):
        train_diagnosis(study, DiagnosisSettings(label="state"), tmp_path / "model")
    settings = DiagnosisSettings(label="state", patient="case", repeats=1, permutations=1)
    result = train_diagnosis(study, settings, tmp_path / "model")
    assert result.patients()["patient", "cells"].rows() == [(str(patient), 15) for patient in range(8)]
    assert [len(folds.of_row) for folds in result.repeats] == [8]  # Patients are dealt into folds, and not slides.
