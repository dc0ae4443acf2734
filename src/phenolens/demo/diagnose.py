"""Bags of blood cells, from patients' labels to a validated model and the cells that decide."""

from pathlib import Path

from phenolens.demo import Demo
from phenolens.demo.studies import start_study
from phenolens.diagnosis.settings import MEASURED, DiagnosisSettings
from phenolens.diagnosis.training import train_diagnosis
from phenolens.pipeline.add import add
from phenolens.pipeline.settings import Inputs
from phenolens.report.page import PAGE
from phenolens.simulate import Blood
from phenolens.tasks.runner import Runner


def demonstrate(folder: Path, seed: int, runner: Runner) -> Demo:
    files = Blood(patients=24, cells=80, abnormal=0.15, seed=seed).write(start_study(folder, "24 patients", runner))
    add(folder, Inputs(files.crops, crops=True, samples=files.patients), runner=runner)
    settings = DiagnosisSettings(
        label="diagnosis", patient="patient", covariates="age", encoder=MEASURED, repeats=2, permutations=19, seed=seed
    )
    trained = train_diagnosis(folder, settings, folder / "model", runner=runner)
    return Demo(trained.facts(), trained.folder / PAGE)
