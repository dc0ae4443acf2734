"""Training a segmenter."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Seed, Workers
from phenolens.cli.terminal import print_facts, print_problems, print_warnings, terminal_runner


def train_segmenter(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Images, or folders of them.")],
    *,
    mask: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A label mask of every nucleus, or a folder of them named like the images."),
    ] = None,
    scribbles: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="In place of --mask, a few strokes: 1 is background, 2 nucleus and 3 boundary."
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to write the model to.")],
    nuclei: Annotated[
        str | None, typer.Option(metavar="CHANNEL", help="The channel that shows the nuclei. Default: by its name.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Names of the channels, in order. Default: from the files.")
    ] = None,
    markers: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Names of the channels, as in MCMICRO's markers.csv.")
    ] = None,
    pattern: Annotated[str | None, typer.Option(metavar="REGEX", help="How to read file names, as for run.")] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="Train the network for this many steps. Default: 1500.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Train for this long, in place of --steps.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Teach a segmenter your own nuclei, for run --segmenter MODEL."""
    with terminal_runner(workers, scheduler) as runner:
        trained = phenolens.train_segmenter(
            phenolens.Inputs(images, channels=channels, markers=markers, pattern=pattern),
            output,
            mask=mask,
            scribbles=scribbles,
            nuclei=nuclei,
            steps=steps,
            minutes=minutes,
            seed=seed,
            runner=runner,
        )
    typer.echo(trained.findings.verdict)
    print_facts(trained.facts())
    print_warnings(trained.findings.notices)
    print_problems("Left out", trained.problems, everything=True)
