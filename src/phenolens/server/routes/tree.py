"""Selections and the phenotype tree."""

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel

from phenolens.phenotyping.recipes import InClass, Recipe, Region
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.tree import ROOT
from phenolens.phenotyping.viewing.flags import flag_recipes
from phenolens.server.context import Now, Work

router = APIRouter()


class Counts(BaseModel):
    total: int
    excluded: int
    subset: int
    selected: int
    selected_in_subset: int
    words: str
    """The selection's recipe."""


class NodeOutline(BaseModel):
    id: int
    parent: int | None
    name: str
    colour: str
    note: str
    exclusion: bool
    excluded: bool
    """Whether it is an exclusion or lies below one."""
    words: str
    regions: list[Region]
    """The shapes in its recipe, for the viewer to draw."""


class NodeInfo(NodeOutline):
    count: int
    selected: int


class Flag(BaseModel):
    recipe: InClass
    count: int
    """Of the cells that are not excluded yet."""


class TreeInfo(BaseModel):
    nodes: list[NodeInfo]
    """Each before its children."""
    excluded_by_rules: int
    problems: list[str]


class NodeRequest(BaseModel):
    name: str
    recipe: Recipe
    parent: int = ROOT
    colour: str | None = None
    note: str = ""
    exclusion: bool = False


class NodePatch(BaseModel):
    name: str | None = None
    colour: str | None = None
    note: str | None = None


@router.post("/selection")
def count_selection(scope: Scope, now: Now) -> Counts:
    subset = scope.subset(now)
    selected = scope.selected(now) if scope.selection else None
    return Counts(
        total=len(now.cells),
        excluded=len(now.cells) - int(np.count_nonzero(now.included)),
        subset=int(np.count_nonzero(subset)),
        selected=0 if selected is None else int(np.count_nonzero(selected)),
        selected_in_subset=0 if selected is None else int(np.count_nonzero(selected & subset)),
        words=scope.selection.words(now) if scope.selection else "",
    )


@router.get("/nodes")
def outline(now: Now) -> list[NodeOutline]:
    """The tree without its counts, so that opening a study reads no column of all its cells."""
    return [
        NodeOutline(
            **{name: getattr(node, name) for name in ("id", "name", "colour", "note", "exclusion")},
            parent=None if node.id == ROOT else now.tree.parent(node.id),
            excluded=now.tree.is_excluded(node.id),
            words="every cell that is not excluded" if node.id == ROOT else node.recipe.words(now),
            regions=[part for part in node.recipe.walk() if isinstance(part, Region)],
        )
        for node in now.tree
    ]


@router.post("/tree")
def tree(scope: Scope, now: Now) -> TreeInfo:
    selected, nodes = scope.selected(now), []
    for node in outline(now):
        members = now.subset(node.id)
        count, among = int(np.count_nonzero(members)), int(np.count_nonzero(members & selected))
        nodes.append(NodeInfo(**dict(node), count=count, selected=among))
    return TreeInfo(
        nodes=nodes,
        excluded_by_rules=int(np.count_nonzero(~now.cells.passed)),
        problems=[str(problem) for problem in now.problems],
    )


@router.get("/flags")
def flags(now: Now) -> list[Flag]:
    """Apart from the tree, since this reads columns of all cells."""
    return [Flag(recipe=each, count=int(np.count_nonzero(now.select(each)))) for each in flag_recipes(now)]


@router.post("/nodes")
def add_node(node: NodeRequest, work: Work) -> int:
    return work.add_node(**dict(node)).id


@router.patch("/nodes/{node}", status_code=204)
def update_node(node: int, patch: NodePatch, work: Work) -> None:
    work.update_node(node, **dict(patch))


@router.delete("/nodes/{node}", status_code=204)
def delete_node(node: int, work: Work) -> None:
    work.delete_node(node)
