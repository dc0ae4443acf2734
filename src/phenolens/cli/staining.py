"""Training, scoring and applying virtual stains."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Seed, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_problems, print_warnings, terminal_runner
from phenolens.errors import InputError, listing
from phenolens.staining.presets import PIXEL_SIZE_HELP, Pairing, StainSettings

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `stain train` wrote.")]
PairTable = Annotated[
    Path,
    typer.Argument(
        metavar="PAIRS", help="A table of slides, with the columns source (H&E), group, and target or target_<marker>."
    ),
]
_GOES_ON = "Stopped. Run the same command again to go on."


def train(
    pairs: PairTable,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder.")],
    settings: StainSettings,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn to predict DAB or fluorescent markers from H&E."""
    with terminal_runner(workers, scheduler, if_stopped=_GOES_ON) as runner:
        trained = phenolens.train_stain(pairs, output, settings, seed=seed, runner=runner)
    print_facts(trained.facts())
    print_problems("Left out", trained.problems, everything=True)
    print_warnings(trained.notices)


def score(
    model: Model,
    pairs: PairTable,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the report and tiles.csv.")
    ],
    pairing: Pairing,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare a model's stain with the real one, on slides that it has not seen."""
    with terminal_runner(workers, scheduler) as runner:
        scored = phenolens.score_stain(model, pairs, output, pairing, seed=seed, runner=runner)
    print_facts(scored.facts())
    print_problems("Left out", scored.problems, everything=True)
    print_warnings(scored.notices)


def apply(
    model: Model,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="H&E images, or folders of them.")],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for each <image>.ome.tif.")],
    pixel_size: Annotated[float | None, typer.Option(metavar="UM", help=PIXEL_SIZE_HELP)] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Render the virtual stain of slides of any size."""
    with terminal_runner(workers, scheduler, if_stopped=_GOES_ON) as runner:
        applied = phenolens.apply_stain(model, images, output, pixel_size=pixel_size, runner=runner)
    print_facts(applied.facts())
    print_problems("Warnings", applied.problems, everything=True)


def attach(
    study: StudyFolder,
    files: Annotated[
        list[Path], typer.Argument(metavar="STAIN...", help="Virtual stains, or real ones that `register` aligned.")
    ],
    *,
    model: Annotated[
        Path, typer.Option("--model", metavar="MODEL", help="The model that names the markers and fixes their ranges.")
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="The image that gets the stain. Default: the one with each file's name."),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Add a stain's markers to a study's H&E image, to view, measure and gate."""
    with terminal_runner(workers, scheduler) as runner:
        print_facts(phenolens.attach_stain(study, files, model, to=to, runner=runner).facts())


def detach(
    study: StudyFolder,
    image: Annotated[
        str | None,
        typer.Option("--from", metavar="IMAGE", help="The image that loses its stains. Default: every image."),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Take attached stains off a study's images. No file is deleted."""
    with terminal_runner(workers, scheduler) as runner:
        print_facts({"Detached from": listing(phenolens.detach_stains(study, image, runner=runner))})


def models(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of models.")]) -> None:
    """List the models in a folder, with their markers and held-out scores."""
    found, problems = phenolens.stain_models(folder)
    if not found and not problems:
        raise InputError(f"{folder} holds no virtual stains. Give the folder in which `stain train` wrote them.")
    for model in found:
        typer.echo(model.name)
        print_facts({f"  {heading}": text for heading, text in model.facts().items()})
    print_problems("Not readable", problems, everything=True)


COMMANDS = (train, score, apply, attach, detach, models)
