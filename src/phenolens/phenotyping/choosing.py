"""The cells, features and columns that a method is asked to work on."""

import numpy as np
import polars as pl

from phenolens.columns import LABEL, PREFIX, bare, find_name
from phenolens.errors import InputError
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.recipes import BaseRecipe, InClass, InNode
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT

Within = int | str | BaseRecipe | None
"""A node, by its id or its name, or a recipe. None is all cells."""


def chosen_cells(now: Snapshot, within: Within) -> tuple[BaseRecipe, Rows]:
    """The recipe, and its rows without the excluded ones. There must be some."""
    recipe = within if isinstance(within, BaseRecipe) else InNode(node=now.tree[ROOT if within is None else within].id)
    rows = np.flatnonzero(now.select(recipe))
    if not len(now.cells):
        raise InputError(f"{now.cells.study.folder} has no cells yet. Measure them with `phenolens run`.")
    if not len(rows):
        raise InputError(f"There are no cells {recipe.words(now)}. Choose others.")
    return recipe, rows


def find_feature(now: Snapshot, typed: str) -> str:
    """A feature by its own name, or a channel's mean by the channel's."""
    means = now.cells.channel_features
    names = list(dict.fromkeys([*means, *now.cells.features]))
    name = find_name(typed, names, kind="marker or feature", where="the cell table")
    return means.get(name, name)


def find_column(now: Snapshot, typed: str) -> str:
    """A labelling or any column. `label` means the user's own column of that name, and not the cells' ids."""
    names = [name for name in dict.fromkeys([*now.labellings, *now.cells.schema]) if name != LABEL]
    given = [name for name in names if name.casefold() == f"{PREFIX}Given_{bare(typed)}".casefold()]
    return given[0] if given else find_name(typed, names, kind="labelling or column", where=str(now.cells.study.folder))


def column_classes(now: Snapshot, name: str) -> Labelling:
    """Any labelling or column as classes. The numbers 1 and 1.0 are one class, and NaN is none."""
    if name in now.labellings or not now.cells.schema[name].is_numeric():
        return now.labelling(name)
    numbers = pl.Series(name, now.values(name), nan_to_null=True)
    whole = numbers.cast(pl.Int64, strict=False)
    return Labelling.of_column(whole if whole.cast(pl.Float64).equals(numbers) else numbers.cast(pl.Float32))


def refuse_replacing(now: Snapshot, recipe: BaseRecipe, name: str) -> None:
    """A labelling cannot be computed on cells that it chooses itself."""
    if name in _labellings_behind(now, recipe):
        raise InputError(f"These cells are chosen by {bare(name)}, which would be replaced. Choose another name.")


def _labellings_behind(now: Snapshot, recipe: BaseRecipe) -> set[str]:
    names, seen, waiting = set[str](), set[int](), [recipe.lasting(now)]
    while waiting:
        for part in waiting.pop().walk():
            if isinstance(part, InClass):
                names.add(part.labelling)
            elif isinstance(part, InNode) and part.node not in seen:
                seen.add(part.node)
                waiting += [node.recipe for node in now.tree.ancestry(part.node)]
    return names
