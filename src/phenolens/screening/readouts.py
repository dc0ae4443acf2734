"""A score for each well from a feature, a ratio of two, or the classes of its cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import PLATE, TIME, bare, find_name
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE
from phenolens.screening.design import NUMBER
from phenolens.screening.layout import IMAGES
from phenolens.screening.settings import FEWEST_CELLS, LOG_MEAN, MEAN, MEDIAN
from phenolens.screening.well_cells import Matrix, WellReader
from phenolens.stats.assay_quality import wilson_interval

Floats = NDArray[np.float64]
Result = TypeVar("Result")

SEEN = "seen"
"""Marks control wells that are scored on cells which were learned from. They give no Z' and no null."""

_MOST_LOST = 0.5


class WellScore(NamedTuple):
    cells: int
    scored_cells: int
    score: float
    cell_sd: float

    @classmethod
    def of(cls, values: Floats, *, median: bool = False) -> "WellScore":
        known = values[np.isfinite(values)]
        if not known.size:
            return cls(len(values), 0, math.nan, math.nan)
        return cls(len(values), len(known), float(np.median(known) if median else known.mean()), float(known.std()))


def score_well(_well: int, values: Floats, *, median: bool = False) -> WellScore:
    """The task of `Readout.map_cells` that scores."""
    return WellScore.of(values, median=median)


@dataclass(frozen=True)
class Scores:
    table: pl.DataFrame
    """`WellScore`'s fields and `SEEN` for each well. `steady`, if there, is the score on a scale of even noise."""
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def of(cls, wells: Sequence[WellScore], problems: Sequence[Problem] = ()) -> "Scores":
        kinds = dict(zip(WellScore._fields, (pl.Int64, pl.Int64, pl.Float64, pl.Float64), strict=True))
        table = pl.DataFrame(wells, schema=kinds, orient="row").fill_nan(None)
        return cls(table.with_columns(pl.lit(False).alias(SEEN)), list(problems))


class Readout(Protocol):
    @property
    def title(self) -> str: ...

    def map_cells(self, reader: WellReader, wells: pl.DataFrame, task: Callable[[int, Floats], Result]) -> list[Result]:
        """`task(position in wells, a value for each of its cells)` for each well. The task must pickle."""

    def score(self, reader: WellReader, wells: pl.DataFrame) -> Scores: ...


@dataclass(frozen=True)
class Measured:
    """One feature, or the first of two over the second in each cell."""

    features: tuple[str, ...]
    summary: str

    @classmethod
    def parse(cls, now: Snapshot, typed: str, summary: str | None = None) -> "Measured":
        """The text is only ever split at a slash and looked up. A feature's own name may hold slashes."""
        splits = [(typed[:place], typed[place + 1 :]) for place, letter in enumerate(typed) if letter == "/"]
        refusals = []
        for names in [(typed,), *splits]:
            try:
                features = tuple(find_feature(now, name.strip()) for name in names)
            except InputError as error:
                refusals.append(error)
            else:
                return cls(features, summary or (MEAN if len(features) == 1 else LOG_MEAN))
        raise InputError(f"--readout takes a feature, or two as 'A / B'. {refusals[-1]}")

    @property
    def title(self) -> str:
        name = " / ".join(self.features)
        return f"Mean log2 ({name})" if self.summary == LOG_MEAN else f"{self.summary.capitalize()} {name}"

    def map_cells(self, reader: WellReader, wells: pl.DataFrame, task: Callable[[int, Floats], Result]) -> list[Result]:
        return reader.map(partial(self._of_well, task), wells, list(dict.fromkeys(self.features)), "Scoring wells")

    def _of_well(self, task: Callable[[int, Floats], Result], well: int, cells: Matrix) -> Result:
        """The logarithm makes A / B the mirror of B / A, and keeps a cell whose B is near 0 from swamping its well."""
        columns = cells.astype(np.float64).T
        with np.errstate(all="ignore"):
            if self.summary == LOG_MEAN:  # Two values below the background would make a ratio above 0.
                columns[columns <= 0] = np.nan
            plain = columns[0] if len(self.features) == 1 else columns[0] / columns[-1]
            values = np.log2(plain) if self.summary == LOG_MEAN else plain
        return task(well, values)

    def score(self, reader: WellReader, wells: pl.DataFrame) -> Scores:
        found = self.map_cells(reader, wells, partial(score_well, median=self.summary == MEDIAN))
        cells, lost = sum(each.cells for each in found), sum(each.cells - each.scored_cells for each in found)
        cause = "missing, or not above 0" if self.summary == LOG_MEAN else "missing or infinite"
        complaint = f"{cause} in {lost:,} of {counted(cells, 'cell')}"
        if lost > _MOST_LOST * cells and self.summary == LOG_MEAN:
            raise InputError(f"{' / '.join(self.features)} is {complaint}. Give --summary median, or other features.")
        return Scores.of(found, [Problem(" / ".join(self.features), f"{complaint}, which take no part")] * bool(lost))


