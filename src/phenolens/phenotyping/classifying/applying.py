"""`classify`: a model's classes for a study's cells, kept as a labelling."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import bare
from phenolens.display import Described, warned
from phenolens.errors import InputError, counted
from phenolens.files import PathLike
from phenolens.phenotyping.choosing import Within, chosen_cells, refuse_replacing
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.phenotyping.classifying.settings import METHOD
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.workspace import Workspace
from phenolens.study.models import keep_model
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Classified(Described):
    """The labelling that a model made, and what to know before trusting it."""

    labelling: Labelling
    counts: dict[str, int]
    """The model's calls, before people's labels."""
    trained_on: int
    warnings: list[str]

    def facts(self) -> dict[str, str]:
        total = sum(self.counts.values())
        learned = f", of which the model was trained on {self.trained_on:,}" if self.trained_on else ""
        shares = {f"  {name}": f"{count:,} ({count / max(total, 1):.1%})" for name, count in self.counts.items()}
        return {"Labelling": bare(self.labelling.name), "Classified": counted(total, "cell") + learned, **shares}

    def shown(self) -> dict[str, str]:
        return warned(self.facts(), self.warnings)


def classify(
    study: PathLike | Workspace,
    model: PathLike,
    name: str,
    *,
    within: Within = None,
    runner: Runner | None = None,
) -> Classified:
    """Give the cells of a node or a recipe their likeliest class and its probability. People's labels stay on top.

    The study keeps a copy of the model, so that the labelling can be replayed.
    """
    workspace = Workspace.of(study)
    folder, now, name = ModelFolder.open(model), workspace.now(), workspace.free_labelling(name)
    recipe, rows = chosen_cells(now, within)
    refuse_replacing(now, recipe, name)
    runner = runner or Runner()
    runner.require_shared(workspace.study.folder)
    warnings: list[str] = []
    codes, sure = _likeliest(folder, folder.load().predict(now, rows, runner, warnings))
    if unmeasured := int(np.isnan(sure).sum()):
        codes[np.isnan(sure)] = NONE
        warnings.append(f"{counted(unmeasured, 'cell')} had none of the model's inputs, and got no class.")
    if (earlier := now.computed.get(name)) and earlier.method != METHOD:
        warnings.append(f"These classes replace those that {bare(name)} had. Undo in the workbench brings them back.")
    about, (trained_on, held_out) = folder.about, folder.trained_on(now.cells, rows)
    colours = dict(zip(about.classes, about.colours, strict=True))
    labelling = workspace.add_labelling(
        now,
        name,
        Assignment(rows, about.classes, codes, sure, trained_on, colours, held_out, parents=about.parents),
        method=METHOD,
        settings={"model": keep_model(workspace.study.folder, folder.files), "kind": about.kind},
        within=recipe,
    )
    counts = np.bincount(codes[codes != NONE], minlength=len(about.classes)).tolist()
    return Classified(labelling, dict(zip(about.classes, counts, strict=True)), int(trained_on.sum()), warnings)


def _likeliest(
    folder: ModelFolder, blocks: Iterable[NDArray[np.float32]]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each cell's class and its probability. The other probabilities are dropped block by block."""
    codes, sure = [], []
    for block in blocks:
        if block.shape[1] != len(folder.about.classes):
            raise InputError(f"The model in {folder.path} is damaged: its files name other classes. Train it again.")
        codes.append(block.argmax(axis=1))
        sure.append(block.max(axis=1))
    return np.concatenate(codes), np.concatenate(sure)
