"""Learning a diagnosis from patients' labels, and calling new patients."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_warnings, terminal_runner
from phenolens.diagnosis.settings import RESEARCH_USE, DiagnosisSettings


def train(
    study: StudyFolder,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder for the model and its report.")
    ],
    settings: DiagnosisSettings,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn a diagnosis from patients' labels, and test it on held-out patients."""
    with terminal_runner(workers, scheduler, if_stopped="Stopped. Embeddings that were finished are kept.") as runner:
        trained = phenolens.train_diagnosis(study, settings, output, runner=runner)
    print_facts(trained.facts() | {"Note": RESEARCH_USE})
    print_warnings(trained.notices)


def predict(
    study: StudyFolder,
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A folder that `diagnose train` wrote.", show_default=False)
    ],
    *,
    patient: Annotated[str, typer.Option(metavar="COL", help="The column that names the patient.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="TABLE", help="The table of calls to write.")],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The labelling for the cells' scores.")
    ] = "Predicted_cells",
    min_cells: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="A patient with fewer cells gets no call. Default: the model's."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="The folder of the model's pretrained encoder. Default: found by its name."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Call each patient, or say why there is no call."""
    with terminal_runner(workers, scheduler) as runner:
        loaded = phenolens.DiagnosisModel.load(model, encoder=encoder)
        calls = phenolens.diagnose(study, loaded, patient, output, name=name, min_cells=min_cells, runner=runner)
    print_facts({"Calls": str(output)} | calls.facts())
    print_warnings(calls.warnings)


COMMANDS = (train, predict)
