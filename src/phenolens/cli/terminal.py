"""Progress on stderr and results on stdout."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import typer

from phenolens.display import aligned
from phenolens.errors import Problem
from phenolens.tasks.cluster import on_cluster
from phenolens.tasks.progress import TerminalProgress
from phenolens.tasks.runner import Runner, available_cores

_SHOWN_PROBLEMS = 12


@contextmanager
def terminal_runner(
    workers: int | None, scheduler: str | None = None, *, if_stopped: str = "Stopped."
) -> Iterator[Runner]:
    progress = TerminalProgress()
    runner = Runner(available_cores() if workers is None else workers, progress, processes=True)
    try:
        if scheduler is None:
            yield runner
        else:
            here = replace(runner, workers=min(runner.workers, available_cores()))
            with on_cluster(scheduler, here, slots=workers) as spread:
                yield spread
    except KeyboardInterrupt:
        progress.note(if_stopped)
        raise typer.Exit(130) from None


def print_facts(facts: Mapping[str, str]) -> None:
    if facts:
        typer.echo(aligned(facts))


def print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)


def print_problems(heading: str, problems: Sequence[Problem], *, everything: bool = False) -> None:
    if not problems:
        return
    typer.echo(f"{heading} ({len(problems):,}):")
    shown = problems if everything else problems[:_SHOWN_PROBLEMS]
    for problem in shown:
        typer.echo(f"  {problem}")
    if len(shown) < len(problems):
        typer.echo(f"  and {len(problems) - len(shown):,} more, which `phenolens info --all` lists")
