"""Trying the product with no data of one's own."""

from pathlib import Path
from typing import Annotated

import typer

from phenolens.cli.options import Seed, Workers
from phenolens.cli.studies import print_run
from phenolens.cli.terminal import print_facts, terminal_runner
from phenolens.cli.view import view
from phenolens.demo import DEMOS, run_demo


def demo(
    kind: Annotated[
        str, typer.Argument(metavar=f"[{'|'.join(DEMOS)}]", help="Which kind of analysis to show.")
    ] = "tissue",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="The folder to write to. Default: phenolens-demo-KIND."),
    ] = None,
    no_view: Annotated[bool, typer.Option("--no-view", help="Do not open the result.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Simulate images, run the real job on them and open the result."""
    with terminal_runner(workers) as runner:
        result = run_demo(kind, output or Path(f"phenolens-demo-{kind}"), seed=seed, runner=runner)
    if result.run:
        print_run(result.run)
    print_facts(result.facts)
    if no_view:
        return
    if result.opens.is_dir():
        view(result.opens)
    else:
        typer.launch(str(result.opens))
