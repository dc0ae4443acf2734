"""What a family of models must offer so that `train`, `classify` and the workbench can use it, and the table of them.

A family is a module with two functions, `prepare` and `load`. It is imported only when one of its kinds is asked for.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_name
from phenolens.errors import InputError
from phenolens.learning.estimators import CLASSIFIERS, DEFAULT_KIND, TITLES
from phenolens.learning.folds import Folds
from phenolens.learning.validation import Positions
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import Insights
from phenolens.phenotyping.classifying.settings import CNN, CROPS, ENCODER, MEASURED, Training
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


FAMILIES = {name: f"phenolens.phenotyping.classifying.on_{name}" for name in ("features", "pictures", "tiles")}
"""The module of each family. A model's folder names its family."""

OTHER_KINDS = {CNN: "tiles", ENCODER: "pictures", MEASURED: "pictures", CROPS: "pictures"}
"""The family of each `--model` that is not one of `learning.CLASSIFIERS`."""

KIND_TITLES = TITLES | {
    CNN: "Pixels: convolutional network",
    ENCODER: "Pixels: pretrained encoder",
    MEASURED: "Pixels: measured centre",
    CROPS: "Pixels: encoder and measured centre",
}


def kinds() -> dict[str, str]:
    """The family of every `--model`."""
    return dict.fromkeys(CLASSIFIERS, "features") | OTHER_KINDS


def settled(now: Snapshot, settings: Training) -> Training:
    """The settings with the kind of model spelled out. Refuses options that this kind would ignore."""
    kind = _kind(settings)
    if kind == DEFAULT_KIND and settings.using is None and all(each.sheet for each in now.cells.records.values()):
        kind = CROPS
    for name, takers in {"encoder": (ENCODER, CROPS), "steps": (CNN,), "minutes": (CNN,)}.items():
        if getattr(settings, name) is not None and kind not in takers:
            raise InputError(f"--{name} has no effect on the model '{kind}'. Omit it, or give --model {takers[0]}.")
    return replace(settings, model=kind, repeats=1 if kind == CNN and settings.repeats is None else settings.repeats)


def family_for(settings: Training) -> str:
    return kinds()[_kind(settings)]


def _kind(settings: Training) -> str:
    return find_name(settings.model or DEFAULT_KIND, list(kinds()), kind="model", where="Phenolens")


def family(name: str) -> Family:
    return cast(Family, import_module(FAMILIES[find_name(name, list(FAMILIES), kind="family", where="this release")]))
