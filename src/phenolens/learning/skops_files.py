"""The built-in models that earlier releases stored as scikit-learn's objects, read as plain arrays.

scikit-learn promises to read its objects only in the release that wrote them, so neither it nor skops is asked.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenolens.learning.bayes import NaiveBayes
from phenolens.learning.fitting import Estimator, Weighted
from phenolens.learning.forest import SCIKIT_LEARNS, Forest
from phenolens.learning.logistic import Logistic
from phenolens.learning.support_vectors import SupportVectors


@dataclass(frozen=True)
class _Stored:
    """An object in a skops file, whose attributes are read by name."""

    archive: zipfile.ZipFile
    node: dict[str, Any]

    @property
    def kind(self) -> str:
        return str(self.node["__class__"])

    def __getitem__(self, name: str) -> Any:
        return self._value(self.node["content"]["content"][name])

    def _value(self, node: dict[str, Any]) -> Any:
        if node["__loader__"] == "NdArrayNode":
            return np.load(self.archive.open(node["file"]))
        if node["__loader__"] == "ListNode":
            return list(map(self._value, node["content"]))
        return _Stored(self.archive, node)


def built_in_estimator(path: Path) -> Estimator | Forest | None:
    """That of a `forest`, `bayes`, `logistic` or `svm` model; None if the file holds something else."""
    with zipfile.ZipFile(path) as archive:
        stored = _Stored(archive, json.loads(archive.read("schema.json")))
        if stored.kind == SCIKIT_LEARNS:
            return Forest.of_trees([each["tree_"] for each in stored["estimators_"]])
        is_weighted = (stored.node["__module__"], stored.kind) == (Weighted.__module__, Weighted.__name__)
        if is_weighted and (read := _READERS.get(stored["model"].kind)):
            return Weighted(read(stored["model"]))
    return None


def _bayes(stored: _Stored) -> NaiveBayes:
    model = NaiveBayes()
    model.priors, model.means, model.variances = (stored[name] for name in ("class_prior_", "theta_", "var_"))
    return model


def _logistic(stored: _Stored) -> Logistic:
    model = Logistic()
    if stored.kind == Logistic.__name__:
        model.weights, model.biases = stored["weights"], stored["biases"]
    else:
        lacking = len(stored["classes_"]) - len(stored["coef_"])  # Of two classes, the first has a score of 0.
        model.weights = np.pad(stored["coef_"], ((lacking, 0), (0, 0))).T
        model.biases = np.pad(stored["intercept_"], (lacking, 0))
    return model


def _support_vectors(stored: _Stored) -> SupportVectors:
    model, machine = SupportVectors(), stored["machine"]
    model.gamma, model.calibration = float(machine["_gamma"]), _logistic(stored["calibration"])
    model.vectors, model.counts = machine["support_vectors_"], machine["_n_support"]
    model.weights, model.offsets = machine["dual_coef_"], machine["intercept_"]
    return model


_READERS = {"GaussianNB": _bayes, "LogisticRegression": _logistic, "SupportVectors": _support_vectors}
