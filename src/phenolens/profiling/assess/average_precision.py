"""How well a profile retrieves its positives from among negatives (Kalinin et al. 2025), with copairs' columns."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.profiling.assess.draws import p_value
from phenolens.profiling.compare.metrics import Matrix, Metric, find_metric
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.table import Indices
from phenolens.stats.rank_tests import q_values

if TYPE_CHECKING:
    from scipy.sparse import csr_array

AP, NORMALISED, POSITIVES, TOTAL = "average_precision", "normalized_average_precision", "n_pos_pairs", "n_total_pairs"

_PAIRS_AT_ONCE = 2**22
_MOST_QUERIES = 128  # They are compared with all of each other's mates, most of which is wasted.
_FEW_POSITIVES = 5
_TIE = 1e-12  # A matrix product may round equal sums differently.


def average_precision(
    table: Source,
    *,
    pos_sameby: Columns,
    pos_diffby: Columns = (),
    neg_sameby: Columns = (),
    neg_diffby: Columns = (),
    metric: str | Metric = "cosine",
    separator: str | None = None,
) -> pl.DataFrame:
    """The table's metadata, with each row's average precision and its numbers of positive and of all pairs.

    A pair is positive if it agrees in all of `pos_sameby` and differs in all of `pos_diffby`; negative likewise.
    A tie counts against the positive. A blank agrees with nothing. A row with a missing value or no direction takes
    no part, and like one with no positive or no negative it has no precision. With a `separator`, the first of
    `pos_sameby` holds several labels: there is a row for each, and a negative shares none of them.

    >>> wells = pl.DataFrame({"Metadata_drug": list("aabb"), "f": [10, 6, 7, 0], "g": [0, 4, 3, 10]})
    >>> average_precision(wells, pos_sameby="drug", neg_diffby="drug")[AP].round(2).to_list()
    [0.5, 0.5, 0.33, 0.5]
    """
    rows, measure = Rows.of(table), find_metric(metric)
    if not (sameby := rows.find(pos_sameby)):
        raise InputError("Name the columns that positives agree in, as pos_sameby.")
    values = measure.prepare(rows.values)
    known = np.asarray(np.isfinite(values).all(axis=1))
    entries, source, shares = rows, np.arange(len(values)), None
    if separator is not None:
        entries, source, shares = _by_label(rows, sameby[0], separator)
    groups = np.where(known[source], entries.codes(sameby), -1)
    queries = (groups >= 0) & (np.bincount(groups + 1)[groups + 1] > 1)
    unlike = [entries.codes(name, blank_is_value=True) for name in rows.find(pos_diffby)]
    apart = [rows.codes(name, blank_is_value=True) for name in rows.find(neg_diffby)]
    precision, positives, negatives = np.full(len(source), np.nan), *np.zeros((2, len(source)), np.int64)
    for asking, others in _blocks(np.where(known, rows.codes(neg_sameby), -1), apart, source, queries):
        asking, candidates = asking[np.argsort(groups[asking], kind="stable")], values[others]
        step = int(np.clip(_PAIRS_AT_ONCE // max(len(others), np.bincount(groups[asking]).max()), 1, _MOST_QUERIES))
        for chunk in np.split(asking, range(step, len(asking), step)):
            own, mates = source[chunk], np.flatnonzero(np.isin(groups, groups[chunk]))
            not_positive = _agree(unlike, chunk, mates) | (groups[chunk, None] != groups[mates])
            not_negative = _agree(apart, own, others)
            if shares is not None:
                not_negative |= (shares[own] @ shares[others].T).toarray() > 0
            precision[chunk], positives[chunk], negatives[chunk] = _precision(
                np.where(not_positive, -np.inf, measure.between(values[own], values[source[mates]])),
                np.where(not_negative, -np.inf, measure.between(values[own], candidates)),
            )
    total = positives + negatives
    by_chance = _expected_precision(positives, total)
    normalised = np.clip((precision - by_chance) / np.maximum(1 - by_chance, 1e-10), -1, 1)
    found = pl.DataFrame({AP: precision, NORMALISED: normalised, POSITIVES: positives, TOTAL: total})
    return entries.metadata.with_columns(found.fill_nan(None))


def mean_average_precision(
    precisions: pl.DataFrame, by: Columns, *, draws: int = 10_000, seed: int = 0
) -> pl.DataFrame:
    """For each group of `average_precision`'s rows: its mean, `p_value`, `corrected_p_value` and `smallest_p`.

    The null is copairs': random rankings, shared by the rows of a group, which makes it cautious. One that ties with
    the score counts against it, so no p falls below what a perfect score has by chance, `smallest_p`.
    The correction is Benjamini and Hochberg's. `activity` has a permutation test, whose p-values are uniform.
    """
    keys = Rows(precisions, np.empty((precisions.height, 0)), []).find(by)
    scored = precisions.drop_nulls(AP)
    if scored.is_empty():
        raise InputError("No profile has both a positive and a negative. Check the sameby and diffby columns.")
    shape = pl.col(POSITIVES) * 2**32 + pl.col(TOTAL)
    means = (
        scored.group_by(keys).agg(pl.col(AP, NORMALISED).mean().name.prefix("mean_"), shapes=shape.sort()).sort(keys)
    )
    alike: dict[tuple[int, ...], list[int]] = {}
    for row, shapes in enumerate(means["shapes"].to_list()):
        alike.setdefault(tuple(shapes), []).append(row)
    scores, nulls = means[f"mean_{AP}"].to_numpy(), dict[int, Matrix]()
    p, smallest = np.empty((2, means.height))
    for shapes, groups in alike.items():
        nulls |= {each: _random_precisions(*divmod(each, 2**32), draws, seed) for each in set(shapes) - set(nulls)}
        rankings = math.prod(math.comb(*divmod(each, 2**32)[::-1]) for each in set(shapes))
        smallest[groups] = 1 / min(rankings, draws + 1)
        p[groups] = p_value(scores[groups], np.mean([nulls[each] for each in shapes], axis=0))
    p = np.maximum(p, smallest)
    return means.drop("shapes").with_columns(p_value=p, corrected_p_value=q_values(p), smallest_p=smallest)


def _by_label(rows: Rows, column: str, separator: str) -> tuple[Rows, Indices, "csr_array"]:
    """An entry for each label of each row, the entries' rows, and which labels each row has."""
    from scipy.sparse import csr_array

    labels = pl.col(column).str.split(separator).list.eval(pl.element().str.strip_chars().replace("", None))
    long = rows.metadata.with_columns(labels.list.unique(maintain_order=True)).with_row_index("row").explode(column)
    source = long["row"].to_numpy().astype(np.intp)
    entries = Rows(long.drop("row"), np.empty((long.height, 0)), [])
    codes = entries.codes(column)
    return entries, source, csr_array((codes >= 0, (source, codes + 1)), dtype=np.int32)


