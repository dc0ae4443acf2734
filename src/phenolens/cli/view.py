"""Opening the workbench."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from phenolens.tasks.allocator import share_one_heap

_SWITCH_SECONDS = 0.0005
"""A tile takes the GIL dozens of times, and by default waits 5 ms each time while a job runs Python."""


def view(
    study: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY",
            help="A study, a new folder for one, or a folder of images. Default: the current folder.",
            show_default=False,
        ),
    ] = Path(),
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port to serve on. Default: the first free one from 8750."
        ),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    host: Annotated[
        str, typer.Option(metavar="NAME", help="The address to listen on. Traffic is not encrypted.")
    ] = "127.0.0.1",
) -> None:
    """Open a study in the browser workbench, or make one there from images."""
    from phenolens.server.serving import Workbench, open_browser

    def announce(workbench: Workbench) -> None:
        typer.echo(workbench.url)
        if not no_browser:
            open_browser(workbench)

    sys.setswitchinterval(_SWITCH_SECONDS)
    share_one_heap()
    gc.disable()  # Imports leave no garbage, and what they make need never be searched for it.
    workbench = Workbench(study, port=port, host=host, announce=announce)
    gc.freeze()
    gc.enable()
    if not workbench.has_study:
        typer.echo(f"There is no study at {study.absolute()} yet. The page offers to make one.", err=True)
    typer.echo("The workbench is at the address above. Every edit is saved as it is made; Ctrl-C stops it.", err=True)
    workbench.wait()
