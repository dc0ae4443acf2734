"""A translocation plate, from its images to hits and dose curves."""

from pathlib import Path

from phenolens.demo import Demo
from phenolens.demo.studies import start_study
from phenolens.pipeline.run import run
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.screening.screen import screen
from phenolens.screening.settings import ScreenSettings
from phenolens.simulate import TRANSLOCATION, Plate
from phenolens.tasks.runner import Runner


def demonstrate(folder: Path, seed: int, runner: Runner) -> Demo:
    files = Plate(channels=TRANSLOCATION, seed=seed).write(start_study(folder, "a screen", runner))
    inputs = Inputs(files.images, channels=files.channels, samples=files.plate_map)
    measured = run(folder, inputs, Settings(cell_channel="GFP"), defaults=True, runner=runner)
    settings = ScreenSettings(
        positive="control_type=positive", negative="control_type=negative", treatment="compound", dose="dose"
    )
    screened = screen(folder, settings, output=folder / "screen", seed=seed, runner=runner)
    return Demo(screened.facts(), folder, measured)
