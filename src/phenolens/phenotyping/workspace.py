"""Phenotyping a study. Each method that changes something is one entry in its log, on disk when it returns."""

import copy
import getpass
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import ValidationError

from phenolens.columns import IDENTIFIERS, PREFIX, bare, find_name
from phenolens.display import Described
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.limits import TREE_DEPTH
from phenolens.phenotyping.anchors import CellSet, anchor
from phenolens.phenotyping.cells import Attend, Cells, at_once
from phenolens.phenotyping.changes import (
    KINDS,
    CellNote,
    Change,
    Correction,
    Gate,
    Label,
    NewLabelling,
    NewNode,
    NodeDeletion,
    NodeUpdate,
    Step,
)
from phenolens.phenotyping.computed import Assignment, store
from phenolens.phenotyping.labellings import TREE, Labelling
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.palette import GREY, PALETTE, colours_for
from phenolens.phenotyping.recipes import BaseRecipe
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT, Node
from phenolens.study.edits import Edit, history, standing
from phenolens.study.study import Study

Kind = TypeVar("Kind", bound=Change)


@dataclass
class _Seen:
    """What has been read of the study so far."""

    revision: tuple[int, int] = (-1, 0)
    entries: list[Edit] = field(default_factory=list)
    changes: dict[int, Change] = field(default_factory=dict)
    by_feature: Memo = field(default_factory=lambda: Memo(0))
    snapshot: Snapshot | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Workspace(Described):
    """All that the workbench can do to a study. Several may be open on one study, in any processes.

    `attend` runs each reading of a column that takes long, given its title and the work, which wants a `Runner`.
    """

    def __init__(self, study: PathLike, *, author: str | None = None, attend: Attend = at_once) -> None:
        self.study, self.author = Study(study), author or getpass.getuser()
        self._seen, self._attend = _Seen(), attend
        self._parts: list[int] | None = None

    def __repr__(self) -> str:
        return f"Workspace({str(self.study.folder)!r}, author={self.author!r})"

    __str__ = __repr__

    def facts(self) -> dict[str, str]:
        """What `info` says of its study, with the names of the tree's nodes. No cell is read to count them."""
        from phenolens.phenotyping.overview import info

        nodes = [node.name + " (an exclusion)" * node.exclusion for node in self.now().tree if node.id != ROOT]
        tree = {"Tree": listing(nodes, 30)} if nodes else {}
        return {"Study": str(self.study.folder), "Editing as": self.author} | info(self.study).shown() | tree

    @classmethod
    def of(cls, study: "PathLike | Workspace") -> "Workspace":
        return study if isinstance(study, Workspace) else cls(study)

    @contextmanager
    def step(self, doing: str) -> Iterator[Self]:
        """A workspace whose edits only it can see. If the block succeeds they all take effect, as one step to undo."""
        if self._parts is not None:
            yield self
            return
        draft, seen = copy.copy(self), self._seen
        with seen.lock:
            draft._seen = replace(seen, entries=[*seen.entries], changes={**seen.changes}, lock=threading.Lock())
        draft._parts = []
        yield draft
        if draft._parts:
            self.save(Step, doing=doing, parts=draft._parts)

    def by(self, author: str) -> Self:
        """The same workspace and caches, with edits under another name."""
        other = copy.copy(self)
        other.author = author
        return other

    def now(self) -> Snapshot:
        """The cells and the tree as they stand, with everyone's edits."""
        seen = self._seen
        with seen.lock:
            revision = self.study.revision()
            if seen.snapshot is None or revision != seen.revision:
                if seen.snapshot and revision[0] == seen.revision[0]:
                    cells = seen.snapshot.cells
                else:
                    cells, seen.by_feature = Cells(self.study, self._attend), Memo(256)
                fresh = self.study.edits.entries(after=seen.entries[-1].id if seen.entries else 0)
                seen.entries += fresh
                seen.changes |= {edit.id: KINDS[edit.kind](**edit.content) for edit in fresh if edit.kind in KINDS}
                stand = {edit.id for edit in standing(seen.entries)}.union(self._parts or ())
                seen.revision, seen.snapshot = revision, Snapshot(cells, seen.changes, stand, seen.by_feature)
            return seen.snapshot

    def add_node(
        self,
        name: str,
        recipe: BaseRecipe,
        *,
        parent: int | str = ROOT,
        colour: str | None = None,
        note: str = "",
        exclusion: bool = False,
    ) -> Node:
        """Save a selection as a child of `parent`. An `exclusion` takes its cells out of all other nodes."""
        now = self.now()
        above = now.tree[parent].id
        TREE_DEPTH.check(len(now.tree.ancestry(above)) + 1, "With this node, the tree")
        now.evaluate(recipe)
        used = [node.colour for node in now.tree]
        colour = colour or (GREY if exclusion else min(PALETTE, key=used.count))
        fields = {"parent": above, "name": name, "colour": colour, "note": note, "exclusion": exclusion}
        number = self.save(NewNode, recipe=recipe.lasting(now), **fields).id
        return self.now().tree.definition(number)

    def update_node(
        self, node: int | str, *, name: str | None = None, colour: str | None = None, note: str | None = None
    ) -> None:
        self.save(NodeUpdate, node=self.now().tree[node].id, name=name, colour=colour, note=note)

    def delete_node(self, node: int | str) -> None:
        """Delete a node and all below it. Nodes that were combined from them keep their cells."""
        tree = self.now().tree
        if tree[node].id == ROOT:
            raise InputError("The root holds all cells, and cannot be deleted.")
        self.save(NodeDeletion, nodes=[each.id for each in tree.branch(tree[node].id)])

    def set_gate(self, feature: str, threshold: float, *, image: str | None = None, scale: ScaleName = "log") -> None:
        """Set the threshold, in the feature's own units, for one image or for all. `Gated` nodes follow it."""
        cells = self.now().cells
        image = image and find_name(image, list(cells.records), kind="image", where="the study")
        self.save(Gate, feature=_feature(cells, feature), image=image, threshold=threshold, scale=scale)

    def label(self, recipe: BaseRecipe, labelling: str, name: str | None) -> None:
        """Give cells a class in a labelling, which may be new. None takes people's labels back."""
        now = self.now()
        rows = np.flatnonzero(now.select(recipe))
        if not len(rows):
            raise InputError("There are no cells to label. Select some that are not excluded.")
        self.save(Label, labelling=_labelling(now, labelling), name=name, cells=anchor(now.cells, rows))

    def add_labelling(
        self,
        now: Snapshot,
        name: str,
        assignment: Assignment,
        *,
        method: str,
        settings: Mapping[str, Any],
        within: BaseRecipe,
    ) -> Labelling:
        """Keep the classes that a method gave rows of `now`. A class that the name had before keeps its colour."""
        name = self.free_labelling(name)
        earlier = now.labelling(name) if name in now.labellings else None
        known = dict(zip(earlier.classes, earlier.colours, strict=True)) if earlier else {}
        colours = colours_for(assignment.classes, {**assignment.colours, **known})
        output, outlines = store(now.cells, assignment)
        described = {
            "parents": assignment.parents,
            "method": method,
            "settings": settings,
            "within": within.lasting(now),
            "outlines": outlines,
        }
        self.save(NewLabelling, name=name, classes=assignment.classes, colours=colours, output=output, **described)
        return self.now().labelling(name)

    def free_labelling(self, typed: str) -> str:
        """The full name under which a method may store its classes. Ask before the long work."""
        now = self.now()
        name = _labelling(now, typed)
        if name in now.cells.schema:
            raise InputError(f"The cell table already has a column {name}. Choose another name for the labelling.")
        return name

    def correct(self, image: str, label: int, feature: str, value: float | None) -> None:
        """Replace one cell's value. The measured one is kept, and None brings it back."""
        cells = self.now().cells
        self.save(Correction, feature=_feature(cells, feature), value=value, cell=_cell(cells, image, label))

    def annotate(self, image: str, label: int, note: str) -> None:
        self.save(CellNote, note=note, cell=_cell(self.now().cells, image, label))

    def undo(self) -> Edit:
        """Take back this author's latest edit, and return it."""
        return self.study.edits.undo(author=self.author)

    def redo(self) -> Edit:
        return self.study.edits.redo(author=self.author)

    def history(self) -> tuple[list[Edit], list[Edit]]:
        """What this author can undo and redo, the next one last."""
        self.now()
        return history(self._seen.entries, self.author)

    def describe(self, edit: Edit) -> str:
        """What an edit did, in a few words."""
        tree = self.now().tree
        return self._seen.changes[edit.id].words(tree) if edit.kind in KINDS else edit.kind

    def save(self, kind: type[Kind], **fields: Any) -> Edit:
        try:
            change = kind(**fields)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"The {fault['loc'][0]} cannot be used. {fault['msg']}.") from None
        if self._parts is not None:
            return self.save_parts([change])[0]
        return self.study.edits.append(kind.kind, change.model_dump(mode="json"), author=self.author)

    def save_parts(self, changes: Sequence[Kind]) -> list[Edit]:
        """Within a `step`, many changes of one kind in one write."""
        assert self._parts is not None
        contents = [change.model_dump(mode="json") for change in changes]
        edits = self.study.edits.append_parts(changes[0].kind, contents, author=self.author) if changes else []
        self._parts += [edit.id for edit in edits]
        return edits


def _feature(cells: Cells, typed: str) -> str:
    return find_name(typed, cells.features, kind="feature", where="the cell table")


def _labelling(now: Snapshot, typed: str) -> str:
    """The labelling that a typed name means, or a new one's full name if no other column has it."""
    name = bare(typed.strip())
    open_to_people = {bare(each).casefold(): each for each in now.labellings if each != TREE}
    if name.casefold() in open_to_people:
        return open_to_people[name.casefold()]
    taken = {bare(each).casefold() for each in (*now.cells.schema, *IDENTIFIERS, TREE)}
    if not name or name.casefold() in taken:
        raise InputError(f"Cells cannot be labelled under the name '{name}'. Choose another for the labelling.")
    return PREFIX + name


def _cell(cells: Cells, image: str, label: int) -> CellSet:
    rows = cells.find(image, [label])
    if rows[0] < 0:
        raise InputError(f"{image} has no cell {label}.")
    return anchor(cells, rows)[0]


def snapshot_of(study: PathLike | Workspace | Snapshot) -> Snapshot:
    return study if isinstance(study, Snapshot) else Workspace.of(study).now()
