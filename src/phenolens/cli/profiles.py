"""Profiling."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Seed, Workers
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.profiling.settings import ProfileSettings


def profile(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="STUDY|TABLE...", help="A study, or tables of cells or of wells.", show_default=False),
    ],
    *,
    settings: ProfileSettings,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A folder for the tables and the report.")
    ],
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a profile of each well, and find which treatments act and which are alike."""
    with terminal_runner(workers, scheduler) as runner:
        result = phenolens.profile(paths, settings, output=output, seed=seed, runner=runner)
    print_facts(result.facts())
    print_problems("Problems", result.all_problems, everything=True)
