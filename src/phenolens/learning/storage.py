"""A classifier in a folder: `classifier.json` says what it is, and a second file holds the estimator.

Nothing is unpickled. Our own estimators are arrays in safetensors. Any other needs skops, which builds only the types
that it or the caller trusts, and takes seconds to import.
"""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from phenolens.errors import InputError, listing
from phenolens.files import PathLike, atomic_path
from phenolens.learning.averaging import Averaged
from phenolens.learning.bayes import NaiveBayes
from phenolens.learning.blend import Blend
from phenolens.learning.boosting import BoostedTrees, Boosting
from phenolens.learning.classifier import Classifier, Scaling
from phenolens.learning.compiled_arrays import check_arrays
from phenolens.learning.fitting import Selected, Weighted
from phenolens.learning.forest import SCIKIT_LEARNS, Forest
from phenolens.learning.logistic import Logistic
from phenolens.learning.perceptron import Perceptron
from phenolens.learning.skops_files import built_in_estimator
from phenolens.learning.support_vectors import SupportVectors
from phenolens.model_folders import if_damaged, read_description
from phenolens.version import __version__

Arrays = dict[str, NDArray[Any]]

FORMAT = 3  # A new kind of estimator needs a new format, or earlier releases would call its file damaged.
_DESCRIPTION, _ARRAYS, _SKOPS = "classifier.json", "classifier.safetensors", "classifier.skops"
_TRAINABLE = (Averaged, Blend, BoostedTrees, Logistic, NaiveBayes, Perceptron, Selected, SupportVectors, Weighted)
_OWN: dict[str, Any] = {each.__name__: each for each in (*_TRAINABLE, Forest)}
_TRUSTED = (  # Not `Forest`, which skops would make without checking it.
    *(f"{each.__module__}.{each.__name__}" for each in (*_TRAINABLE, Boosting)),
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
)


class _Foreign(Exception):
    """An estimator holds something that is neither ours, nor an array, nor a value of JSON."""


def save_classifier(model: Classifier, folder: PathLike) -> None:
    """Write the classifier's two files. Other files in the folder stay, so a job can keep its own beside them."""
    arrays: Arrays = {}
    try:
        layout = _taken_apart(model.estimator, arrays)
        name, content = _ARRAYS, safetensors.numpy.save(arrays)
    except _Foreign:
        import skops.io

        layout, name, content = None, _SKOPS, skops.io.dumps(model.estimator, compression=zipfile.ZIP_DEFLATED)
    description = {
        "format": FORMAT,
        "phenolens": __version__,
        "kind": model.kind,
        "seed": model.seed,
        "classes": model.classes,
        "features": model.features,
        "medians": model.scaling.medians.tolist(),
        "factors": model.scaling.factors.tolist(),
        "estimator": layout,
    }
    with atomic_path(Path(folder, _DESCRIPTION)) as text, atomic_path(Path(folder, name)) as weights:
        weights.write_bytes(content)
        text.write_text(json.dumps(description, indent=2, allow_nan=False), encoding="utf-8")


def load_classifier(folder: PathLike, *, trusted: Sequence[str] = ()) -> Classifier:
    """Read what `save_classifier` wrote. `trusted` names the types of your own estimator, as `module.Class`."""
    folder = Path(folder)
    try:
        with if_damaged(folder, AttributeError, EOFError, zipfile.BadZipFile, safetensors.SafetensorError):
            return _read(folder, trusted)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder} is not a classifier's folder: it has no {Path(error.filename).name}.") from None


def _read(folder: Path, trusted: Sequence[str]) -> Classifier:
    said = read_description(folder / _DESCRIPTION, FORMAT)
    if layout := said.get("estimator"):
        estimator = _put_together(layout, safetensors.numpy.load((folder / _ARRAYS).read_bytes()))
    else:
        estimator = built_in_estimator(folder / _SKOPS) or _from_skops(folder, trusted)
    scaling = Scaling(np.array(said["medians"], np.float32), np.array(said["factors"], np.float32))
    classes, features = tuple(said["classes"]), tuple(said["features"])
    model = Classifier(said["kind"], classes, features, scaling, estimator, said["seed"])
    if model.probabilities(np.zeros((1, len(features)))).shape != (1, len(classes)):
        raise ValueError("its two files have other numbers of classes")
    return model


def _taken_apart(value: Any, arrays: Arrays) -> Any:
    """The value as JSON, in which each array is replaced by its name in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_taken_apart(each, arrays) for each in value]
    if isinstance(value, dict):
        return {"dict": _taken_apart(list(value.items()), arrays)}
    if type(value).__name__ == SCIKIT_LEARNS:
        return _taken_apart(Forest.of(value), arrays)
    if type(value) in _OWN.values():
        return {type(value).__name__: {f.name: _taken_apart(getattr(value, f.name), arrays) for f in fields(value)}}
    if isinstance(value, str | int | float):
        return value
    raise _Foreign


def _put_together(layout: Any, arrays: Arrays) -> Any:
    if isinstance(layout, list):
        return [_put_together(each, arrays) for each in layout]
    if not isinstance(layout, dict):
        return layout
    ((kind, content),) = layout.items()
    if kind == "array":
        return arrays[content]
    if kind == "dict":
        return dict(_put_together(content, arrays))
    estimator = object.__new__(_OWN[kind])
    for each in fields(estimator):
        setattr(estimator, each.name, _put_together(content[each.name], arrays))
    if isinstance(estimator, Forest):
        estimator.__post_init__()
    return estimator


def _from_skops(folder: Path, trusted: Sequence[str]) -> Any:
    import skops.io

    content = (folder / _SKOPS).read_bytes()
    types = skops.io.get_untrusted_types(data=content)
    if unknown := sorted(set(types) - {*_TRUSTED, *trusted}):
        raise InputError(
            f"{folder} holds types that Phenolens does not know: {listing(unknown)}. "
            "If you trust them, name them in load_classifier(..., trusted=[...])."
        )
    estimator = skops.io.loads(content, trusted=types)
    check_arrays(estimator)
    return estimator
