"""What the reader must know before trusting an experiment's results."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from phenolens.columns import PLATE, WELL, bare
from phenolens.errors import Problem, counted, listing
from phenolens.profiling.compare.rows import Rows
from phenolens.profiling.design import IS_CONTROL, NAME, Design
from phenolens.profiling.fitted import Fit
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.steps.normalising import Normalise

_MOST, _FEW_FEATURES = 0.5, 3
_FEW_CONTROLS, _BLOWN_UP = 12, 5


def lost_wells(ledger: Ledger) -> Iterator[Problem]:
    for _, kind, reason, number, subjects in ledger.summary().iter_rows():
        if kind == "well":
            yield Problem(f"{counted(number, 'well')} left out", f"each {reason} ({listing(subjects, 3)})")


def unsteady(fit: Fit) -> Iterator[Problem]:
    """Of a few controls, some feature's spread is always far too small by chance, and on each plate another's."""
    wells = fit.profiles.metadata
    controls = int(np.median(wells.group_by(PLATE).agg(pl.sum(IS_CONTROL))[IS_CONTROL]))
    if controls >= _FEW_CONTROLS:
        return
    for each in fit.fitted.steps:
        step = each.step
        if not isinstance(step, Normalise) or step.scale != "plate" or step.on != "controls" or not each.state:
            continue
        spreads = each.state["spreads"][each.state["reasons"] == ""]
        spreads = spreads[(spreads > 0).all(axis=1)]
        if (
            spreads.size
            and (fold := np.median((np.median(spreads, axis=1)[:, None] / spreads).max(axis=0))) > _BLOWN_UP
        ):
            yield Problem(
                f"Too few controls for the recipe {fit.fitted.name}",
                f"it divides by the spread of a plate's {controls}, which by chance blows up some feature "
                f'{fold:.0f}-fold on a typical plate. Use the default recipe, or normalise with scale = "pooled"',
            )


def dominating(wells: Rows) -> Iterator[Problem]:
    """A feature that hardly varies in the controls can swamp the rest."""
    squares = np.nansum(wells.values**2, axis=0)
    largest = np.argsort(-squares)[:_FEW_FEATURES]
    if len(squares) >= 20 * _FEW_FEATURES and squares[largest].sum() > _MOST * squares.sum():
        names, share = listing(wells.features[column] for column in largest), squares[largest].sum() / squares.sum()
        yield Problem(
            "A few features swamp the rest",
            f"{names} make up {share:.0%} of the profiles. A cap or transform step in the --recipe evens them out",
        )


def untested(treatments: pl.DataFrame, rate: float, *, pooled: bool) -> Iterator[Problem]:
    """`pooled` says that compounds were tested across their doses instead."""
    if (single := treatments.filter(pl.col("wells") == 1)[NAME]).len():
        instead = "tested only with its compound's other doses" if pooled else f"not tested ({listing(single, 3)})"
        yield Problem(
            f"{counted(len(single), 'treatment')} with a single well", f"each has an effect size, but is {instead}"
        )
    if (alone := treatments.filter(pl.col("wells") > 1, pl.col("p").is_null())[NAME]).len():
        text = f"that needs complete profiles, and 3 controls or more on a plate ({listing(alone, 3)})"
        yield Problem(f"{counted(len(alone), 'treatment')} not tested for activity", text)
    if (hopeless := treatments.filter(pl.col("smallest_p") > rate)).height:
        yield Problem(
            f"{counted(hopeless.height, 'treatment')} cannot be called active",
            f"with so few replicates and controls, even a perfect score has p = "
            f"{hopeless['smallest_p'].to_numpy().min():.2g} or more ({listing(hopeless[NAME], 3)})",
        )


def unscored(treatments: pl.DataFrame, design: Design, plates: int) -> Iterator[Problem]:
    if (truth := design.truth) is None:
        return
    if (unknown := treatments.filter(pl.col(truth).is_null())[NAME]).len():
        subject = f"{counted(len(unknown), 'treatment')} with no {bare(truth)}"
        yield Problem(subject, f"not scored, but given that of the nearest known treatment ({listing(unknown, 3)})")
    if not treatments["nsc"].count():
        yield Problem("No score for mechanisms (NSC)", "no two compounds share a mechanism")
    elif design.batch is None:
        way_out = "name the column of the plates that were run together with --batch"
        yield Problem("No score across batches (NSCB)", way_out if plates > 1 else "it needs plates of several batches")
    elif not treatments["nscb"].count():
        yield Problem(
            "No score across batches (NSCB)",
            f"no two compounds share a mechanism without sharing their {bare(design.batch)}",
        )


def confounded(wells: pl.DataFrame, confounding: pl.DataFrame, matched: float | None) -> Iterator[Problem]:
    """`matched` is percent replicating against a position-matched null."""
    for row in confounding.filter("warning").to_dicts():
        text = f"it explains {row['after']:.0%} of the variance among replicates, against {row['chance']:.0%} by chance"
        yield Problem(f"Confounding by {row['factor']}", text)
    replicated = wells.filter(~pl.col(IS_CONTROL), pl.len().over(NAME) > 1).group_by(NAME)
    places = replicated.agg(pl.len(), pl.n_unique(PLATE, WELL), rows=pl.col(WELL).str.head(-2).n_unique())
    if (places[WELL] < places["len"]).sum() > _MOST * places.height:
        found = (
            "A position hardly ever holds another treatment, so there is no position-matched null"
            if matched is None
            else f"Against a position-matched null, {matched:.0f}% replicate"
        )
        yield Problem("Replicates lie in the same well of each plate", f"position can pass for an effect. {found}")
    elif (places["rows"] == 1).sum() > _MOST * places.height and wells[WELL].str.contains("^[A-Z]+[0-9]{2}$").all():
        yield Problem("Replicates mostly lie in one row", "a difference between rows can pass for an effect")
    if wells[PLATE].n_unique() > 1 and (places[PLATE] == 1).sum() > _MOST * places.height:
        yield Problem("Replicates mostly share one plate", "nothing shows that an effect holds on another")
