"""Replicate Cell Painting plates, from their images to profiles and mechanisms."""

from pathlib import Path

import polars as pl

from phenolens.demo import Demo
from phenolens.demo.studies import start_study
from phenolens.formats.tables import write_table
from phenolens.pipeline.run import run
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.profiling.profile import profile
from phenolens.profiling.settings import ProfileSettings
from phenolens.simulate import Plate
from phenolens.tasks.runner import Runner

_PLATES = 4


def demonstrate(folder: Path, seed: int, runner: Runner) -> Demo:
    simulated = start_study(folder, f"{_PLATES} Cell Painting plates", runner)
    plates = [Plate(f"plate{number}", size=256, seed=seed) for number in range(1, _PLATES + 1)]
    wells = _some_wells(plates[0].truth)
    files = [plate.write(simulated, wells=wells["well"]) for plate in plates]
    write_table(wells.select("well", "compound", "dose", "mechanism"), files[0].plate_map)
    inputs = Inputs([each.images for each in files], channels=files[0].channels, samples=files[0].plate_map)
    measured = run(folder, inputs, Settings(cell_channel="ER"), defaults=True, runner=runner)
    settings = ProfileSettings(controls="compound=DMSO", treatment="compound,dose", truth="mechanism", tree=True)
    return Demo(
        profile(folder, settings, output=folder / "profile", seed=seed, runner=runner).facts(), folder, measured
    )


def _some_wells(truth: pl.DataFrame) -> pl.DataFrame:
    """The negative controls, and two doses of each compound: the one nearest its EC50, and a strong one."""
    samples = truth.filter(control_type="sample")
    doses = [
        samples.filter((pl.col("effect") - effect).abs().rank("ordinal").over("compound") == 1)
        for effect in (0.6, 0.97)
    ]
    return pl.concat([truth.filter(control_type="negative"), *doses]).unique("well").sort("well")
