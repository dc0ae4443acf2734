"""A study's cells and what people have made of them, at one moment. It never changes, so it can cache."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import FILE, IDENTIFIERS, SAMPLE, find_name
from phenolens.errors import InputError, MissingOutput, Problem
from phenolens.phenotyping.anchors import CellSet, is_current, locate
from phenolens.phenotyping.cells import Cells, Floats, Rows
from phenolens.phenotyping.changes import CellNote, Change, ClassEdit, Correction, Gate, Label, NewLabelling
from phenolens.phenotyping.classes.in_force import in_force
from phenolens.phenotyping.computed import edited, recoloured, restore, without_cells
from phenolens.phenotyping.labellings import NONE, TREE, Labelling
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.problems import find_problems
from phenolens.phenotyping.recipes import BaseRecipe, InImage, InNode, Mask, Picked, Region
from phenolens.phenotyping.scales import SCALES, ScaleName
from phenolens.phenotyping.tree import ROOT, Tree
from phenolens.stats.ordering import stable_order

Kind = TypeVar("Kind", bound=Change)
Value = TypeVar("Value")


class Snapshot:
    """Masks have an element for each row of `cells`. They are shared, and must not be written to."""

    def __init__(self, cells: Cells, changes: Mapping[int, Change], standing: set[int], by_feature: Memo) -> None:
        self.cells = cells
        self.tree = Tree(changes, standing)
        self._changes = in_force(change for number, change in changes.items() if number in standing)
        self._by_feature = by_feature
        self._members, self._labellings = Memo(256), Memo(16)
        self._masks = Memo(cells.as_many_as_fit(32, bytes_a_cell=1))

    def changes(self, kind: type[Kind]) -> list[Kind]:
        """Those that stand, oldest first."""
        return [change for change in self._changes if isinstance(change, kind)]

    def select(self, recipe: BaseRecipe) -> Mask:
        """The recipe's cells without the excluded ones, unless it asks for an exclusion by name."""
        named = [part.node for part in recipe.walk() if isinstance(part, InNode) and self.tree.is_excluded(part.node)]
        allowed = np.logical_or.reduce([self.included, *map(self.members, named)]) if named else self.included
        return np.asarray(self.evaluate(recipe) & allowed & self.cells.passed)

    def subset(self, node: int | str) -> Mask:
        """The cells of a node, by its id or its name."""
        return self.select(InNode(node=self.tree[node].id))

    def evaluate(self, recipe: BaseRecipe) -> Mask:
        if isinstance(recipe, InNode):
            return self.members(recipe.node)
        return self._masks.get(recipe.model_dump_json(), lambda: recipe.evaluate(self))

    def members(self, number: int) -> Mask:
        """A node's cells, with those that are excluded."""

        def compute() -> Mask:
            node = self.tree.definition(number)
            if node.parent is None:
                return self.mask_of(slice(None))
            try:
                return self.members(node.parent) & node.recipe.rewritten(self._if_present).evaluate(self)
            except MissingOutput:
                raise
            except InputError:  # Its feature is no longer measured; `problems` says so.
                return self.mask_of([])

        return self._members.get(number, compute)

    @cached_property
    def included(self) -> Mask:
        """The cells that neither a rule of quality control nor a node excludes."""
        included = self.cells.passed
        for node in self.tree:
            if node.exclusion:
                included = included & ~self.members(node.id)
        return included

    @cached_property
    def has_exclusions(self) -> bool:
        """Whether a node excludes cells. If none does, `included` need not be worked out to read an image."""
        return any(node.exclusion for node in self.tree)

    def exclusions(self) -> Labelling:
        """For each excluded cell, the last exclusion that holds it."""
        return Labelling.of_nodes(
            ((node, self.members(node.id)) for node in self.tree if node.exclusion), len(self.cells)
        )

    def mask_of(self, rows: Rows | slice | Sequence[int]) -> Mask:
        mask = np.zeros(len(self.cells), np.bool_)
        mask[rows] = True
        return mask

    def values(self, feature: str) -> Floats:
        """A numeric column with people's corrections. `cells.values` has the original."""
        name = self._numeric(feature)
        if name not in self.corrections:
            return self.cells.values(name)

        def corrected() -> Floats:
            values = self.cells.values(name).copy()
            values[list(self.corrections[name])] = list(self.corrections[name].values())
            return values

        return self.per_feature(name, "corrected", corrected)

    def value(self, feature: str, row: int) -> float:
        """One element of `values`, for which only the cell's own image is read."""
        self.check_feature(name := self._numeric(feature))
        if name in self.cells.derived:
            return float(self.values(name)[row])
        measured = self.cells.cell(row, name)
        return self.corrections.get(name, {}).get(row, np.nan if measured is None else float(measured))

    def check_feature(self, feature: str) -> None:
        """Raise what `values` would for a name that is not a feature's, without reading one that is."""
        name = self._numeric(feature)
        if name not in self.cells.schema or not self.cells.schema[name].is_numeric():
            self.cells.values(name)

    def scaled(self, feature: str, scale: ScaleName) -> Floats:
        return self.per_feature(feature, scale, lambda: SCALES[scale].forward(self.values(feature)), large=True)

    def per_feature(self, feature: str, key: Hashable, compute: Callable[[], Value], *, large: bool = False) -> Value:
        """Keep something made from one feature's values, until they are corrected or measured again."""
        name = self._numeric(feature)
        memo = self.cells.recent_columns if large else self._by_feature
        return memo.get((name, tuple(self.corrections.get(name, {}).items()), key), compute)

    def order(self, column: str, *, descending: bool) -> NDArray[np.uint32]:
        """All rows sorted by a column or a labelling. Ties keep their order, and missing values come last."""
        if column not in self.labellings and column not in self.cells.categories:
            key = ("order", descending)
            return self.per_feature(
                column, key, lambda: stable_order(self.values(column), descending=descending), large=True
            )
        labelling = self.labelling(column)
        return self._labellings.get(
            (column, descending), lambda: stable_order(labelling.sort_keys(), descending=descending)
        )

    def ranking(self, mask: Mask, column: str | None, *, descending: bool) -> NDArray[np.uint32]:
        """The mask's rows, sorted by a column or, with None, by image and label."""
        if column is None:
            return np.flatnonzero(mask).astype(np.uint32)
        order = self.order(column, descending=descending)
        return order.compress(mask[order])

    @cached_property
    def corrections(self) -> dict[str, dict[int, float]]:
        """People's values by feature and row. They do not outlive the outlines that they were typed for."""
        values: dict[str, dict[int, float | None]] = {}
        for change in self.changes(Correction):
            if is_current(self.cells, change.cell):
                values.setdefault(change.feature, {}).update(
                    dict.fromkeys(self._rows([change.cell]).tolist(), change.value)
                )
        kept = {name: {row: value for row, value in rows.items() if value is not None} for name, rows in values.items()}
        return {name: rows for name, rows in kept.items() if rows}

    @cached_property
    def notes(self) -> dict[int, str]:
        """What people wrote about single cells, by row."""
        notes = {row: change.note for change in self.changes(CellNote) for row in self._rows([change.cell]).tolist()}
        return {row: note for row, note in notes.items() if note}

    def gate(self, feature: str, image: str) -> Gate | None:
        """The latest gate that was set for this image or for all."""
        gates = self._gates.get(self._numeric(feature), [])
        return next((gate for gate in reversed(gates) if gate.image in (image, None)), None)

    @cached_property
    def computed(self) -> dict[str, NewLabelling]:
        """How each computed labelling was last made, in the order in which they were."""
        latest = {made.name: made for made in self.changes(NewLabelling)}
        return {made.name: made for made in self.changes(NewLabelling) if latest[made.name] is made}

    @cached_property
    def labellings(self) -> list[str]:
        """The names of all that can give a cell a class: people's labels, text columns and the tree."""
        described = set(self.cells.index.contents.sample_columns)
        if self.cells.has_crops:  # Their folders are often their classes.
            described = described - {SAMPLE} | {FILE}
        own = [name for name in self.cells.categories if name not in {*IDENTIFIERS, *described, *self.cells.flags}]
        return list(dict.fromkeys([*self.computed, *(change.labelling for change in self.changes(Label)), *own, TREE]))

    def labelling(self, name: str) -> Labelling:
        """One of `labellings`, or any other column of text, such as the well."""
        name = self.labelling_name(name)
        return self._labellings.get(name, lambda: self._labelling(name))

    def labelling_name(self, typed: str) -> str:
        return find_name(typed, list(dict.fromkeys(self.labellings + self.cells.categories)), kind="labelling")

    def legend(self, name: str) -> Labelling:
        """One of `labellings`, for its classes and colours alone. Where the log says what they are, it has no cells."""
        if name == TREE or (name in self.cells.schema and name not in self.computed):
            return self.labelling(name)
        nobody, made = np.empty(0, np.intp), self.computed.get(name)
        base = without_cells(self.cells, made) if made else Labelling.of_codes(name, [], nobody.astype(np.int32))
        return self._with_edits(name, base, lambda _: nobody)

    @cached_property
    def made_labellings(self) -> list[str]:
        """Those that were computed, or that people made or edited."""
        edits: list[Label | ClassEdit] = [*self.changes(Label), *self.changes(ClassEdit)]
        return [name for name in self.labellings if name in {*self.computed, *(edit.labelling for edit in edits)}]

    def class_edits(self, labelling: str) -> list[ClassEdit]:
        return [edit for edit in self.changes(ClassEdit) if edit.labelling == labelling]

    @cached_property
    def problems(self) -> list[Problem]:
        """What people did that no longer applies, after a new segmentation or other features."""
        return find_problems(self)

    @cached_property
    def _gates(self) -> dict[str, list[Gate]]:
        gates: dict[str, list[Gate]] = {}
        for gate in self.changes(Gate):
            gates.setdefault(gate.feature, []).append(gate)
        return gates

    def _labelling(self, name: str) -> Labelling:
        if name == TREE:
            nodes = [node for node in self.tree if node.id != ROOT and not self.tree.is_excluded(node.id)]
            nodes.sort(key=lambda node: len(self.tree.ancestry(node.id)))
            return Labelling.of_nodes(((node, self.subset(node.id)) for node in nodes), len(self.cells))
        if made := self.computed.get(name):
            key = name, made.output, *made.classes, *made.colours, *made.parents.items()
            base = self._by_feature.get(key, lambda: restore(self.cells, made))
        elif name in self.cells.schema:
            base = self._by_feature.get((name, "classes"), lambda: Labelling.of_column(self.cells.column(name)))
        else:
            base = Labelling.of_codes(name, [], np.full(len(self.cells), NONE, np.int32))
        return self._with_edits(name, base, self._rows)

    def _with_edits(self, name: str, base: Labelling, rows_of: Callable[[Sequence[CellSet]], Rows]) -> Labelling:
        labels = [(change.name, rows_of(change.cells)) for change in self.changes(Label) if change.labelling == name]
        if edits := self.class_edits(name):
            return recoloured(edited(self, base, edits).with_labels(labels), edits)
        return base.with_labels(labels) if labels else base

    def _if_present(self, part: BaseRecipe) -> BaseRecipe:
        """A saved region of an image that was removed holds no cells, and the rest of its recipe stands."""
        if isinstance(part, Region | InImage) and not self.cells.has_image(part.image):
            return Picked(cells=[])
        return part

    def _rows(self, sets: Sequence[CellSet]) -> Rows:
        rows = locate(self.cells, sets)
        return rows[rows >= 0]

    def _numeric(self, feature: str) -> str:
        if feature in self.cells.schema or feature in self.cells.derived:
            return feature
        return find_name(feature, list(self.cells.schema), kind="feature", where="the cell table")
