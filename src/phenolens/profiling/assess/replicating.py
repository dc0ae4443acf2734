"""Percent replicating: whether a treatment's wells are more alike than wells of different treatments."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import PLATE
from phenolens.display import Described
from phenolens.errors import counted
from phenolens.profiling.assess.draws import groups_like, p_value, sharing
from phenolens.profiling.compare.metrics import Matrix, Metric, find_metric
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.table import Indices
from phenolens.stats.sampling import at_most

LEVEL = 0.05
NULL = {"wells": pl.Int64, "similarity": pl.Float64}

_DRAWS, _FEWEST_DRAWS = 4_000, 100
_MOST_WELLS, _LARGEST_POOL = 24, 3_000


@dataclass(frozen=True)
class Replicating(Described):
    treatments: pl.DataFrame
    """`replicate_similarity`, the median over pairs of its wells; `null_threshold`, `replicating_p`, `replicating`."""
    null: pl.DataFrame
    """The number of `wells` in each random group, and their median `similarity`."""

    @property
    def percent(self) -> float | None:
        """Of the treatments that could be tested."""
        called = self.treatments["replicating"].drop_nulls()
        return 100 * int(called.sum()) / len(called) if len(called) else None

    def facts(self) -> dict[str, str]:
        called = self.treatments["replicating"]
        share = "" if self.percent is None else f" ({self.percent:.0f}%)"
        return {
            "Replicating": f"{called.sum():,} of {counted(called.count(), 'treatment')}{share}",
            "Not tested": counted(called.null_count(), "treatment"),
            "Null": f"{counted(self.null.height, 'random group')} of wells",
        }


def percent_replicating(
    table: Source,
    treatment: Columns,
    controls: str | ArrayLike | None = None,
    *,
    matched: Columns | None = None,
    within: Columns = (),
    metric: str | Metric = "pearson",
    seed: int = 0,
) -> Replicating:
    """A treatment replicates if its wells' median similarity beats that of 95% of random groups of the same size.

    The groups are of treated wells that agree in `within`, and pairs of true replicates in them do not count. They
    share values of `matched` as the real groups do: by default the plate, and for a position-matched null the well.
    Where only replicates share such a value there is no such null, and no call. Controls take no part.
    """
    rows, measure, random = Rows.of(table), find_metric(metric), np.random.default_rng(seed)
    values, groups = measure.prepare(rows.values), rows.treatments(treatment, rows.mask(controls))
    if matched is None:
        matched = [PLATE] if PLATE in rows.metadata.columns else []
    places, contexts = rows.codes(matched, blank_is_value=True), rows.codes(within, blank_is_value=True)
    observed, threshold, p = np.full((3, groups.max() + 1), np.nan)
    nulls = [pl.DataFrame(schema=NULL)]
    for treated in members(np.where((groups >= 0) & np.isfinite(values).all(axis=1), contexts, -1)).values():
        by_size: dict[int, list[Indices]] = {}
        for group, own in members(groups[treated]).items():
            if len(own) > 1:
                wells = at_most(treated[own], _MOST_WELLS, random)
                by_size.setdefault(len(wells), []).append(wells)
                similarity = measure.between(values[wells], values[wells])
                observed[group] = np.median(similarity[np.triu_indices(len(wells), 1)])
        if not by_size:
            continue
        pool = _pool(treated, by_size, places, random)
        similarity = measure.between(values[pool], values[pool])
        for size, real in by_size.items():
            patterns = Counter(sharing(places[wells]) for wells in real)
            null = _null(similarity, groups[pool], places[pool], patterns, random)
            if len(null) >= _FEWEST_DRAWS:
                tested = groups[[wells[0] for wells in real]]
                threshold[tested], p[tested] = np.quantile(null, 1 - LEVEL), p_value(observed[tested], null)
                nulls.append(pl.DataFrame({"wells": size, "similarity": null}, schema=NULL))
    found = pl.DataFrame({"replicate_similarity": observed, "null_threshold": threshold, "replicating_p": p})
    found = found.fill_nan(None).with_columns(replicating=pl.col("replicating_p") <= LEVEL)
    return Replicating(rows.keys(treatment, groups).with_columns(found), pl.concat(nulls))


def _pool(treated: Indices, by_size: dict[int, list[Indices]], places: Indices, random: np.random.Generator) -> Indices:
    """A sample small enough to compare all with all, with room for a group like each real one."""
    examples = {sharing(places[wells]): wells for real in by_size.values() for wells in real}
    return np.unique(np.concatenate([at_most(treated, _LARGEST_POOL, random), *examples.values()]))


def _null(
    similarity: Matrix,
    groups: Indices,
    places: Indices,
    patterns: Counter[tuple[int, ...]],
    random: np.random.Generator,
) -> Matrix:
    """Median similarities of random groups, with each pattern of shared places as often as real groups have it."""
    shares = {pattern: -(-_DRAWS * count // patterns.total()) for pattern, count in patterns.items()}
    drawn = np.concatenate([groups_like(places, pattern, draws, random).T for pattern, draws in shares.items()])
    left, right = (drawn[:, side] for side in np.triu_indices(drawn.shape[1], 1))
    strangers, together = groups[left] != groups[right], places[left] == places[right]
    fair = strangers.any(axis=1) & ((strangers & together).any(axis=1) == together.any(axis=1))
    if fair.mean() < 0.25:
        return np.empty(0)
    pairs = np.sort(np.where(strangers, similarity[left, right], np.inf)[fair], axis=1)
    counts, each = strangers[fair].sum(axis=1), np.arange(len(pairs))
    return np.asarray((pairs[each, (counts - 1) // 2] + pairs[each, counts // 2]) / 2)
