"""H&E and DAB slides: registered, learned from, and a new slide stained virtually, scored and measured."""

from pathlib import Path

import polars as pl

from phenolens.demo import Demo
from phenolens.demo.studies import start_study
from phenolens.formats.tables import write_table
from phenolens.pipeline.add import add
from phenolens.pipeline.run import run
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.simulate.restained import MARKER, Restained, RestainedFiles
from phenolens.staining.applying import apply_stain
from phenolens.staining.attaching import MODELS, attach_stain
from phenolens.staining.presets import StainSettings
from phenolens.staining.registering import register
from phenolens.staining.scoring import score_stain
from phenolens.staining.training import train_stain
from phenolens.tasks.runner import Runner

_TRAINING_SLIDES, _SIZE, _STEPS = 4, 1024, 300


def demonstrate(folder: Path, seed: int, runner: Runner) -> Demo:
    simulated = start_study(folder, "slides in H&E and DAB", runner)
    seeds = range(seed * (_TRAINING_SLIDES + 1), (seed + 1) * (_TRAINING_SLIDES + 1))
    *seen, new = (
        Restained(_SIZE, seed=each).write(simulated, f"slide{number}") for number, each in enumerate(seeds, 1)
    )
    model = folder / MODELS / MARKER
    train_stain(
        _pairs(seen, simulated / "training.csv"),
        model,
        StainSettings(preset="tiny", steps=_STEPS),
        seed=seed,
        runner=runner,
    )
    scored = score_stain(model, _pairs([new], simulated / "test.csv"), folder / "scores", seed=seed, runner=runner)
    virtual = apply_stain(model, new.he, folder / "virtual", runner=runner).files[new.he]
    real = register(new.he, new.dab, output=folder / "registered", runner=runner)
    assert real.aligned
    add(folder, Inputs(new.he), runner=runner)
    attach_stain(folder, virtual, model, runner=runner)
    attach_stain(folder, real.aligned, model, to=new.he.name.removesuffix(".ome.tif"), runner=runner)
    measured = run(folder, None, Settings(), defaults=True, runner=runner)
    return Demo({"Registration": real.verdict} | scored.facts(), folder, measured)


def _pairs(slides: list[RestainedFiles], path: Path) -> Path:
    rows = [(files.he.name, files.he.name.partition("_")[0], files.dab.name) for files in slides]
    write_table(pl.DataFrame(rows, ["source", "group", f"target_{MARKER}"], orient="row"), path)
    return path
