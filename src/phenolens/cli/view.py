"""Opening the workbench."""

import sys
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import StudyFolder

_SWITCH_SECONDS = 0.0005
"""A tile takes the GIL dozens of times, and by default waits 5 ms each time while a job runs Python."""


def view(
    study: StudyFolder,
    port: Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: a free one.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    host: Annotated[str, typer.Option(metavar="NAME", help="Where to listen. Traffic is not encrypted.")] = "127.0.0.1",
) -> None:
    """Open a study in the browser workbench."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    workbench = phenolens.view(study, port=port, host=host, browser=not no_browser)
    typer.echo(workbench.url)
    typer.echo("The workbench is at the address above. Every edit is saved as it is made; Ctrl-C stops it.", err=True)
    workbench.wait()
