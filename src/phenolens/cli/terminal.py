"""Progress on stderr and results on stdout."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import typer

from phenolens.display import aligned
from phenolens.errors import Problem
from phenolens.tasks.cluster import on_cluster
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Runner, available_cores

_BAR = 24
_SHOWN_PROBLEMS = 12
_WORTH_TELLING = 0.2  # Seconds that a stage must take to get a line.


class TerminalProgress(Progress):
    """One line redrawn in place on a terminal; a line now and then in a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._interval = 0.1 if self._live else 5.0
        self._started = self._shown = time.monotonic()
        self._drawn = 0

    def update(self, title: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self._started = self._shown = now
        if total == 1 or (0 < done < total and now - self._shown < self._interval):
            return
        self._shown = now
        elapsed = now - self._started
        line = f"{title}: {done:,} of {total:,}"
        if done == total:
            if elapsed >= _WORTH_TELLING or self._drawn:
                self.note(f"{line} in {_duration(elapsed)}")
        elif done:
            line += f", about {_duration(elapsed / done * (total - done))} left"
            self._draw(f"[{'#' * (_BAR * done // total):-<{_BAR}}] {line}") if self._live else self.note(line)

    def note(self, message: str) -> None:
        if self._drawn:
            self._draw("")
        typer.echo(message, err=True)

    def _draw(self, line: str) -> None:
        typer.echo(f"\r{line:<{self._drawn}}\r{line}", err=True, nl=False)
        self._drawn = len(line)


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


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
