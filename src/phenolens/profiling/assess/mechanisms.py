"""Whether a treatment's nearest neighbour has its mechanism (Ljosa et al. 2013)."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from phenolens.columns import bare
from phenolens.errors import InputError
from phenolens.profiling.compare.metrics import Metric, find_metric
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.compare.similarity import nearest
from phenolens.profiling.table import Indices

SEPARATOR = "|"


def nearest_mechanisms(
    table: Source,
    treatment: Columns,
    truth: str,
    controls: str | ArrayLike | None = None,
    *,
    batch: str | None = None,
    within: Columns = (),
    metric: str | Metric = "cosine",
) -> pl.DataFrame:
    """A row per treatment: the mechanism of its nearest neighbour, `nsc_call`, and whether that is right, `nsc`.

    Treatments are the means of their wells. A neighbour has a known mechanism and is not of the same compound, which
    is the first `treatment` column. For `nscb_call` and `nscb` it has no well in the same `batch` either. A treatment
    that no permitted neighbour could get right is not scored. Mechanisms written `a|b` are right if they share one.
    A treatment whose mechanism is not known gets a call too, which is a suggestion.
    """
    wells, measure = Rows.of(table), find_metric(metric)
    groups = wells.treatments(treatment, wells.mask(controls))
    check_truth(wells, groups, truth)
    means = wells.means(groups)
    known = means.metadata[wells.find(truth)[0]]
    labels = [{part.strip() for part in (text or "").split(SEPARATOR)} - {""} for text in known]
    contexts = means.codes(within, blank_is_value=True)
    compounds = means.codes(wells.find(treatment)[0])[:, None]
    rules = {"nsc": [compounds]}
    if batch is not None:
        rules["nscb"] = [compounds, _batches(wells.codes(batch, blank_is_value=True), groups)]
    found = wells.keys(treatment, groups)
    for name, apart in rules.items():
        neighbours, _ = nearest(means.values, contexts, apart, measure, np.array([bool(own) for own in labels]))
        scored = _answerable(labels, contexts, apart) & (neighbours >= 0)
        right = [bool(labels[row] & labels[other]) if scored[row] else None for row, other in enumerate(neighbours)]
        calls = known.gather(pl.Series(neighbours).replace(-1, None)).alias(f"{name}_call")
        found = found.with_columns(calls, pl.Series(name, right, pl.Boolean))
    return found


def check_truth(wells: Rows, groups: Indices, truth: str) -> None:
    column = wells.metadata[wells.find(truth)[0]]
    listed = pl.DataFrame({"group": groups, "truth": column}).filter(pl.col("group") >= 0).group_by("group")
    mixed = listed.agg(pl.col("truth").unique(maintain_order=True)).filter(pl.col("truth").list.len() > 1).sort("group")
    if mixed.height:
        first, second = (value or "" for value in mixed["truth"][0][:2])
        raise InputError(
            f"Wells of one treatment have both '{first}' and '{second}' for {bare(column.name)}. "
            "Correct the plate map, or add the column that tells them apart to --treatment."
        )


def _batches(batches: Indices, groups: Indices) -> Indices:
    """Those of each treatment, padded with -1."""
    own = [np.unique(batches[wells]) for wells in members(groups).values()]
    padded = np.full((len(own), max(map(len, own), default=1)), -1)
    for row, codes in zip(padded, own, strict=True):
        row[: len(codes)] = codes
    return padded


def _answerable(labels: list[set[str]], contexts: Indices, apart: list[Indices]) -> NDArray[np.bool_]:
    """Which rows have a permitted neighbour of their own mechanism."""
    holders: dict[tuple[int, str], list[int]] = {}
    for row, own in enumerate(labels):
        for label in own:
            holders.setdefault((contexts[row], label), []).append(row)
    taken = [
        {(kind, code) for kind, codes in enumerate(apart) for code in codes[row] if code >= 0}
        for row in range(len(labels))
    ]
    return np.array(
        [
            any(taken[row].isdisjoint(taken[other]) for label in own for other in holders[contexts[row], label])
            for row, own in enumerate(labels)
        ],
        np.bool_,
    )
