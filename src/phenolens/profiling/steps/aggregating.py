"""From cells to a profile for each image, well or replicate, exactly and a block of features at a time."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from operator import methodcaller
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from phenolens.columns import IMAGE, LABEL, PLATE, SITE, TIME, WELL, X, Y, find_name
from phenolens.errors import InputError
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.parts import Part
from phenolens.profiling.sources import CellSource, JoinedParts
from phenolens.profiling.steps.against_controls import DISTANCES, against_controls
from phenolens.profiling.steps.grouped import Grouped, Grouping
from phenolens.profiling.steps.step import HELD_OUT, Context, Names, State, Step, listed
from phenolens.profiling.table import CELL_COUNT, Floats, Indices, Profiles, group_codes, group_names
from phenolens.tasks.runner import Runner

Statistic = Literal["median", "mean", "sd", "mad", "bootstrap_median", "ks", "mann_whitney", "anderson_darling"]

_LEVELS = {"well": (PLATE, WELL, TIME), "image": (PLATE, WELL, TIME, SITE, IMAGE), "replicate": (PLATE, TIME)}
_CACHED_VALUES, _FEWEST_COLUMNS = 1 << 20, 4
_FEWEST_A_TASK = 100  # Features. Each task reads its cells' metadata again.


class _Summaries(NamedTuple):
    """Of the groups of some parts."""

    description: pl.DataFrame
    values: Floats
    """(statistics, features, groups)."""
    varying: set[str]
    """The metadata columns that have several values in some group."""


class Summary(Step):
    """A step that turns the rows of a group into one. Metadata stays where it has one value in every group."""

    level: Literal["well", "image", "replicate"] = "well"
    """A replicate is all the wells of a treatment on one plate."""
    by: Names | None = None
    """Columns to group by instead."""

    per_cell: ClassVar[bool] = False
    """Whether it has a `prepare`."""

    def prepare(self, data: Profiles, state: State, context: Context) -> Profiles:
        """What is to be summarised of each cell."""
        return data

    @abstractmethod
    def summarise(self, cells: CellSource, context: Context) -> Profiles:
        """A row for each group."""

    def independent(self, parts: Sequence[Part], context: Context, runner: Runner) -> list[list[Part]]:
        """Sets of parts that can be summarised without the rest, such as the images of a well."""
        return [list(parts)]

    def joined(self, summaries: Sequence[Profiles]) -> Profiles:
        """The summaries of several such sets, one below another."""
        return Profiles.concatenate(summaries)

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        return self.summarise(CellSource.of(self.prepare(data, state, context)), context)

    def keys(self, columns: Sequence[str], context: Context) -> list[str]:
        if self.by:
            return [find_name(name, columns) for name in self.by]
        treatment = context.treatment_columns if self.level == "replicate" else ()
        if self.level == "replicate" and not treatment:
            raise InputError(f"{self.name}: a replicate is a treatment on a plate. Give the treatment's columns.")
        needed = {"well": [WELL], "image": [IMAGE, SITE], "replicate": columns}[self.level]
        if not set(needed) & set(columns):
            raise InputError(
                f"{self.name}: the table has no column '{self.level}'. Name the groups' columns with `by`."
            )
        found = [name for name in _LEVELS[self.level] if name in columns]
        return list(dict.fromkeys([*found, *(find_name(name, columns) for name in treatment)]))


class Aggregate(Summary):
    """Summarise each feature over a group's cells, passing over missing values.

    The first of `statistics` keeps the features' names, and the others add theirs: `Area_mad`. `sd` is the sample SD,
    and `mad` is scaled by 1.4826. `ks`, `mann_whitney` and `anderson_darling` are signed distances from the plate's
    other control cells.
    """

    name: ClassVar[str] = "aggregate"
    statistics: Annotated[tuple[Statistic, ...], BeforeValidator(listed), Field(min_length=1)] = ("median",)

    @property
    def on_controls(self) -> bool:
        return any(name in DISTANCES for name in self.statistics)

    def keys(self, columns: Sequence[str], context: Context) -> list[str]:
        """Cells are compared with the controls of their own plate, so no such group may span two."""
        plates = [name for name in _LEVELS["replicate"] if name in columns and self.on_controls]
        return list(dict.fromkeys([*super().keys(columns, context), *plates]))

    def summarise(self, cells: CellSource, context: Context) -> Profiles:
        features, statistics = cells.features, list(dict.fromkeys(self.statistics))
        with cells.runner_for(context.runner) as runner:
            context = replace(context, ledger=Ledger(), runner=None)  # Tasks carry it.
            sets = self.independent(cells.parts, context, runner)
            runs = _shared_out(features, sets, runner)
            task = partial(self._summaries, context, cells.absent)
            found = list(runner.map_in_batches(task, product(sets, runs), len(sets) * len(runs), "Summarising cells"))
        by_set = [list(filter(None, found[start : start + len(runs)])) for start in range(0, len(found), len(runs))]
        if not (by_set := list(filter(None, by_set))):
            raise InputError(f"{self.name}: there are no cells. Check the tables, and any step that drops cells.")
        described = pl.concat([own[0].description for own in by_set], how="diagonal_relaxed")
        described = described.drop({name for own in by_set for name in own[0].varying}, strict=False)
        values = np.block([[own[run].values for own in by_set] for run in range(len(runs))])
        names = [*features, *(f"{feature}_{name}" for name in statistics[1:] for feature in features)]
        profiles = Profiles(described, values.reshape(len(names), -1).T, tuple(names))
        return profiles.take(np.argsort(profiles.groups(self.keys(described.columns, context))[1]))

    def _summaries(
        self, context: Context, absent: float, job: tuple[Sequence[Part], Sequence[str]]
    ) -> _Summaries | None:
        """Of some features of a set of parts; None if these have no cells."""
        parts, features = job
        cells = JoinedParts(parts, features, absent)
        rows, columns = cells.metadata, cells.columns()
        if rows.is_empty():
            return None
        keys, codes = group_codes(rows, self.keys(rows.columns, context))
        grouping, description = Grouping(codes), describe(rows, keys, codes)
        functions = [self._statistic(name, rows, grouping, context) for name in dict.fromkeys(self.statistics)]
        values = np.empty((len(functions), len(features), keys.height))
        width = max(_FEWEST_COLUMNS, _CACHED_VALUES // len(codes))
        for start in range(0, len(features), width):
            count = min(width, len(features) - start)
            some = grouping.gather(islice(columns, count), count)
            values[:, start : start + count] = [function(some) for function in functions]
        return _Summaries(description, values, set(rows.columns) - set(description.columns))

    def independent(self, parts: Sequence[Part], context: Context, runner: Runner) -> list[list[Part]]:
        if len(parts) == 1:
            return [list(parts)]
        within_wells = not (self.by or self.on_controls or self.level == "replicate")
        if within_wells and all(part.well for part in parts):
            return _linked(parts, ([part.well] for part in parts))
        return _linked(
            parts, runner.map_in_batches(partial(self._groups, context), parts, len(parts), "Finding groups")
        )

    def _groups(self, context: Context, part: Part) -> Sequence[Hashable]:
        """Those that a part has cells of. Where cells are compared with controls, their plates."""
        metadata = part.metadata()
        by = context.plates(metadata) if self.on_controls else self.keys(metadata.columns, context)
        return metadata.select(by).cast(pl.String).unique().rows() if by else [()]

    def _statistic(
        self, name: Statistic, rows: pl.DataFrame, grouping: Grouping, context: Context
    ) -> Callable[[Grouped], Floats]:
        if name not in DISTANCES:
            return methodcaller(name)
        firsts = rows[grouping.order[grouping.bounds[:-1]]]
        plates, codes = group_codes(firsts, context.plates(firsts))
        controls = context.reference(firsts, "controls")
        context.require(self, group_names(plates), np.bincount(codes[controls], minlength=len(plates)), 1, "controls")
        return lambda some: against_controls(name, some, codes, controls)


def _linked(parts: Sequence[Part], groups: Iterable[Sequence[Hashable]]) -> list[list[Part]]:
    """The sets of parts that are connected through shared groups, by union and find."""
    first_parts: dict[Hashable, int] = {}
    leaders = list(range(len(parts)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, own in enumerate(groups):
        for group in own:
            first, second = sorted((leader(first_parts.setdefault(group, number)), leader(number)))
            leaders[second] = first
    sets: dict[int, list[Part]] = {}
    for number, part in enumerate(parts):
        sets.setdefault(leader(number), []).append(part)
    return list(sets.values())


def _shared_out(features: Sequence[str], sets: Sequence[Sequence[Part]], runner: Runner) -> list[Sequence[str]]:
    """Runs of features, so that every worker has a task even where all the cells lie in one large file."""
    in_files = all(part.storage.folder for parts in sets for part in parts)
    count = min(runner.at_once // len(sets), len(features) // _FEWEST_A_TASK) if in_files else 1
    width = -(-len(features) // max(count, 1))
    return [features[start : start + width] for start in range(0, len(features), width)]


def steps_on_cells(steps: Sequence[Step]) -> int:
    """How many of the first steps it takes to make profiles from cells: those up to the last summary, if any."""
    return max((number for number, step in enumerate(steps, 1) if isinstance(step, Summary)), default=0)


def describe(rows: pl.DataFrame, keys: pl.DataFrame, codes: Indices) -> pl.DataFrame:
    """The keys of each group, the other columns that have one value in every group, and its count of cells."""
    firsts = np.full(keys.height, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    own = firsts[codes]
    shared = [
        column[firsts]
        for column in rows.drop(*keys.columns, LABEL, X, Y, CELL_COUNT, HELD_OUT, strict=False)
        if column.eq_missing(column[own]).all()
    ]
    if HELD_OUT in rows.columns:
        shared.append(pl.Series(HELD_OUT, np.bincount(codes, rows[HELD_OUT].to_numpy()) > 0))
    summaries = CELL_COUNT in rows.columns and LABEL not in rows.columns
    counts = rows[CELL_COUNT].cast(pl.Float64, strict=False).to_numpy() if summaries else None
    return keys.with_columns(*shared, pl.Series(CELL_COUNT, np.bincount(codes, counts)).cast(pl.Int64, strict=False))
