"""Trying the product with no data of one's own."""

from pathlib import Path
from typing import Annotated

import typer

from phenolens.cli.options import Seed, Workers
from phenolens.cli.studies import print_run
from phenolens.cli.terminal import print_facts, terminal_runner
from phenolens.cli.view import view


def demo(
    kind: Annotated[str, typer.Argument(metavar="[tissue|screen]", show_default=False)] = "tissue",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: phenolens-demo-KIND.")
    ] = None,
    no_view: Annotated[bool, typer.Option("--no-view", help="Do not open the workbench.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Simulate a slide or a plate, run the real job on it and open the result."""
    from phenolens.demo import run_demo

    with terminal_runner(workers) as runner:
        result, facts = run_demo(kind, output or Path(f"phenolens-demo-{kind}"), seed=seed, runner=runner)
    print_run(result)
    print_facts(facts)
    if not no_view:
        view(result.study.folder)