def _blocks(
    places: Indices, apart: list[Indices], source: Indices, queries: NDArray[np.bool_]
) -> Iterator[tuple[Indices, Indices]]:
    """Queries, and the rows that may be their negatives.

    Those that share the commonest value of a `neg_diffby` column, as all treated wells do against controls, are never
    compared with each other, which saves most of the work.
    """
    crowds = [codes == np.bincount(codes).argmax() for codes in apart]
    crowd = max(crowds, key=np.count_nonzero, default=np.zeros(len(places), np.bool_))
    if np.count_nonzero(crowd) < len(crowd) / 4:
        crowd[:] = False
    others = members(places)
    for place, asking in members(np.where(queries, places[source], -1)).items():
        inside, candidates = crowd[source[asking]], others[place]
        for part in (asking[inside], candidates[~crowd[candidates]]), (asking[~inside], candidates):
            if len(part[0]):
                yield part


def _agree(columns: list[Indices], left: Indices, right: Indices) -> NDArray[np.bool_]:
    """Which pairs are one row twice, or agree in any of the columns."""
    agree = left[:, None] == right if not columns else np.zeros((len(left), len(right)), np.bool_)
    for codes in columns:
        agree |= codes[left, None] == codes[right]
    return np.asarray(agree)


def _precision(positive: Matrix, negative: Matrix) -> tuple[Matrix, Indices, Indices]:
    """Of each row of similarities, in which -inf stands for no pair; with its numbers of positives and negatives."""
    positive.sort(axis=1)
    positives, negatives = (np.count_nonzero(each > -np.inf, axis=1) for each in (positive, negative))
    if not (most := positives.max()):
        return np.full(len(positive), np.nan), positives, negatives
    best = positive[:, -most:]
    limits = best - _TIE
    hits, misses = _reaching(best, limits), _reaching(negative, limits)
    summed = np.where(best > -np.inf, hits / (hits + misses), 0).sum(axis=1)
    return summed / np.where((positives > 0) & (negatives > 0), positives, np.nan), positives, negatives


def _reaching(values: Matrix, limits: Matrix) -> Indices:
    """How many of each row's values reach each of that row's limits. A few limits do not repay sorting."""
    if limits.shape[1] <= _FEW_POSITIVES:
        return np.array([(values >= limit[:, None]).sum(axis=1, dtype=np.int32) for limit in limits.T], np.intp).T
    below = [row.searchsorted(own) for row, own in zip(np.sort(values, axis=1), limits, strict=True)]
    return np.asarray(values.shape[1] - np.array(below))


def _expected_precision(positives: NDArray[np.int64], total: NDArray[np.int64]) -> Matrix:
    """Of a random ranking (Bestgen 2015)."""
    total = np.maximum(total, 2)
    harmonic = np.cumsum(1 / np.arange(1, total.max() + 1))[total - 1]
    return np.asarray(((positives - 1) / (total - 1) * (total - harmonic) + harmonic) / total)


def _random_precisions(positives: int, total: int, draws: int, seed: int) -> Matrix:
    """The negatives between one positive and the next are Dirichlet-multinomial, so no ranking needs shuffling."""
    random = np.random.default_rng([seed, positives, total])
    gaps = random.multinomial(total - positives, random.dirichlet(np.ones(positives + 1), draws))
    hits = np.arange(1, positives + 1)
    return np.asarray((hits / (hits + gaps[:, :-1].cumsum(axis=1))).mean(axis=1))
