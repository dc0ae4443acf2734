"""The commands that flag, exclude and restore fields and cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import phenolens
from phenolens.cli.options import Seed, StudyFolder
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.pipeline.settings import EXAMPLES_MODEL

if TYPE_CHECKING:
    from phenolens.study.overview import Overview

Examples = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Examples to learn from, with a column 'quality' that says good or bad."),
]
Model = Annotated[
    str, typer.Option(metavar="KIND", help="The classifier that learns from --examples, such as logistic.")
]
_STOPPED = "Stopped; the study is unchanged."


def exclude_fields(
    study: StudyFolder,
    flagged: Annotated[bool, typer.Option("--flagged", help="Exclude the fields that run has flagged.")] = False,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="THRESHOLD",
            help="Exclude the fields for which this holds, such as 'PercentMaximal_DNA > 0.5'. May be repeated.",
        ),
    ] = None,
    examples: Examples = None,
    model: Model = EXAMPLES_MODEL,
    seed: Seed = 0,
) -> None:
    """Exclude bad fields by their flags, by thresholds or by a classifier."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.exclude_fields(
            study, flagged=flagged, where=where or (), examples=examples, model=model, seed=seed, runner=runner
        )
    _print(overview)


def lost_cells(
    study: StudyFolder,
    dna: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Each cycle's DNA channel, in order. Default: found by their names."),
    ] = None,
    below: Annotated[
        float, typer.Option(metavar="SHARE", help="A cell is lost if its DNA falls under this share of the usual.")
    ] = 0.5,
    action: Annotated[str, typer.Option(metavar="WHAT", help="What to do with lost cells: flag or exclude.")] = "flag",
) -> None:
    """Flag or exclude cells whose DNA signal is lost between cycles."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.find_lost_cells(study, dna=dna, below=below, action=action, runner=runner)
    _print(overview)


def outliers(
    study: StudyFolder,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help="z, boxplot, mahalanobis, regression or classifier. Default: z, or classifier with --examples.",
        ),
    ] = None,
    using: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The features to judge by, where * matches anything. A regression explains the first by the rest. "
            "Default: all that describe the cell or, of CellProfiler's, the areas and mean intensities.",
        ),
    ] = None,
    limit: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="How far out an outlier lies. Default: a robust z of 5, or whiskers of 1.5 for boxplot."
        ),
    ] = None,
    examples: Examples = None,
    model: Model = EXAMPLES_MODEL,
    action: Annotated[
        str, typer.Option(metavar="WHAT", help="What to do with outliers: flag, exclude or winsorise.")
    ] = "flag",
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name of the rule and of its column.")
    ] = "Outlier",
    seed: Seed = 0,
) -> None:
    """Flag, exclude or Winsorise outlying cells. Take care: they may be the phenotype."""
    with terminal_runner(None, if_stopped=_STOPPED) as runner:
        overview = phenolens.find_outliers(
            study,
            method,
            using=using,
            limit=limit,
            examples=examples,
            model=model,
            action=action,
            name=name,
            seed=seed,
            runner=runner,
        )
    _print(overview)


def restore(
    study: StudyFolder,
    rules: Annotated[
        list[str] | None, typer.Argument(metavar="[RULE...]", help="The rules to take back. Default: all of them.")
    ] = None,
) -> None:
    """Take back rules of quality control, with their exclusions and Winsorising."""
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
