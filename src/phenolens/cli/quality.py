"""The commands that flag, exclude and restore fields and cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import phenolens
from phenolens.cli.options import Seed, StudyFolder
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner

if TYPE_CHECKING:
    from phenolens.study.overview import Overview

Labels = Annotated[Path | None, typer.Option(metavar="TABLE", help="Examples, with a column 'quality': good or bad.")]
Model = Annotated[str, typer.Option(metavar="KIND", help="The classifier that learns from the labels.")]
_STOPPED = "Stopped; the study is unchanged."


def exclude_fields(
    study: StudyFolder,
    flagged: Annotated[bool, typer.Option("--flagged", help="Those that a run flags as outlying.")] = False,
    where: Annotated[
        list[str] | None, typer.Option(metavar="THRESHOLD", help="As 'PercentMaximal_DNA > 0.5'. May be repeated.")
    ] = None,
    labels: Labels = None,
    model: Model = "forest",
    seed: Seed = 0,
) -> None:
    """Exclude bad fields by their flags, by thresholds or by a classifier."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.exclude_fields(
            study, flagged=flagged, where=where or (), labels=labels, model=model, seed=seed, runner=runner
        )
    _print(overview)


def lost_cells(
    study: StudyFolder,
    dna: Annotated[str | None, typer.Option(metavar="A,B", help="Each cycle's DNA channel. Default: by name.")] = None,
    below: Annotated[float, typer.Option(metavar="SHARE", help="Lost is under this share of the usual signal.")] = 0.5,
    action: Annotated[str, typer.Option(metavar="WHAT", help="flag or exclude.")] = "flag",
) -> None:
    """Flag or exclude cells whose DNA signal is lost between cycles."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.find_lost_cells(study, dna=dna, below=below, action=action, runner=runner)
    _print(overview)


def outliers(
    study: StudyFolder,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="z (default), boxplot, mahalanobis, regression or classifier.")
    ] = None,
    using: Annotated[
        str | None, typer.Option(metavar="A,B", help="Features; * matches anything. Regression explains the first.")
    ] = None,
    limit: Annotated[
        float | None, typer.Option(metavar="X", help="A robust z (5), or box plot whiskers (1.5).")
    ] = None,
    labels: Labels = None,
    model: Model = "forest",
    action: Annotated[str, typer.Option(metavar="WHAT", help="flag, exclude or winsorise.")] = "flag",
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Of the rule and its column.")] = "Outlier",
    seed: Seed = 0,
) -> None:
    """Flag, exclude or Winsorise outlying cells. Take care: they may be the phenotype."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.find_outliers(
            study,
            method,
            using=using,
            limit=limit,
            labels=labels,
            model=model,
            action=action,
            name=name,
            seed=seed,
            runner=runner,
        )
    _print(overview)


def restore(
    study: StudyFolder,
    rules: Annotated[list[str] | None, typer.Argument(metavar="[RULE...]", help="Default: all of them.")] = None,
) -> None:
    """Take back exclusions and Winsorising."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.restore(study, rules, runner=runner)
    _print(overview)


def print_fields(overview: "Overview", *, everything: bool = False) -> None:
    print_problems("Fields excluded", overview.checks.excluded_fields, everything=everything)
    print_problems("Fields flagged, but kept", overview.checks.flagged_fields, everything=everything)


def _print(overview: "Overview") -> None:
    print_facts(
        overview.checks.facts()
        | {"Cells kept": f"{overview.cells - overview.checks.excluded_cells:,} of {overview.cells:,}"}
    )
    print_fields(overview)
    print_problems("Problems", overview.checks.problems)
