"""Spatial and cohort read-outs."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Seed, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.tissue.settings import SpatialSettings


def spatial(
    study: StudyFolder,
    *,
    classes: Annotated[str, typer.Option(metavar="NAME", help="The labelling, or column of classes, to read out.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for tables and report.")],
    settings: SpatialSettings,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Also keep the neighbourhoods as this labelling.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Count classes, measure who lies beside whom, and compare patients."""
    with terminal_runner(workers, scheduler) as runner:
        result = phenolens.spatial(study, classes, settings, output=output, name=name, seed=seed, runner=runner)
    print_facts(result.facts())
    print_problems("Left out", result.problems, everything=True)
