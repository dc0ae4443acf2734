"""Screens."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Seed, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.screening.settings import ScreenSettings


def screen(
    study: StudyFolder,
    *,
    settings: ScreenSettings,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the tables and the report.")
    ],
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Score the wells of plates, judge the assay, call hits and fit dose curves."""
    with terminal_runner(workers, scheduler) as runner:
        result = phenolens.screen(study, settings, output=output, seed=seed, runner=runner)
    print_facts(result.facts())
    print_problems("Problems", result.problems, everything=True)
