"""What the reader must know before trusting an experiment's results."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from phenolens.columns import PLATE, WELL, bare
from phenolens.errors import Problem, counted, listing
from phenolens.profiling.compare.rows import Rows
from phenolens.profiling.design import IS_CONTROL, NAME
from phenolens.profiling.ledger import Ledger

_MOST, _FEW_FEATURES = 0.5, 3


def lost_wells(ledger: Ledger) -> Iterator[Problem]:
    for _, kind, reason, number, subjects in ledger.summary().iter_rows():
        if kind == "well":
            yield Problem(listing(subjects, 3), f"{counted(number, 'well')} left out, as each {reason}")


def dominating(wells: Rows) -> Iterator[Problem]:
    """A spread that is small by chance in a plate's few controls blows its feature up."""
    squares = np.nansum(wells.values**2, axis=0)
    largest = np.argsort(-squares)[:_FEW_FEATURES]
    if len(squares) >= 20 * _FEW_FEATURES and squares[largest].sum() > _MOST * squares.sum():
        share = squares[largest].sum() / squares.sum()
        text = f"make up {share:.0%} of the profiles, so the other features hardly count. Try another --recipe"
        yield Problem(listing(wells.features[column] for column in largest), text)


def untested(treatments: pl.DataFrame, rate: float, *, pooled: bool) -> Iterator[Problem]:
    """`pooled` says that compounds were tested across their doses instead."""
    if (single := treatments.filter(pl.col("wells") == 1)[NAME]).len():
        instead = ". Compounds are tested with their doses as replicates" if pooled else ""
        text = f"{counted(len(single), 'treatment')} with a single well: an effect size, but no test{instead}"
        yield Problem(listing(single, 3), text)
    if (alone := treatments.filter(pl.col("wells") > 1, pl.col("p").is_null())[NAME]).len():
        text = "not tested for activity, which needs complete profiles and 3 controls or more on a plate"
        yield Problem(listing(alone, 3), f"{counted(len(alone), 'treatment')} {text}")
    if (hopeless := treatments.filter(pl.col("smallest_p") > rate)).height:
        yield Problem(
            listing(hopeless[NAME], 3),
            f"{counted(hopeless.height, 'treatment')} cannot be called active with so few replicates and controls: "
            f"even a perfect score has p = {hopeless['smallest_p'].min():.2g} or more",  # type: ignore[str-bytes-safe]
        )


def unscored(treatments: pl.DataFrame, truth: str | None) -> Iterator[Problem]:
    if truth is None:
        return
    if (unknown := treatments.filter(pl.col(truth).is_null())[NAME]).len():
        yield Problem(listing(unknown, 3), f"{counted(len(unknown), 'treatment')} with no {bare(truth)}, so not scored")
    if not treatments["nsc"].count():
        yield Problem("--truth", "no two compounds share a mechanism, so there is nothing to score")


def confounded(wells: pl.DataFrame, confounding: pl.DataFrame, matched: float | None) -> Iterator[Problem]:
    """`matched` is percent replicating against a position-matched null."""
    for row in confounding.filter("warning").to_dicts():
        text = f"explains {row['after']:.0%} of the variance among replicates, against {row['chance']:.0%} by chance"
        yield Problem(f"The {row['factor']}", text)
    replicated = wells.filter(~pl.col(IS_CONTROL), pl.len().over(NAME) > 1).group_by(NAME)
    places = replicated.agg(pl.len(), pl.n_unique(PLATE, WELL), rows=pl.col(WELL).str.head(-2).n_unique())
    if (places[WELL] < places["len"]).sum() > _MOST * places.height:
        found = (
            "No other treatments do, so there is no position-matched null"
            if matched is None
            else f"Against a position-matched null, {matched:.0f}% replicate"
        )
        yield Problem("Replicates", f"lie in the same well of each plate, so position can pass for an effect. {found}")
    elif (places["rows"] == 1).sum() > _MOST * places.height and wells[WELL].str.contains("^[A-Z]+[0-9]{2}$").all():
        yield Problem("Replicates", "mostly lie in one row, so a difference between rows can pass for an effect")
    if wells[PLATE].n_unique() > 1 and (places[PLATE] == 1).sum() > _MOST * places.height:
        yield Problem("Replicates", "mostly share one plate, so nothing shows that an effect holds on another")
