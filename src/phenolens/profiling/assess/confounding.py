"""Whether replicates differ by where they lay or by how many cells they have, which no treatment should decide."""

from collections.abc import Collection, Iterable, Iterator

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
FACTORS = ("batch", "plate", "row", "column", "position", "cell count")

_SHUFFLES, _MOST_WELLS, _MOST_FEATURES = 199, 2_000, 128


def confounding(
    table: Source,
    treatment: Columns,
    controls: str | ArrayLike | None = None,
    *,
    within: Columns = (),
    batch: str | None = None,
    cells: str | None = None,
    untested: Collection[str] = (),
    seed: int = 0,
) -> pl.DataFrame:
    """A row per `factor`: the `share` of the variance among replicates that it explains, that by `chance`, and `p`.

    The factors are the batch, plate, row, column and position, and a line in the logarithm of the `cells` column.
    Controls that agree in `within` are replicates. Chance is the mean over shuffles among replicates. A factor in
    which no replicates differ has no row: it cannot be told from the treatment. Large tables are sampled to 2,000
    wells, and projected at random on 128 dimensions. Factors named in `untested` get only their share.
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
    total, among_replicates = (residuals**2).sum(), np.diff(groups) == 0
    factors = {
        name: factor
        for name, factor in _factors(rows, groups, batch, cells)
        if total > 0 and np.diff(factor)[among_replicates].any()
    }
    shares = {name: each[0] / total for name, each in _explained(residuals, factors, [slice(None)]).items()}
    shuffles = (np.argsort(np.argsort(groups + random.random(len(groups)))) for _ in range(_SHUFFLES))
    nulls = _explained(residuals, {name: each for name, each in factors.items() if name not in untested}, shuffles)
    found: list[tuple[object, ...]] = []
    for name, share in shares.items():
        if name in untested:
            found.append((name, share, None, None, len(groups)))
        elif (null := nulls[name] / total).min() < 1 - 1e-9:  # With a level for each well, a factor explains all.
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


def _explained(
    residuals: Matrix, factors: dict[str, np.ndarray], orders: Iterable[Indices | slice]
) -> dict[str, Matrix]:
    """Each factor's sum of squares, of its levels' means or of a line, with the wells in each of these orders.

    It is the squared length of a projection, so one product with all the factors' unit vectors gives them all.
    """
    from scipy.sparse import csr_array

    if not factors:
        return {}
    levels, weights = zip(*map(_unit_vectors, factors.values()), strict=True)
    starts = np.cumsum([0, *(own.max() + 1 for own in levels)])[:-1]
    places = (np.array(levels) + starts[:, None]).ravel(), np.tile(np.arange(len(residuals)), len(factors))
    vectors = csr_array((np.concatenate(weights), places))
    squares = [np.vecdot(along := vectors @ residuals[order], along) for order in orders]
    return dict(zip(factors, np.add.reduceat(squares, starts, axis=1).T, strict=True))


def _unit_vectors(factor: np.ndarray) -> tuple[Indices, Matrix]:
    """Which vector each well is part of, and with what weight. A line has one vector, and so has each level."""
    if factor.dtype.kind == "f":
        return np.zeros(len(factor), np.intp), factor / np.linalg.norm(factor)
    return factor, 1 / np.sqrt(np.bincount(factor)[factor])
