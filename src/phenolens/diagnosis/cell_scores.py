"""Cells' scores as a labelling, and as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import bare
from phenolens.errors import InputError
from phenolens.learning.bags.bags import Floats
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import refuse_replacing
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.labellings import Labelling
from phenolens.phenotyping.palette import GREY, colour_at
from phenolens.phenotyping.recipes import BaseRecipe
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace

METHOD = "diagnosis"
ORDINARY = "ordinary"


def free_name(workspace: Workspace, typed: str, within: BaseRecipe) -> str:
    """The labelling's full name. It replaces earlier scores, and nothing else."""
    name, now = workspace.free_labelling(typed), workspace.now()
    refuse_replacing(now, within, name)
    if name in now.labellings and not (name in now.computed and now.computed[name].method == METHOD):
        raise InputError(f"The study has another labelling called {bare(name)}. Give the cells' scores a new --name.")
    return name


def label_cells(
    workspace: Workspace,
    now: Snapshot,
    name: str,
    rows: Rows,
    scores: Floats,
    titles: Sequence[str],
    *,
    within: BaseRecipe,
    settings: Mapping[str, Any],
    trained_on: NDArray[np.bool_] | None = None,
) -> Labelling:
    """A cell belongs to the disease of its highest score, if that is above a half. `scores` are of (rows, diseases)."""
    order = np.argsort(rows)
    best, highest = scores[order].argmax(axis=1), scores[order].max(axis=1)
    classes = [ORDINARY, *(f"associated with {title}" for title in titles)]
    assignment = Assignment(
        rows[order],
        classes,
        np.where(highest > 0.5, best + 1, 0),
        np.maximum(highest, 1 - highest),
        trained_on=None if trained_on is None else trained_on[order],
        colours={name: colour_at(at) if at else GREY for at, name in enumerate(classes)},
    )
    return workspace.add_labelling(now, name, assignment, method=METHOD, settings=settings, within=within)


def by_class(prefix: str, classes: Sequence[str], values: Floats) -> list[pl.Series]:
    """A column for each class, such as `p_healthy`."""
    return [pl.Series(f"{prefix}_{name}", own, nan_to_null=True) for name, own in zip(classes, values.T, strict=True)]
