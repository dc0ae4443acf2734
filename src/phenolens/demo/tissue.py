"""A multiplexed slide, segmented and measured."""

from pathlib import Path

from phenolens.demo import Demo
from phenolens.demo.studies import start_study
from phenolens.pipeline.run import run
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.simulate import Tissue
from phenolens.tasks.runner import Runner


def demonstrate(folder: Path, seed: int, runner: Runner) -> Demo:
    files = Tissue(2560, 1792, markers=12, seed=seed).write(start_study(folder, "a tissue", runner))
    return Demo({}, folder, run(folder, Inputs(files.image), Settings(), defaults=True, runner=runner))
