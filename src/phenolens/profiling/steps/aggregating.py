"""From cells to a profile for each image, well or replicate, exactly and a block of features at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from phenolens.columns import IMAGE, LABEL, PLATE, SITE, TIME, WELL, X, Y, find_name
from phenolens.errors import InputError
from phenolens.profiling.sources import CellSource, Part, joined_columns
from phenolens.profiling.steps.grouped import Grouped, Grouping
from phenolens.profiling.steps.ks import signed_ks
from phenolens.profiling.steps.step import HELD_OUT, Context, Names, State, Step, listed
from phenolens.profiling.table import CELL_COUNT, Floats, Indices, Profiles, group_codes, group_names

Statistic = Literal["median", "mean", "sd", "mad", "ks"]

_LEVELS = {"well": (PLATE, WELL, TIME), "image": (PLATE, WELL, TIME, SITE, IMAGE), "replicate": (PLATE, TIME)}
_CACHED_VALUES, _FEWEST_COLUMNS = 1 << 20, 4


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

    def summarise(self, cells: CellSource, context: Context) -> Profiles:
        raise NotImplementedError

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
    `mad` is scaled by 1.4826, and `ks` is the signed Kolmogorov-Smirnov distance from the plate's other control cells.
    """

    name: ClassVar[str] = "aggregate"
    statistics: Annotated[tuple[Statistic, ...], BeforeValidator(listed), Field(min_length=1)] = ("median",)

    @property
    def on_controls(self) -> bool:
        return "ks" in self.statistics

    def summarise(self, cells: CellSource, context: Context) -> Profiles:
        features, statistics = cells.features, list(dict.fromkeys(self.statistics))
        descriptions, blocks, varying = [], [], set()
        for parts, metadata in self._independent(cells, context):
            heights = [own.height for own in metadata]
            rows = pl.concat(metadata, how="diagonal_relaxed")
            keys, codes = group_codes(rows, self.keys(rows.columns, context))
            grouping = Grouping(codes)
            description = describe(rows, keys, codes)
            varying |= set(rows.columns) - set(description.columns)
            functions = [self._statistic(name, rows, grouping, context) for name in statistics]
            columns, width = (
                joined_columns(parts, features, heights, cells.absent),
                max(_FEWEST_COLUMNS, _CACHED_VALUES // len(codes)),
            )
            block = np.empty((len(statistics), len(features), keys.height))
            for start in range(0, len(features), width):
                count = min(width, len(features) - start)
                some = grouping.gather(islice(columns, count), count)
                block[:, start : start + count] = [function(some) for function in functions]
            descriptions.append(description)
            blocks.append(block.reshape(-1, keys.height))
        described = pl.concat(descriptions, how="diagonal_relaxed").drop(varying, strict=False)
        names = [*features, *(f"{feature}_{name}" for name in statistics[1:] for feature in features)]
        profiles = Profiles(described, np.concatenate(blocks, axis=1).T, tuple(names))
        return profiles.take(np.argsort(profiles.groups(self.keys(described.columns, context))[1]))

    def _independent(self, cells: CellSource, context: Context) -> Iterator[tuple[list[Part], list[pl.DataFrame]]]:
        """Sets of parts that share no group with the rest, such as the images of a well, with their metadata."""
        linked: dict[object, int] = {}
        leaders = list(range(len(cells.parts)))

        def leader(number: int) -> int:
            while leaders[number] != number:
                leaders[number] = leaders[leaders[number]]
                number = leaders[number]
            return number

        for number, part in enumerate(cells.parts if len(cells.parts) > 1 else ()):
            metadata = part.metadata()
            by = context.plates(metadata) if self.on_controls else self.keys(metadata.columns, context)
            for key in metadata.select(by).cast(pl.String).unique().rows() if by else [()]:
                first, second = sorted((leader(linked.setdefault(key, number)), leader(number)))
                leaders[second] = first
        sets: dict[int, list[Part]] = {}
        for number, part in enumerate(cells.parts):
            sets.setdefault(leader(number), []).append(part)
        filled = False
        for parts in sets.values():
            own = [part.metadata() for part in parts]
            if any(table.height for table in own):
                filled = True
                yield parts, own
        if not filled:
            raise InputError(f"{self.name}: there are no cells. Check the tables, and any step that drops cells.")

    def _statistic(
        self, name: Statistic, rows: pl.DataFrame, grouping: Grouping, context: Context
    ) -> Callable[[Grouped], Floats]:
        if name != "ks":
            return {"median": Grouped.median, "mean": Grouped.mean, "sd": Grouped.sd, "mad": Grouped.mad}[name]
        firsts = rows[grouping.order[grouping.bounds[:-1]]]
        plates, codes = group_codes(firsts, context.plates(firsts))
        controls = context.reference(firsts, "controls")
        context.require(self, group_names(plates), np.bincount(codes[controls], minlength=len(plates)), 1, "controls")
        return lambda some: signed_ks(some, codes, controls)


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
