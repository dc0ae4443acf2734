"""Simulated data taken through the real jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from phenolens.errors import InputError, listing
from phenolens.pipeline.run import RunResult, run
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.screening.settings import ScreenSettings
from phenolens.simulate import TRANSLOCATION, Plate, Tissue
from phenolens.study.opening import open_for_work
from phenolens.study.overview import info
from phenolens.tasks.runner import Runner


class Demo(NamedTuple):
    run: RunResult
    facts: dict[str, str]
    """What the kind's own job found."""


def run_demo(kind: str, folder: Path, *, seed: int = 0, runner: Runner | None = None) -> Demo:
    """Simulate images in `folder/simulated` and run the main job, then the kind's own. `folder` is the study."""
    if kind not in DEMOS:
        raise InputError(f"There is no demo '{kind}'. Choose from: {listing(DEMOS)}.")
    runner = runner or Runner()
    with open_for_work(folder) as opening:
        if opening.study and not info(opening.study).contents.simulated and opening.study.images():
            raise InputError(f"{folder} is a study of real images. Give the demo a new folder with -o.")
        opening.create()
    runner.progress.note(f"Simulating a {kind} in {folder / 'simulated'}")
    measured = run(folder, *DEMOS[kind](folder / "simulated", seed), defaults=True, runner=runner)
    return Demo(measured, JOBS[kind](folder, seed, runner) if kind in JOBS else {})


def _tissue(folder: Path, seed: int) -> tuple[Inputs, Settings]:
    files = Tissue(2560, 1792, markers=12, seed=seed).write(folder)
    return Inputs(files.image), Settings()


def _screen(folder: Path, seed: int) -> tuple[Inputs, Settings]:
    files = Plate(channels=TRANSLOCATION, seed=seed).write(folder)
    return Inputs(files.images, channels=files.channels, samples=files.plate_map), Settings(cell_channel="GFP")


def _screened(folder: Path, seed: int, runner: Runner) -> dict[str, str]:
    from phenolens.screening.screen import screen

    settings = ScreenSettings(
        positive="control_type=positive", negative="control_type=negative", treatment="compound", dose="dose"
    )
    return screen(folder, settings, output=folder / "screen", seed=seed, runner=runner).facts()


DEMOS: dict[str, Callable[[Path, int], tuple[Inputs, Settings]]] = {"tissue": _tissue, "screen": _screen}
JOBS: dict[str, Callable[[Path, int, Runner], dict[str, str]]] = {"screen": _screened}
