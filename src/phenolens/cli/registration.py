"""Registration of two slides."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Workers
from phenolens.cli.terminal import print_facts, print_warnings, terminal_runner

PixelSize = Annotated[
    float | None, typer.Option(metavar="UM", help="Microns per pixel of this slide. Default: the file's.")
]


def register(
    fixed: Annotated[Path, typer.Argument(metavar="FIXED", help="The slide that stays as it is.")],
    moving: Annotated[Path, typer.Argument(metavar="MOVING", help="The slide that is brought onto it.")],
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the aligned image and the report.")
    ],
    points: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Points to move too: X and Y, in pixels of MOVING.")
    ] = None,
    affine: Annotated[bool, typer.Option("--affine", help="Turn, shift, scale and shear, but do not bend.")] = False,
    fixed_pixel_size: PixelSize = None,
    moving_pixel_size: PixelSize = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Align one slide to another, across stains.

    If they do not match, only the report is written, and the exit status is 1.
    """
    with terminal_runner(workers, scheduler, if_stopped="Stopped. The same command goes on from here.") as runner:
        result = phenolens.register(
            fixed,
            moving,
            output=output,
            points=points,
            affine=affine,
            fixed_pixel_size=fixed_pixel_size,
            moving_pixel_size=moving_pixel_size,
            runner=runner,
        )
    print_facts(result.facts())
    print_warnings(result.warnings)
    if result.failed:
        raise typer.Exit(1)
