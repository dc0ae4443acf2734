"""What is held out together when a model is tested: the coarsest groups in which its classes can still be learned."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import IMAGE, PLATE, WELL, bare
from phenolens.errors import InputError, counted, listing
from phenolens.learning.assessment import repeated_folds
from phenolens.learning.estimators import DEFAULT_KIND
from phenolens.learning.folds import Folds
from phenolens.phenotyping.choosing import column_classes, find_column
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.settings import FOLDS, Training
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.snapshot import Snapshot

_COARSE = (
    r"(patient|donor|subject|mouse|animal)s?([ _.-]?(id|number|name))?|case[ _.-]?id",
    r"(slide|specimen|sample|movie)([ _.-]?(id|number|name))?",
)
_FEW_GROUPS = 3
_MOST_IN_A_GROUP = 0.8  # Holding out a larger share would leave too little to learn from.
_MOST_UNLEARNED = 0.1  # The share of classes that may lie in one group only.
_REPEATS_UP_TO = {500: 5, 2000: 3, 10_000: 2}
_BLEND_REPEATS_UP_TO = {300: 3, 1000: 2}  # It trains several models in each fold.


@dataclass(frozen=True)
class Grouping:
    repeats: list[Folds]
    column: str | None
    notices: list[str]

    @property
    def words(self) -> str:
        """What was held out, to follow "with"."""
        folds = self.repeats[0]
        count = int(folds.units.max()) + 1
        if self.column:
            return f"whole groups held out ({count:,} by {bare(self.column)})"
        return f"{count} spatial blocks held out" if folds.scheme == "spatial blocks" else "ungrouped, stratified folds"


def choose_grouping(now: Snapshot, examples: Examples, settings: Training) -> Grouping:
    if settings.group is None:
        column, groups, notices = _default(now, examples)
    else:
        column = find_column(now, settings.group)
        groups, notices = _given(now, examples, column)
    placed = None if now.cells.has_crops else now.cells.positions()
    positions = np.column_stack([axis[examples.rows] for axis in placed]) if placed else None
    up_to = _BLEND_REPEATS_UP_TO if settings.model == DEFAULT_KIND else _REPEATS_UP_TO
    by_size = next((count for most, count in up_to.items() if len(examples.rows) <= most), 1)
    repeats = repeated_folds(
        np.take(examples.classes, examples.codes),
        groups=groups,
        positions=positions if positions is not None and np.isfinite(positions).all() else None,
        folds=FOLDS if settings.folds is None else settings.folds,
        repeats=by_size if settings.repeats is None else settings.repeats,
        seed=settings.seed or 0,
    )
    if repeats[0].scheme == "ungrouped":
        notices.append(
            "The folds are ungrouped, as no groups or positions could be held out. "
            "Cells of a new sample may be classified less well than this."
        )
    elif alone := _confined(examples, repeats[0].units):
        notices.append(f"These classes lie in one held-out group or block, so they count as missed: {listing(alone)}.")
    if column and (count := repeats[0].units.max() + 1) <= _FEW_GROUPS:
        notices.append(f"With only {count} groups to hold out, the intervals are wide. Label cells in more of them.")
    return Grouping(repeats, column, notices)


def _default(now: Snapshot, examples: Examples) -> tuple[str | None, NDArray[np.intp] | None, list[str]]:
    schema = now.cells.schema
    named = [name for pattern in _COARSE for name in schema if re.fullmatch(pattern, bare(name), re.IGNORECASE)]
    notices = []
    for column in [*named, *(name for name in (PLATE, WELL, IMAGE) if name in schema)]:
        groups = _groups(now, examples, column)
        if column == examples.name or len(np.unique(groups)) < 2:
            continue
        if (groups == NONE).any():
            notices.append(f"Cells were not held out by {bare(column)}, as some have none.")
        elif np.bincount(groups).max() > _MOST_IN_A_GROUP * len(groups):
            notices.append(f"Cells were not held out by {bare(column)}, as nearly all have the same one.")
        elif len(alone := _confined(examples, groups)) > _MOST_UNLEARNED * len(examples.classes):
            notices.append(
                f"Cells could not be held out by {bare(column)}, as {listing(alone, 4)} would be left with no "
                f"examples. The model may be telling one {bare(column)} from another; label each class in several."
            )
        else:
            return column, groups, notices[:1]
    return None, None, notices[:1]


def _given(now: Snapshot, examples: Examples, column: str) -> tuple[NDArray[np.intp], list[str]]:
    groups = _groups(now, examples, column)
    if missing := int(np.count_nonzero(groups == NONE)):
        raise InputError(f"{bare(column)} is missing in {counted(missing, 'labelled cell')}. Choose another --group.")
    if len(np.unique(groups)) < 2:
        raise InputError(f"All labelled cells have the same {bare(column)}, so none can be held out. Omit --group.")
    if len(_confined(examples, groups)) == len(examples.classes):
        raise InputError(
            f"Each class lies in a single {bare(column)}, so holding that out leaves nothing to learn it from. "
            "Choose another --group, or label each class in several."
        )
    return groups, []


def _groups(now: Snapshot, examples: Examples, column: str) -> NDArray[np.intp]:
    """Each example's group, or `NONE`. The same well of two plates is two groups."""
    groups = column_classes(now, column).codes[examples.rows].astype(np.intp)
    if column == WELL and PLATE in now.cells.schema:
        return np.where(groups == NONE, NONE, groups + (groups.max() + 1) * (_groups(now, examples, PLATE) - NONE))
    return groups


def _confined(examples: Examples, groups: NDArray[np.intp]) -> list[str]:
    """The classes that lie in one group only."""
    pairs = np.unique(groups * len(examples.classes) + examples.codes)
    spread = np.bincount(pairs % len(examples.classes))
    return [name for name, count in zip(examples.classes, spread, strict=True) if count == 1]
