"""A live model's predictions: beside a person's labels, on the image, and kept as a labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.files import PathLike, scratch_folder
from phenolens.learning.estimators import QUICK
from phenolens.learning.familiarity import Ranges
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import Within
from phenolens.phenotyping.classifying.applying import Classified, classify
from phenolens.phenotyping.classifying.folder import write_model
from phenolens.phenotyping.classifying.live import labelling_so_far, live_model, pool, require_live_model
from phenolens.phenotyping.classifying.on_features import FeatureModel
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.viewing.colouring import NO_COLOUR
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Guess:
    name: str
    probability: float


@dataclass(frozen=True)
class Forecast:
    learned_from: int
    shown: int
    counts: dict[str, int]
    """Of the shown cells or, where they are very many, of a sample. A person's label stands in for the guess."""
    cells: list[Guess]


def forecast(now: Snapshot, labelling: str, scope: Scope, rows: Sequence[int] = ()) -> Forecast | None:
    """What the live model makes of the scope's cells, and of each of `rows`. None while there is no model."""
    if not (model := live_model(now, labelling_so_far(now, labelling))):
        return None
    shown, classes = scope.shown(now), model.examples.classes
    own = labelling_so_far(now, labelling).classes
    counts = np.bincount(guessed_codes(now, labelling, pool(now, shown)), minlength=len(own)).tolist()
    chances = model.probabilities(now, np.array(rows, np.intp))
    cells = [Guess(classes[each.argmax()], float(each.max())) for each in chances]
    return Forecast(len(model.examples.rows), int(shown.sum()), dict(zip(own, counts, strict=True)), cells)


def guessed_codes(now: Snapshot, labelling: str, rows: Rows) -> NDArray[np.int32]:
    """For ascending rows, a person's class or else the guess, as a position among the labelling's classes."""
    own = labelling_so_far(now, labelling)
    guessed = np.full(len(rows), NONE, np.int32)
    if model := live_model(now, own):
        codes = np.array([own.classes.index(name) for name in model.examples.classes], np.int32)
        guessed = codes[model.guesses(now, rows).called]
    return np.where(own.by_person[rows], own.codes[rows], guessed)


def guessed_colours(now: Snapshot, image: str, labelling: str) -> NDArray[np.uint16]:
    """For each of an image's cells, the position of its class, or `NO_COLOUR`."""
    span = now.cells.rows_of(image)
    codes = guessed_codes(now, labelling, np.arange(span.start, span.stop))
    return np.where(codes == NONE, NO_COLOUR, codes).astype(np.uint16)


def keep_guesses(
    study: PathLike | Workspace, labelling: str, name: str, *, within: Within = None, runner: Runner | None = None
) -> Classified:
    """`classify` with the live model as it stands. Unlike one from `train`, it has not been validated."""
    workspace = Workspace.of(study)
    now = workspace.now()
    live = require_live_model(now, labelling_so_far(now, labelling))
    with scratch_folder() as scratch:
        model = FeatureModel(live.classifier, Ranges.fit(live.matrix))
        write_model(scratch, model, now.cells, live.examples, family="features", kind=QUICK)
        return classify(workspace, scratch, name, within=within, runner=runner)
