"""Changing cells a batch at a time and summarising them, with a task for each well or file where that is possible."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from phenolens.errors import InputError
from phenolens.profiling.ledger import Entry, Ledger
from phenolens.profiling.parts import Part
from phenolens.profiling.sources import CellSource
from phenolens.profiling.steps.aggregating import Summary
from phenolens.profiling.steps.step import Context
from phenolens.profiling.table import Profiles
from phenolens.tasks.runner import Runner

Change = Callable[[Profiles, Context], Profiles]


class _Summarised(NamedTuple):
    profiles: Profiles | None
    """None if no cell was left."""
    varying: set[str]
    """The cells' metadata columns that the summary does not have."""
    ledgers: list[Ledger]
    """One for each batch."""


def summarise_changed(
    cells: CellSource, change: Change, summary: Summary, context: Context, *, spread: bool
) -> Profiles:
    """The summary of what `change` makes of each batch. To `spread`, it must pickle and keep cells' groups."""
    with cells.runner_for(context.runner) as runner:
        carried = replace(context, ledger=Ledger(), runner=None)
        sets = summary.independent(cells.parts, carried, runner) if spread else [list(cells.parts)]
        if len(sets) == 1:
            found = [_of_set(change, summary, replace(context, runner=runner), sets[0])]
        else:
            task = partial(_of_set, change, summary, carried)
            found = list(runner.map_in_batches(task, sets, len(sets), "Changing and summarising cells"))
    told: set[Entry] = set(context.ledger.entries)
    for own in (ledger.entries for each in found for ledger in each.ledgers):
        # Each batch drops the same features, but its own cells.
        context.ledger.entries += [e for e in own if e not in told or (e.number and e.kind != "feature")]
        told.update(own)
    if not (summaries := [each.profiles for each in found if each.profiles is not None]):
        raise InputError(f"No cell is left for {summary.name}. Loosen the step that drops cells.")
    if len(sets) == 1:
        return summaries[0]
    profiles, varying = summary.joined(summaries), {name for each in found for name in each.varying}
    profiles = replace(profiles, metadata=profiles.metadata.drop(varying, strict=False))
    return profiles.take(np.argsort(profiles.groups(summary.keys(profiles.metadata.columns, context))[1]))


def _of_set(change: Change, summary: Summary, context: Context, parts: Sequence[Part]) -> _Summarised:
    context = replace(context, runner=context.runner or Runner(1))
    columns, ledgers = set[str](), list[Ledger]()

    def changed() -> Iterator[Profiles]:
        for batch in CellSource(parts).batches():
            ledgers.append(Ledger())
            if len(batch := change(batch, replace(context, ledger=ledgers[-1]))):
                columns.update(batch.metadata.columns)
                yield batch

    if (first := next(batches := changed(), None)) is None:
        return _Summarised(None, set(), ledgers)
    profiles = summary.summarise(CellSource.of(chain([first], batches)), context)
    return _Summarised(profiles, columns - set(profiles.metadata.columns), ledgers)
