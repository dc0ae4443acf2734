"""The phenotype tree as a document that stands alone."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, JsonValue, StringConstraints, model_validator

from phenolens.phenotyping.changes import ClassSplit, ClassUpdate, Colour, Gate, Name, Note
from phenolens.phenotyping.recipes import BaseRecipe, InNode, Recipe
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT, Node, Tree
from phenolens.study.models import kept_model
from phenolens.version import __version__


class SavedNode(BaseModel):
    id: int
    parent: int | None
    name: Name
    colour: Colour
    note: Note
    exclusion: bool
    recipe: Recipe
    words: str
    count: int | None
    """None for a node that was deleted, and is here only because others are built on it."""


class SavedLabelling(BaseModel):
    """How a labelling was made. No cell's class is here."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: Name
    method: str | None = None
    """None for people's labels and for a column of the cell table."""
    settings: dict[str, JsonValue] = {}
    within: Recipe = InNode()
    edits: list[ClassUpdate | ClassSplit]
    labelled: int
    """How many cells have a person's label."""
    model: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")], bytes] = {}
    """The files of the kept model that the setting `model` names."""

    @classmethod
    def of(cls, now: Snapshot, name: str) -> Self:
        fields = {"name": name, "edits": now.class_edits(name), "labelled": int(now.labelling(name).by_person.sum())}
        if made := now.computed.get(name):
            fields |= {"method": made.method, "settings": made.settings, "within": made.within}
            if isinstance(model := made.settings.get("model"), str):
                files = sorted(kept_model(now.cells.study.folder, model).iterdir())
                fields["model"] = {path.name: path.read_bytes() for path in files if not path.name.startswith(".")}
        return cls.model_validate(fields)


class TreeFile(BaseModel):
    format: Literal["phenolens tree"] = "phenolens tree"
    version: Literal[1] = 1
    phenolens: str = __version__
    nodes: list[SavedNode]
    """Each after those that it is built on."""
    gates: list[Gate]
    """A later gate replaces an earlier one for the images that it covers."""
    labellings: list[SavedLabelling] = []

    @model_validator(mode="after")
    def _whole(self) -> Self:
        known = {ROOT}
        for node in self.nodes:
            if not {node.parent or ROOT, *_named(node.recipe)} <= known or node.id in known - {ROOT}:
                raise ValueError(f"the node '{node.name}' is repeated, or built on one that does not come before it")
            known.add(node.id)
        if not all(known.issuperset(_named(saved.within)) for saved in self.labellings):
            raise ValueError("a labelling is of a node that is not in the file")
        return self

    @classmethod
    def of(cls, now: Snapshot) -> Self:
        labellings = [SavedLabelling.of(now, name) for name in now.made_labellings]
        shown = {node.id for node in now.tree}
        nodes = [
            SavedNode(
                **vars(node),
                words=node.recipe.words(now),
                count=int(np.count_nonzero(now.subset(node.id))) if node.id in shown else None,
            )
            for node in _with_foundations(now.tree, [number for each in labellings for number in _named(each.within)])
        ]
        return cls(nodes=nodes, gates=_standing(now.changes(Gate)), labellings=labellings)


def _named(recipe: BaseRecipe) -> list[int]:
    return [part.node for part in recipe.walk() if isinstance(part, InNode)]


def _with_foundations(tree: Tree, others: list[int]) -> list[Node]:
    needed, waiting = {}, [*tree, *map(tree.definition, others)]
    while waiting:
        node = waiting.pop()
        if node.id not in needed:
            needed[node.id] = node
            waiting += [*tree.ancestry(node.id), *map(tree.definition, _named(node.recipe))]
    return [needed[number] for number in sorted(needed)]


def _standing(gates: list[Gate]) -> list[Gate]:
    kept: list[Gate] = []
    for gate in gates:
        kept = [old for old in kept if old.feature != gate.feature or gate.image not in (None, old.image)]
        kept.append(gate)
    return kept
