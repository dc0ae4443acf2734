"""`classify`: a model's classes for a study's cells, kept as a labelling."""

from dataclasses import dataclass

import numpy as np

from phenolens.columns import bare
from phenolens.errors import counted
from phenolens.files import PathLike
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.phenotyping.classifying.settings import METHOD
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.outcome import Within, chosen_cells, refuse_replacing
from phenolens.phenotyping.workspace import Workspace
from phenolens.study.models import keep_model
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Classified:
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
    warnings: list[str] = []
    blocks = folder.load().predict(now, rows, runner or Runner(), warnings)
    codes, sure = map(np.concatenate, zip(*((each.argmax(axis=1), each.max(axis=1)) for each in blocks), strict=True))
    if unmeasured := int(np.isnan(sure).sum()):
        codes[np.isnan(sure)] = NONE
        warnings.append(f"{counted(unmeasured, 'cell')} had none of the model's inputs, and got no class.")
    about, trained_on = folder.about, folder.trained_on(now.cells, rows)
    colours = dict(zip(about.classes, about.colours, strict=True))
    labelling = workspace.add_labelling(
        now,
        name,
        Assignment(rows, about.classes, codes, sure, parents=about.parents, trained_on=trained_on, colours=colours),
        method=METHOD,
        settings={"model": keep_model(workspace.study.folder, folder.files), "kind": about.kind},
        within=recipe,
    )
    counts = np.bincount(codes[codes != NONE], minlength=len(about.classes)).tolist()
    return Classified(labelling, dict(zip(about.classes, counts, strict=True)), int(trained_on.sum()), warnings)
