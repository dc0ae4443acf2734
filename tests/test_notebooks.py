"""What a notebook shows of the public functions' results."""

import ast
import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import phenolens
from phenolens.display import Described
from phenolens.report import Gallery, Report, Reported, Section
from phenolens.staining.scores import Score
from phenolens.staining.stain_reports import _verdict
from phenolens.tasks.progress import NotebookProgress

HOSTILE = "<img src=x onerror=alert(1)>"
# Containers, values and tables, small records whose `repr` says it all, and handles.
PLAIN = {"list", "tuple", "Iterator", "int", "str", "Path", "DataFrame", "Node", "KScore", "Problem"}
PLAIN |= {"Runner", "Workbench"}


def subclasses(base):
    return {each for own in base.__subclasses__() for each in (own, *subclasses(own))}


def test_every_public_function_returns_something_that_shows_itself():
    import phenolens.pipeline.run

    functions = [each for name in phenolens.__all__ if inspect.isfunction(each := getattr(phenolens, name))]
    known = PLAIN | {each.__name__ for each in subclasses(Described)}
    for function in functions:
        declared = ast.unparse(ast.parse(inspect.getsource(function)).body[0].returns).strip("'")
        names = {node.id for node in ast.walk(ast.parse(declared.replace("pl.", ""))) if isinstance(node, ast.Name)}
        assert names <= known, function.__name__


class Hostile(Reported):
    @property
    def tables(self):
        return {HOSTILE: None}

    def facts(self):
        return {HOSTILE: f"{HOSTILE}."}

    def as_report(self):
        gallery = Gallery([(np.zeros((2, 2, 3), np.uint8), HOSTILE)], HOSTILE)
        return Report(title="", lead=HOSTILE, notices=[HOSTILE], sections=[Section("", "", [gallery])], summary={})


def test_text_stays_text_in_a_display():
    html = Hostile()._repr_mimebundle_()["text/html"]
    assert HOSTILE not in html
    assert html.count("&lt;img src=x") == 7


def test_a_data_frame_becomes_a_study_and_a_model_that_show_themselves(tmp_path):
    study, sizes = tmp_path / "study", np.arange(40.0)
    phenolens.add(study, pd.DataFrame({"size": sizes, "kind": np.where(sizes < 15, HOSTILE, "large")}))
    settings = phenolens.Training(labels="kind", model="logistic", using=["size"], brief=True, repeats=1)
    trained = phenolens.train(study, settings, tmp_path / "model")
    assert dict(trained.tables["classes"]["name", "cells"].rows()) == {HOSTILE: 15, "large": 25}

    model = phenolens.open_model(tmp_path / "model")
    phenolens.import_labelling(study, phenolens.Study(study).cells(), name="called", column="kind")
    classified = phenolens.classify(study, model, "called")
    assert classified.warnings[0] in str(classified)
    heat = phenolens.heat_map(study, "kind", ["size"])
    assert dict(heat.tables["means"].rows()) == {HOSTILE: 7, "large": 27}
    for each in (model, classified, phenolens.class_list(study, "kind")):
        html = each._repr_mimebundle_()["text/html"]
        assert "&lt;img" in html
        assert HOSTILE not in html


def test_channels_may_be_named_by_a_data_frame(data, tmp_path):
    markers = pd.DataFrame({"marker_name": list("ABCDE")})
    image = data / "tissue/mif-5plex-dense/image.ome.tif"
    assert "A, B, C, D, E" in str(phenolens.add(tmp_path / "study", phenolens.Inputs(image, markers=markers)))


def test_an_input_error_shows_the_line_and_the_message(tmp_path):
    with pytest.raises(phenolens.InputError) as raised:
        phenolens.open_model(tmp_path)
    line, message = raised.value._render_traceback_()
    assert line.endswith(": phenolens.open_model(tmp_path)")
    assert message.startswith(f"InputError: {tmp_path} is not a model.")


def test_only_a_notebook_hears_of_progress_unasked(monkeypatch):
    assert not isinstance(phenolens.Runner().progress, NotebookProgress)
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    assert isinstance(phenolens.Runner().progress, NotebookProgress)


def test_a_stain_that_runs_against_the_real_one_is_not_said_to_follow_it():
    own, linear = ({"CD3": {"pearson": Score(value)}} for value in (-0.6, -0.9))
    assert "no better" in _verdict(SimpleNamespace(scores=own, baseline=linear))