class _Fair(NamedTuple):
    classes: Labelling
    left_out: int
    seen: list[int]
    """By `NUMBER`, the control wells whose classes come from a model that learned from them."""


@dataclass(frozen=True)
class HitRate:
    """Hits / (hits + non-hits). Cells with no class, or with an ignored one, are neither.

    In control wells, nor are the cells that the labelling's classifier learned from, since they would flatter Z'.
    Where a plate's positive or negative controls would then have no score, those cells count with the classes that
    cross-validation gave them. If the labelling lacks those, the wells are `SEEN`.
    """

    labelling: Labelling
    hits: tuple[str, ...]
    ignored: tuple[str, ...]

    @classmethod
    def parse(cls, now: Snapshot, name: str, hits: str, ignored: str | None) -> "HitRate":
        labelling = now.labelling(name)
        rate = cls(labelling, _classes(labelling, hits), _classes(labelling, ignored) if ignored else ())
        if not {0.0, 1.0} <= set(rate.by_class.tolist()):
            raise InputError(
                f"A hit rate needs classes that are hits and classes that are not. {bare(labelling.name)} has "
                f"{listing(labelling.classes)}. Name fewer of them in --hits and --ignore."
            )
        return rate

    @property
    def title(self) -> str:
        return f"Hit rate: {listing(self.hits)} in {bare(self.labelling.name)}"

    @property
    def by_class(self) -> Floats:
        """1 for a hit, 0 for a non-hit and NaN for neither; the last is for cells with no class."""
        lineages = [set(self.labelling.lineage(name)) for name in self.labelling.classes]
        calls = [math.nan if own & {*self.ignored} else float(bool(own & {*self.hits})) for own in lineages]
        return np.array([*calls, math.nan])

    def map_cells(self, reader: WellReader, wells: pl.DataFrame, task: Callable[[int, Floats], Result]) -> list[Result]:
        return self._map_calls(reader, wells, task, self._fair(reader.now, wells).classes)

    def _map_calls(
        self, reader: WellReader, wells: pl.DataFrame, task: Callable[[int, Floats], Result], classes: Labelling
    ) -> list[Result]:
        calls = self.by_class
        return [task(well, calls[codes]) for well, codes in enumerate(reader.classes(wells, classes))]

    def score(self, reader: WellReader, wells: pl.DataFrame) -> Scores:
        classes, left_out, seen = self._fair(reader.now, wells)
        table = Scores.of(self._map_calls(reader, wells, score_well, classes)).table
        rates, counts = table["score"].to_numpy(), table["scored_cells"].to_numpy()
        low, high = wilson_interval(rates, counts)
        # Anscombe's transform gives a proportion the same noise near 0 and 1 as between them.
        steady = 2 * np.arcsin(np.sqrt((rates * counts + 3 / 8) / (counts + 3 / 4)))
        table = table.with_columns(score_low=low, score_high=high, steady=steady, cell_sd=1.0).fill_nan(None)
        told = f"its classifier learned from {counted(left_out, 'cell')} of control wells, which are not scored"
        problems = [Problem(bare(self.labelling.name), told)] if left_out else []
        return Scores(table.with_columns(wells[NUMBER].is_in(seen).alias(SEEN)), problems)

    def _fair(self, now: Snapshot, wells: pl.DataFrame) -> _Fair:
        trained_on, held_out = self.labelling.trained_on, self.labelling.held_out
        if trained_on is None:
            return _Fair(self.labelling, 0, [])
        codes, left_out, flattered = self.labelling.codes.copy(), 0, []
        for side in wells.filter(pl.col(ROLE).is_in([POSITIVE, NEGATIVE])).partition_by(PLATE, TIME, ROLE):
            rows = np.r_[tuple(map(now.cells.rows_of, side[IMAGES].explode()))].astype(np.intp)
            seen = rows[trained_on[rows]]
            unseen = np.count_nonzero(~trained_on[rows] & (codes[rows] != NONE) & now.included[rows])
            if unseen >= min(len(seen), FEWEST_CELLS * side.height):
                codes[seen], left_out = NONE, left_out + len(seen)
            elif held_out is not None and (held_out[seen] != NONE).any():
                codes[seen] = held_out[seen]
            else:
                flattered += side[NUMBER].to_list()
        return _Fair(replace(self.labelling, codes=codes), left_out, flattered)


def _classes(labelling: Labelling, typed: str) -> tuple[str, ...]:
    known = list(labelling.outline())
    names = [typed] if typed.strip().casefold() in map(str.casefold, known) else typed.split(",")
    return tuple(find_name(name, known, kind="class", where=bare(labelling.name)) for name in names)
