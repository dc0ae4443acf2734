"""Compounds compared whatever their doses. Each function takes a row per compound and dose, normalised to controls."""

import numpy as np
import polars as pl

from phenolens.columns import bare
from phenolens.errors import InputError
from phenolens.profiling.compare.metrics import Metric, find_metric, pairwise
from phenolens.profiling.compare.rows import Columns, Rows, Source, members
from phenolens.profiling.compare.similarity import square_table
from phenolens.profiling.table import as_profiles


def maximum_correlation(table: Source, compound: Columns, *, metric: str | Metric = "pearson") -> pl.DataFrame:
    """For each two compounds, the highest similarity of any dose of one to any of the other; or the least distance."""
    rows, measure = Rows.of(table), find_metric(metric)
    compounds = rows.codes(compound)
    series = list(members(compounds).values())
    values, starts = measure.prepare(rows.values), np.cumsum([0, *map(len, series[:-1])])
    ordered = values[np.concatenate(series)]
    best = np.array([np.fmax.reduceat(np.fmax.reduce(measure.between(values[own], ordered)), starts) for own in series])
    return square_table(rows.keys(compound, compounds), np.abs(best) if measure.is_distance else best)


def titration_invariant(table: Source, compound: Columns, dose: str, *, window: int = 3) -> pl.DataFrame:
    """For each two compounds, the best correlation of `window` successive doses of each (Perlman et al. 2004).

    A window is its doses' profiles end to end, so a more potent twin matches at a shift. A compound with fewer
    doses has no score.
    """
    rows = Rows.of(table)
    compounds, typed = rows.codes(compound), rows.metadata[rows.find(dose)[0]]
    doses = typed.cast(pl.Float64, strict=False)
    if (wrong := doses.is_null() & pl.Series(compounds >= 0)).any():
        raise InputError(f"'{typed.filter(wrong)[0] or ''}' in {bare(typed.name)} is not a dose. Write plain numbers.")
    if window < 1:
        raise InputError(f"A window of {window} doses is empty. Give 1 or more.")
    windows, owners = [], []
    for own in members(compounds).values():
        if doses.gather(own).is_duplicated().any():
            raise InputError("A compound has several rows at one dose. Make a consensus of the replicates first.")
        series = rows.values[own[doses.gather(own).arg_sort().to_numpy()]]
        found = [series[start : start + window].ravel() for start in range(len(own) - window + 1)]
        found = found or [np.full(window * series.shape[1], np.nan)]
        windows += found
        owners += [own[0]] * len(found)
    return maximum_correlation(Rows(rows.metadata[owners], np.array(windows), []), compound)


def informative_doses(
    consensus: pl.DataFrame,
    treatments: pl.DataFrame,
    *,
    least_viability: float = 0.3,
    least_agreement: float | None = None,
    compound: str | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A result's `consensus` without inactive and toxic doses; and the `treatments` left out, with a `reason`.

    Viability is the cell count as a share of the controls'. A dose that could not be tested or counted stays.
    With `least_agreement`, a `compound` goes altogether if its remaining doses' median correlation is lower.
    """
    if consensus.height != treatments.height:
        raise InputError("The two tables have different rows. Give the consensus and the treatments of one result.")
    toxic, inactive = pl.col("viability") < least_viability, ~pl.col("active")
    judged = treatments.with_columns(
        reason=pl.when(toxic).then(pl.lit("toxic")).when(inactive).then(pl.lit("inactive"))
    )
    if least_agreement is not None:
        if compound is None:
            raise InputError("least_agreement compares a compound's doses. Name the compounds' column as `compound`.")
        rows, inconsistent = Rows.of(as_profiles(consensus)), np.zeros(consensus.height, np.bool_)
        for own in members(np.where(judged["reason"].is_null(), rows.codes(compound), -1)).values():
            pairs = pairwise(rows.values[own], "pearson")[np.triu_indices(len(own), 1)]
            inconsistent[own] = len(pairs) > 0 and np.median(pairs) < least_agreement
        judged = judged.with_columns(
            reason=pl.when(pl.Series(inconsistent)).then(pl.lit("inconsistent")).otherwise("reason")
        )
    return consensus.filter(judged["reason"].is_null()), judged.drop_nulls("reason")
