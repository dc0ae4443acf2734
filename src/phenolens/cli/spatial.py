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
    labels: Annotated[str, typer.Option(metavar="NAME", help="A labelling, or a column of classes.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the tables and the report.")],
    settings: SpatialSettings,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Keep neighbourhoods as a labelling.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Count classes, measure who lies beside whom, and compare patients."""
    with terminal_runner(workers, scheduler) as runner:
        result = phenolens.spatial(study, labels, settings, output=output, name=name, seed=seed, runner=runner)
    print_facts({"Tables": ", ".join(f"{title}.csv" for title in result.tables), "Report": str(result.report)})
    print_problems("Left out", result.problems, everything=True)
