"""Training a classifier of cells, and applying it."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_warnings, terminal_runner
from phenolens.phenotyping.classifying.settings import Training


def train(
    study: StudyFolder,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder.")],
    settings: Training,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn classes from labelled cells, and report how well."""
    with terminal_runner(workers, scheduler) as runner:
        trained = phenolens.train(study, settings, output, runner=runner)
    print_facts(trained.facts())
    print_warnings(trained.findings.notices)


def classify(
    study: StudyFolder,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `train` wrote.", show_default=False)],
    *,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="A name for the labelling that is made.")],
    within: Annotated[
        str | None, typer.Option(metavar="NODE", help="Classify only this node's cells. Default: all.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Give cells a model's classes, with probabilities."""
    with terminal_runner(workers, scheduler) as runner:
        classified = phenolens.classify(study, model, name, within=within, runner=runner)
    print_facts(classified.facts())
    print_warnings(classified.warnings)
