"""The study of a demo."""

from pathlib import Path

from phenolens.errors import InputError
from phenolens.study.opening import open_for_work
from phenolens.study.overview import info
from phenolens.tasks.runner import Runner


def start_study(folder: Path, what: str, runner: Runner) -> Path:
    """Make `folder` a study, unless it is one of real images, and say where to put `what` is simulated."""
    with open_for_work(folder) as opening:
        if opening.study and not info(opening.study).contents.simulated and opening.study.images():
            raise InputError(f"{folder} is a study of real images. Give the demo a new folder with -o.")
        opening.create()
    simulated = folder / "simulated"
    runner.progress.note(f"Simulating {what} in {simulated}")
    return simulated
