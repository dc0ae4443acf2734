"""How each kind of labelling is computed again, in one table by the name of its method."""

from collections.abc import Callable

from pydantic import BaseModel

from phenolens.errors import InputError, listing
from phenolens.files import scratch_folder
from phenolens.learning.clustering import Clustering
from phenolens.phenotyping.changes import CLUSTER
from phenolens.phenotyping.classes.reasons import GATE, GatingSettings
from phenolens.phenotyping.classifying.settings import METHOD as CLASSIFIER
from phenolens.phenotyping.clustering import apply_clustering
from phenolens.phenotyping.gating.rules import gate
from phenolens.phenotyping.recipes import BaseRecipe
from phenolens.phenotyping.replaying.tree_file import SavedLabelling
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner


def _gating(work: Workspace, saved: SavedLabelling, within: BaseRecipe, _: Runner) -> list[str]:
    rules = GatingSettings.model_validate(saved.settings).rules
    if lacking := {marker for rule in rules for marker in rule.markers} - set(work.now().cells.features):
        raise InputError(f"The cells lack {listing(sorted(lacking))}.")
    return gate(work, rules, name=saved.name, within=within).notes


def _clustering(work: Workspace, saved: SavedLabelling, within: BaseRecipe, _: Runner) -> list[str]:
    return apply_clustering(work, Clustering.model_validate(saved.settings), name=saved.name, within=within).notes


def _classifier(work: Workspace, saved: SavedLabelling, within: BaseRecipe, runner: Runner) -> list[str]:
    from phenolens.phenotyping.classifying.applying import classify

    with scratch_folder() as folder:
        for name, content in saved.model.items():
            (folder / name).write_bytes(content)
        try:
            return classify(work, folder, saved.name, within=within, runner=runner).warnings
        except InputError as error:
            raise InputError(str(error).replace(str(folder), "the tree's copy")) from error


REPLAYS: dict[str, Callable[[Workspace, SavedLabelling, BaseRecipe, Runner], list[str]]] = {
    GATE: _gating,
    CLUSTER: _clustering,
    CLASSIFIER: _classifier,
}
"""Each stores the labelling and returns its warnings, or raises `InputError` if these cells do not allow it."""

SETTINGS: dict[str, type[BaseModel]] = {GATE: GatingSettings, CLUSTER: Clustering}
"""What a method's settings must be, so that a damaged file is refused before anything is done."""
