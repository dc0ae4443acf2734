"""A classifier in a folder: `classifier.json` says what it is, and `classifier.skops` holds the estimator.

Nothing is unpickled: skops builds only the types that it or the caller trusts.
"""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phenolens.errors import InputError, listing
from phenolens.files import PathLike, atomic_path
from phenolens.learning.classifier import Classifier, Scaling
from phenolens.version import __version__

FORMAT = 1
_DESCRIPTION = "classifier.json"
_ESTIMATOR = "classifier.skops"
_TRUSTED = (
    "phenolens.learning.averaging.Averaged",
    "phenolens.learning.blend.Blend",
    "phenolens.learning.boosting.Boosting",
    "phenolens.learning.fitting.Selected",
    "phenolens.learning.fitting.Weighted",
    "phenolens.learning.perceptron.Perceptron",
    "phenolens.learning.support_vectors.SupportVectors",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
)


def save_classifier(model: Classifier, folder: PathLike) -> None:
    """Write the classifier's two files. Other files in the folder stay, so a job can keep its own beside them."""
    import skops.io

    description = {
        "format": FORMAT,
        "phenolens": __version__,
        "kind": model.kind,
        "seed": model.seed,
        "classes": model.classes,
        "features": model.features,
        "medians": model.scaling.medians.tolist(),
        "factors": model.scaling.factors.tolist(),
    }
    with atomic_path(Path(folder, _DESCRIPTION)) as text, atomic_path(Path(folder, _ESTIMATOR)) as weights:
        skops.io.dump(model.estimator, weights, compression=zipfile.ZIP_DEFLATED)
        text.write_text(json.dumps(description, indent=2, allow_nan=False), encoding="utf-8")


def load_classifier(folder: PathLike, *, trusted: Sequence[str] = ()) -> Classifier:
    """Read what `save_classifier` wrote. `trusted` names the types of your own estimator, as `module.Class`."""
    import skops.io

    folder = Path(folder)
    if lacking := [name for name in (_DESCRIPTION, _ESTIMATOR) if not (folder / name).is_file()]:
        raise InputError(f"{folder} is not a classifier's folder: it has no {lacking[0]}.")
    try:
        said = json.loads((folder / _DESCRIPTION).read_bytes())
        if said["format"] > FORMAT:
            raise InputError(f"{folder} was written by Phenolens {said['phenolens']}. Upgrade to read it.")
        types = skops.io.get_untrusted_types(file=folder / _ESTIMATOR)
        if unknown := sorted(set(types) - {*_TRUSTED, *trusted}):
            raise InputError(
                f"{folder} holds types that Phenolens does not know: {listing(unknown)}. "
                "If you trust them, name them in load_classifier(..., trusted=[...])."
            )
        estimator = skops.io.load(folder / _ESTIMATOR, trusted=types)
        scaling = Scaling(np.array(said["medians"], np.float32), np.array(said["factors"], np.float32))
        classes, features = tuple(said["classes"]), tuple(said["features"])
        model = Classifier(said["kind"], classes, features, scaling, estimator, said["seed"])
        if model.probabilities(np.zeros((1, len(features)))).shape != (1, len(classes)):
            raise ValueError("its two files have other numbers of classes")
        return model
    except (ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise InputError(f"The classifier in {folder} is damaged ({error}). Copy or train it again.") from error
