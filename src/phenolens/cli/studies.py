"""The commands that make, inspect and export a study."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import phenolens
from phenolens.cli.options import Paths, Scheduler, StudyFolder, Workers
from phenolens.cli.quality import print_fields
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.errors import counted
from phenolens.pipeline.settings import Inputs, Settings

if TYPE_CHECKING:
    from phenolens.pipeline.run import RunResult


def add(
    study: StudyFolder, paths: Paths = None, *, inputs: Inputs, workers: Workers = None, scheduler: Scheduler = None
) -> None:
    """Create or extend a study from images, a plate folder, or another tool's output."""
    with terminal_runner(workers, scheduler, if_stopped="Stopped; the study is unchanged.") as runner:
        added = phenolens.add(study, replace(inputs, paths=paths or ()), runner=runner)
    print_facts(added.facts())
    print_problems("Left out", added.left_out)
    print_problems("Problems", added.problems)


def run(
    study: StudyFolder,
    paths: Paths = None,
    *,
    inputs: Inputs,
    settings: Settings,
    defaults: Annotated[
        bool, typer.Option("--defaults", help="Forget the last run's settings, which are otherwise kept.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Add images, segment them and measure every cell. Resumes where it was stopped."""
    inputs = replace(inputs, paths=paths or ())
    with terminal_runner(
        workers, scheduler, if_stopped="Stopped. Run the same command again to go on from here."
    ) as runner:
        print_run(phenolens.run(study, inputs, settings, defaults=defaults, runner=runner))


def print_run(result: "RunResult") -> None:
    print_facts(result.facts())
    print_fields(result.overview)
    print_problems("Left out", result.overview.left_out)
    print_problems("Problems", result.overview.problems)


def info(
    study: StudyFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List every problem and file left out.")] = False,
) -> None:
    """Show what a study holds."""
    overview = phenolens.info(study)
    if as_json:
        typer.echo(json.dumps(overview.summary(), indent=2))
        return
    print_facts(overview.facts())
    print_fields(overview, everything=everything)
    print_problems("Left out", overview.left_out, everything=everything)
    print_problems("Problems", overview.problems, everything=everything)


def export(
    study: StudyFolder,
    what: Annotated[str, typer.Argument(metavar="cells|masks|samples|regions|tree|methods", show_default=False)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A table, .h5ad or .geojson; .json for the tree; .txt for the methods; or a folder.",
        ),
    ],
    form: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="FORMAT",
            help="Cells: table, anndata, mcmicro, pycytominer, qupath. Masks: tiff, ome-tiff, ome-zarr. "
            "Samples: table, or pycytominer for each well's medians.",
        ),
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="NAME", help="The labelling that QuPath is to show. Default: the latest.")
    ] = None,
    within: Annotated[str | None, typer.Option(metavar="NODE", help="Only the cells of this node of the tree.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Include excluded cells, and do not Winsorise.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a study's cells, masks, samples, regions, tree or methods for other tools."""
    with terminal_runner(workers, scheduler) as runner:
        files = phenolens.export(
            study, what, output, form=form, within=within, everything=everything, classes=classes, runner=runner
        )
    typer.echo(f"Wrote {files[0]}" if files == [output] else f"Wrote {counted(len(files), 'file')} in {output}")


def remove(
    study: StudyFolder,
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Each is an image's name, its file, or a folder of images.")
    ],
) -> None:
    """Take images out of a study. Their files and people's edits are kept."""
    with terminal_runner(None) as runner:
        print_facts(phenolens.remove(study, images, runner=runner).facts())


def relink(
    study: StudyFolder,
    folder: Annotated[Path, typer.Argument(help="Where the images are now; searched with its subfolders.")],
) -> None:
    """Find a study's images and masks again after they have moved."""
    found = phenolens.relink(study, folder)
    typer.echo(f"Found {counted(found, 'file')}." if found else "No file was missing.")
    print_problems("Still missing", phenolens.info(study).missing)
