"""Whether replicates differ by where they lay or by how many cells they have, which no treatment should decide."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import PLATE, WELL
from phenolens.profiling.assess.draws import p_value
from phenolens.profiling.compare.metrics import Matrix
from phenolens.profiling.compare.rows import Columns, Rows, Source
from phenolens.profiling.table import Indices, group_sums
from phenolens.wells import parse_well

SCHEMA = {"factor": pl.String, "share": pl.Float64, "chance": pl.Float64, "p": pl.Float64, "wells": pl.Int64}

_SHUFFLES, _MOST_WELLS, _MOST_FEATURES = 199, 2_000, 128


def confounding(
    table: Source,
    treatment: Columns,
    controls: str | ArrayLike | None = None,
    *,
    within: Columns = (),
    batch: str | None = None,
    cells: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """A row per `factor`: the `share` of the variance among replicates that it explains, that by `chance`, and `p`.

    The factors are the batch, plate, row, column and position, and a line in the logarithm of the `cells` column.
    Controls that agree in `within` are replicates. Chance is the mean over shuffles among replicates. A factor in
    which no replicates differ has no row: it cannot be told from the treatment. Large tables are sampled to 2,000
    wells, and projected at random on 128 dimensions.
    """
    rows, random = Rows.of(table), np.random.default_rng(seed)
    is_control = rows.mask(controls)
    groups = rows.treatments(treatment, is_control)
    groups = np.where(is_control, groups.max() + 1 + rows.codes(within, blank_is_value=True), groups)
    groups[~np.isfinite(rows.values).all(axis=1)] = -1
    chosen = np.flatnonzero((groups >= 0) & (np.bincount(groups + 1)[groups + 1] > 1))
    chosen = random.permutation(chosen)
    chosen = chosen[np.argsort(random.permutation(groups.max() + 1)[groups[chosen]], kind="stable")][:_MOST_WELLS]
    if not len(chosen):
        return pl.DataFrame(schema=SCHEMA)
    rows, groups = rows.take(chosen), np.cumsum(np.diff(groups[chosen], prepend=-1) != 0) - 1
    values = rows.values
    if values.shape[1] > _MOST_FEATURES:
        values = values @ random.standard_normal((values.shape[1], _MOST_FEATURES))
    residuals = _about_groups(values, groups)
    shuffles = [np.argsort(groups + random.random(len(groups))) for _ in range(_SHUFFLES)]
    found, total = [], (residuals**2).sum()
    for name, factor in _factors(rows, groups, batch, cells):
        if total > 0 and np.diff(factor)[np.diff(groups) == 0].any():
            share = _explained(residuals, factor) / total
            null = np.array([_explained(residuals, factor[order]) for order in shuffles]) / total
            if null.min() < 1 - 1e-9:  # With a level for each well, a factor explains everything.
                found.append((name, share, null.mean(), float(p_value(share, null)), len(groups)))
    return pl.DataFrame(found, schema=SCHEMA, orient="row")


def _factors(rows: Rows, groups: Indices, batch: str | None, cells: str | None) -> Iterator[tuple[str, np.ndarray]]:
    """Codes of levels, or for the cell count floats."""
    if batch is not None:
        yield "batch", rows.codes(batch, blank_is_value=True)
    if PLATE in rows.metadata.columns:
        yield "plate", rows.codes(PLATE, blank_is_value=True)
    if WELL in rows.metadata.columns:
        places = np.array([parse_well(text or "") or (0, 0) for text in rows.metadata[WELL]])
        yield from (("row", places[:, 0]), ("column", places[:, 1]))
        if len(np.unique(positions := rows.codes(WELL, blank_is_value=True))) < len(positions):
            yield "position", positions
    if cells is not None:
        counts = rows.metadata[rows.find(cells)[0]].cast(pl.Float64, strict=False).log1p().fill_nan(None)
        if counts.count():
            yield "cell count", _about_groups(counts.fill_null(strategy="mean").to_numpy()[:, None], groups)[:, 0]


def _about_groups(values: Matrix, groups: Indices) -> Matrix:
    return np.asarray(values - (group_sums(values, groups) / np.bincount(groups)[:, None])[groups])


def _explained(residuals: Matrix, factor: np.ndarray) -> float:
    """The sum of squares of the levels' means, or of a line."""
    if factor.dtype.kind == "f":
        return float(((factor @ residuals) ** 2).sum() / (factor @ factor))
    return float(((group_sums(residuals, factor) ** 2).sum(axis=1) / np.maximum(np.bincount(factor), 1)).sum())
