"""What a family of models must offer so that `train`, `classify` and the workbench can use it, and the table of them.

A family is a module with two functions, `prepare` and `load`. It is imported only when one of its kinds is asked for.
"""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_name
from phenolens.learning.estimators import CLASSIFIERS, DEFAULT_KIND
from phenolens.learning.folds import Folds
from phenolens.learning.validation import Positions
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import Insights
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner


class CellModel(Protocol):
    """A trained model. Its classes are those of its examples, in their order."""

    def predict(self, now: Snapshot, rows: Rows, runner: Runner, warnings: list[str]) -> Iterator[NDArray[np.float32]]:
        """Yield (rows, classes) probabilities for one run of the ascending rows after another.

        Raises `InputError` if the study lacks what the model needs, and adds to `warnings` if the cells are unfamiliar.
        """

    def save(self, folder: Path) -> None:
        """Write files, and no folders, from which the family's `load` makes it again."""


class Learner(Protocol):
    """Holds the inputs of its examples, read once for all folds. Positions count its examples from 0."""

    examples: Examples
    """Those that it was given, or a sample of them."""

    def hold_out(self, seen: Positions, held: Positions, /) -> NDArray[np.floating]:
        """Learn from `seen` alone, and give `held`'s probabilities of the classes that were seen. Runs on threads."""

    def fit(self) -> CellModel:
        """Learn from all the examples."""

    def insights(self, model: CellModel, folds: Folds, runner: Runner) -> Insights:
        """What else there is to say about the inputs and the model; `Insights()` if nothing."""


class Family(Protocol):
    def prepare(self, now: Snapshot, examples: Examples, settings: Training, runner: Runner) -> Learner: ...

    def load(self, folder: Path) -> CellModel: ...


FAMILIES = {"features": "phenolens.phenotyping.classifying.on_features"}
"""The module of each family. A model's folder names its family."""

OTHER_KINDS: dict[str, str] = {}
"""The family of each `--model` that is not one of `learning.CLASSIFIERS`."""


def kinds() -> dict[str, str]:
    """The family of every `--model`."""
    return dict.fromkeys(CLASSIFIERS, "features") | OTHER_KINDS


def family_for(settings: Training) -> str:
    return kinds()[find_name(settings.model or DEFAULT_KIND, list(kinds()), kind="model", where="Phenolens")]


def family(name: str) -> Family:
    return cast(Family, import_module(FAMILIES[find_name(name, list(FAMILIES), kind="family", where="this release")]))
