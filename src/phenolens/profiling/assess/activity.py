"""Whether a treatment differs from the controls, and by how much."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from phenolens.columns import PLATE
from phenolens.profiling.assess.average_precision import AP, average_precision
from phenolens.profiling.assess.draws import groups_at, groups_like, p_value, sharing
from phenolens.profiling.compare.metrics import Matrix, Metric, find_metric
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.table import Indices
from phenolens.stats.rank_tests import q_values
from phenolens.stats.sampling import at_most

_ENOUGH_ARRANGEMENTS = 200
_MOST_CONTROLS, _MOST_WELLS = 200, 24
_DRAWS = (499, 9_999)
"""The second number is spent only where the first leaves a small p."""


def activity(
    table: Source,
    treatment: Columns,
    controls: str | ArrayLike,
    *,
    within: Columns = (),
    batch: str | None = None,
    metric: str | Metric = "cosine",
    seed: int = 0,
) -> pl.DataFrame:
    """A row per treatment: `map`, the mean average precision of its wells against the controls, `p`, `smallest_p`, `q`.

    `controls` is `COL=VAL` or a mask. They must not be those that the table was normalised on: such wells are nearer
    to the origin than any other, so that everything would look active. Only those that agree in `within` count.

    The test swaps the treatment's wells with controls of the same plates. If that gives under 200 arrangements, other
    plates of the batch stand in, and then any. `smallest_p` is what a perfect score could reach.
    """
    rows, measure, random = Rows.of(table), find_metric(metric), np.random.default_rng(seed)
    is_control, values = rows.mask(controls), measure.prepare(rows.values)
    known, contexts = np.isfinite(values).all(axis=1), rows.codes(within, blank_is_value=True)
    groups = rows.treatments(treatment, is_control)
    plates = rows.codes([PLATE] if PLATE in rows.metadata.columns else [], blank_is_value=True)
    batches = rows.codes(batch or (), blank_is_value=True)
    design = pl.DataFrame({"group": pl.Series(groups).replace(-1, None), "control": is_control, "context": contexts})
    taking_part = Rows(design, np.asarray(values, np.float64)).take(is_control | (groups >= 0))
    precisions = average_precision(
        taking_part, pos_sameby="group", neg_sameby="context", neg_diffby="control", metric=Metric(measure.between)
    )
    scores = precisions.drop_nulls("group").group_by("group").agg(pl.mean(AP)).sort("group")[AP]
    references = members(np.where(is_control & known, contexts, -1))
    p, smallest = np.full((2, len(scores)), np.nan)
    for group, wells in members(np.where(known, groups, -1)).items():
        if len(wells) > 1 and (reference := references.get(contexts[wells[0]])) is not None:
            wells = at_most(wells, _MOST_WELLS, random)
            pool, anywhere = _pool(wells, reference, plates, batches, random)
            places = np.unique(plates[pool], return_inverse=True)[1]
            pooled = values[pool]
            similarity = measure.between(pooled, pooled)
            p[group], smallest[group] = _swap_test(similarity, places, len(wells), anywhere, random)
    found = pl.DataFrame({"map": scores, "p": p, "smallest_p": smallest, "q": q_values(p)})
    return rows.keys(treatment, groups).with_columns(found.fill_nan(None))


def effect_size(table: Source, treatment: Columns, controls: str | ArrayLike, *, within: Columns = ()) -> pl.DataFrame:
    """A row per treatment: how far its mean lies from the controls', in the controls' own spread.

    It is Glass's delta for many features: 1 is as far as a typical control well lies. The distance that the means of
    so few wells would have by chance is taken off, so a single well has one too. Missing with under two controls.

    >>> wells = pl.DataFrame({"Metadata_drug": ["no", "no", "no", "a"], "Area": [-1.0, 0, 1, 10]})
    >>> effect_size(wells, "drug", "drug=no")["effect_size"].round(2).to_list()
    [9.93]
    """
    rows = Rows.of(table)
    is_control, known = rows.mask(controls), np.isfinite(rows.values).all(axis=1)
    groups, contexts = rows.treatments(treatment, is_control), rows.codes(within, blank_is_value=True)
    references = {
        context: (rows.values[wells].mean(axis=0), rows.values[wells].var(axis=0, ddof=1).sum(), len(wells))
        for context, wells in members(np.where(is_control & known, contexts, -1)).items()
        if len(wells) > 1
    }
    sizes = np.full(groups.max() + 1, np.nan)
    for group, wells in members(np.where(known, groups, -1)).items():
        centre, variance, count = references.get(contexts[wells[0]], (0, 0, 0))
        if variance > 0:
            squared = ((rows.values[wells].mean(axis=0) - centre) ** 2).sum() / variance
            sizes[group] = math.sqrt(max(squared - 1 / len(wells) - 1 / count, 0))
    return rows.keys(treatment, groups).with_columns(effect_size=pl.Series(sizes).fill_nan(None))


def _pool(
    wells: Indices, controls: Indices, plates: Indices, batches: Indices, random: np.random.Generator
) -> tuple[Indices, bool]:
    """The wells, then the controls to swap them with; and whether other plates may stand in for theirs."""
    on_own = np.isin(plates[controls], plates[wells])
    pool = np.concatenate([wells, at_most(controls[on_own], _MOST_CONTROLS, random)])
    if on_own.all() and len(np.unique(plates[wells])) == 1:
        return pool, False
    if _arrangements(plates[pool], len(wells), anywhere=False) >= _ENOUGH_ARRANGEMENTS:
        return pool, False
    others = controls[~on_own]
    others = others[np.argsort(random.permutation(plates.max() + 1)[plates[others]], kind="stable")]
    for more in others[np.isin(batches[others], batches[wells])], others:
        wider = np.concatenate([pool, more[:_MOST_CONTROLS]])
        if _arrangements(plates[wider], len(wells), anywhere=True) >= _ENOUGH_ARRANGEMENTS:
            break
    return wider, True


def _arrangements(places: Indices, size: int, *, anywhere: bool) -> float:
    """How many groups of a pool lie as its first `size` wells do. With `anywhere`, it is exact for equal plates."""
    sizes = np.bincount(places)
    if not anywhere:
        own, counts = np.unique(places[:size], return_counts=True)
        return float(math.prod(map(math.comb, sizes[own].tolist(), counts.tolist())))
    ways, pattern = 1.0, sharing(places[:size])
    for taken, count in enumerate(pattern):
        roomy = sizes[sizes >= count].tolist()
        ways *= sum(math.comb(each, count) for each in roomy) * (1 - taken / len(roomy))
    return ways / math.prod(math.factorial(pattern.count(count)) for count in set(pattern))


def _swap_test(
    similarity: Matrix, places: Indices, size: int, anywhere: bool, random: np.random.Generator
) -> tuple[float, float]:
    """The p-value of the pool's first `size` wells, and the smallest that there could be."""
    np.fill_diagonal(similarity, -np.inf)
    # The treatment's wells come first, so ties must not be settled by position.
    shuffle = random.permutation(len(places))
    order = shuffle[np.argsort(-similarity[:, shuffle].round(12), axis=1)]
    ranks = np.empty(order.shape, np.int16)
    np.put_along_axis(ranks, order, np.arange(1, len(places) + 1, dtype=np.int16), axis=1)
    observed = _mean_precisions(ranks, np.arange(size)[:, None])[0]
    own, counts = np.unique(places[:size], return_counts=True)
    arrangements = max(_arrangements(places, size, anywhere=anywhere), 1)
    for draws in _DRAWS:
        if anywhere:
            groups = groups_like(places, sharing(places[:size]), draws, random)
        else:
            groups = groups_at(places, own, counts.tolist(), draws, random)
        if (p := float(p_value(observed, _mean_precisions(ranks, groups)))) > 0.08:
            break
    smallest = 1 / min(arrangements, _DRAWS[-1] + 1)
    return max(p, smallest), smallest


def _mean_precisions(ranks: NDArray[np.int16], groups: Indices) -> Matrix:
    """Of each group of (wells, draws), given each well's rank in each one's eyes.

    Counting the mates ahead runs along the draws, which is much faster than sorting every group's few ranks.
    """
    size, sums = len(groups), np.zeros(groups.shape[1])
    for number, well in enumerate(groups):
        of_mates = ranks.take(well * len(ranks) + np.delete(groups, number, axis=0))
        hits = (of_mates[:, None] <= of_mates).view(np.uint8).sum(axis=0, dtype=np.uint8)
        sums += (hits / of_mates.astype(np.float64)).sum(axis=0)
    return sums / (size * (size - 1))
