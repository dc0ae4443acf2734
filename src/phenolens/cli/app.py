"""The list of commands."""

from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from phenolens.cli import (
    classifiers,
    demo,
    diagnosis,
    phenotypes,
    profiles,
    quality,
    quantify,
    registration,
    screens,
    segmenters,
    spatial,
    staining,
    studies,
    view,
)
from phenolens.cli.options import with_options
from phenolens.version import __version__

app = typer.Typer(
    help="From microscopy images to cell phenotypes. To see it work: phenolens demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

COMMANDS = (
    *(demo.demo, studies.add, studies.run, view.view, studies.info, studies.export, studies.relink, studies.remove),
    *(quantify.quantify, segmenters.train_segmenter),
    *(quality.exclude_fields, quality.lost_cells, quality.outliers, quality.restore),
    *(phenotypes.gate, phenotypes.cluster, phenotypes.label, classifiers.train, classifiers.classify),
    *(phenotypes.replay, spatial.spatial, registration.register, screens.screen, profiles.profile),
)

GROUPS = {
    "diagnose": ("Learn a diagnosis from patients' labels: train and predict.", diagnosis.COMMANDS),
    "stain": ("Predict a stain from H&E: train, score and apply.", staining.COMMANDS),
}


def _add(commands: Iterable[Callable[..., None]], to: typer.Typer) -> None:
    for command in commands:
        # Given as the short help, a first line is wrapped where it would otherwise be cut.
        to.command(short_help=(command.__doc__ or "").partition("\n")[0])(with_options(command))


_add(COMMANDS, app)
for name, (about, commands) in GROUPS.items():
    group = typer.Typer(help=about, no_args_is_help=True, rich_markup_mode=None)
    _add(commands, group)
    app.add_typer(group, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"phenolens {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
