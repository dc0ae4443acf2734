"""The phenotype tree as a document that stands alone."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.recipes import InNode, Recipe
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import Node, Tree
from phenolens.version import __version__


class SavedNode(BaseModel):
    id: int
    parent: int | None
    name: str
    colour: str
    note: str
    exclusion: bool
    recipe: Recipe
    words: str
    count: int | None
    """None for a node that was deleted, and is here only because others are built on it."""


class TreeFile(BaseModel):
    format: Literal["phenolens tree"] = "phenolens tree"
    version: Literal[1] = 1
    phenolens: str = __version__
    nodes: list[SavedNode]
    """Each after those that it is built on."""
    gates: list[Gate]
    """A later gate replaces an earlier one for the images that it covers."""

    @classmethod
    def of(cls, now: Snapshot) -> Self:
        shown = {node.id for node in now.tree}
        nodes = [
            SavedNode(
                **vars(node),
                words=node.recipe.words(now),
                count=int(np.count_nonzero(now.subset(node.id))) if node.id in shown else None,
            )
            for node in _with_foundations(now.tree)
        ]
        return cls(nodes=nodes, gates=_standing(now.changes(Gate)))


def _with_foundations(tree: Tree) -> list[Node]:
    needed, waiting = {}, list(tree)
    while waiting:
        node = waiting.pop()
        if node.id not in needed:
            needed[node.id] = node
            named = [tree.definition(part.node) for part in node.recipe.walk() if isinstance(part, InNode)]
            waiting += [*tree.ancestry(node.id), *named]
    return [needed[number] for number in sorted(needed)]


def _standing(gates: list[Gate]) -> list[Gate]:
    kept: list[Gate] = []
    for gate in gates:
        kept = [old for old in kept if old.feature != gate.feature or gate.image not in (None, old.image)]
        kept.append(gate)
    return kept
