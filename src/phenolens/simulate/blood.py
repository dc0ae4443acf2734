"""Patients as bags of stained lymphocytes. In the diseased, a few cells have a folded, brain-like nucleus."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phenolens.files import PathLike
from phenolens.formats.images.image import SIMULATED_MARKER
from phenolens.simulate.limits import require
from phenolens.simulate.notice import write_notice

HEALTHY, DISEASED = "healthy", "lymphoma"

_GLASS = np.array([246, 236, 226])
_CYTOPLASM, _NUCLEUS = np.array([0.5, 0.42, 0.12]), np.array([0.55, 1.15, 0.4])  # Optical densities in RGB.
_NOISE = 4  # Grey levels.
_KIDNEY_SHAPED = 0.2  # The share of ordinary nuclei with one notch, so that not every dent is disease.


@dataclass(frozen=True)
class BloodFiles:
    crops: Path
    """A folder for each patient."""
    patients: Path
    """`patient`, `diagnosis`, `batch` and `age`, of which the last two say nothing."""
    truth: Path
    """`patient`, `file` and `abnormal`, for each cell."""


@dataclass(frozen=True)
class Blood:
    """Every second patient is diseased. Stain and the size of cells differ by patient, whatever the diagnosis.

    >>> crops, abnormal = Blood(cells=40).bag(1)
    >>> crops.shape, int(abnormal.sum())
    ((40, 48, 48, 3), 2)
    """

    patients: int = 40
    cells: int = 200
    abnormal: float = 0.05
    """The share of a diseased patient's cells."""
    size: int = 48
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"patients": 1, "cells": 1, "size": 24, "seed": 0}.items():
            require(name, getattr(self, name), least)
        require("abnormal", self.abnormal, 0, 1)

    def bag(self, patient: int) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """The (cell, y, x, RGB) of a patient, counted from 0, and which cells are abnormal."""
        random = np.random.default_rng([self.seed, patient])
        abnormal = random.permutation(self.cells) < round(self.abnormal * self.cells) * (patient % 2)
        stain, scale = random.lognormal(0, 0.08, 3) * random.lognormal(0, 0.1), random.lognormal(0, 0.04)
        densities = np.stack([self._densities(scale, each, random) for each in abnormal]) * stain
        light = _GLASS * np.exp(-densities) + random.normal(0, _NOISE, densities.shape)
        return light.clip(0, 255).astype(np.uint8), abnormal

    def write(self, folder: PathLike) -> BloodFiles:
        import polars as pl
        from PIL import Image, PngImagePlugin

        files = BloodFiles(*(Path(folder, name) for name in ("cells", "patients.csv", "truth.csv")))
        marker, truth = PngImagePlugin.PngInfo(), []
        marker.add_text("Description", SIMULATED_MARKER)
        names = [f"P{number + 1:02d}" for number in range(self.patients)]
        for number, name in enumerate(names):
            (files.crops / name).mkdir(parents=True, exist_ok=True)
            for cell, (crop, abnormal) in enumerate(zip(*self.bag(number), strict=True)):
                Image.fromarray(crop).save(files.crops / name / f"{cell:04d}.png", pnginfo=marker, compress_level=1)
                truth.append((name, f"{cell:04d}.png", int(abnormal)))
        numbers = np.arange(self.patients)
        described = {
            "patient": names,
            "diagnosis": np.take([HEALTHY, DISEASED], numbers % 2),
            "batch": np.take(["A", "B", "C"], numbers // 2 % 3),
            "age": np.random.default_rng(self.seed).integers(40, 85, self.patients),
        }
        pl.DataFrame(described).write_csv(files.patients)
        pl.DataFrame(truth, ["patient", "file", "abnormal"], orient="row").write_csv(files.truth)
        write_notice(Path(folder), "cells/ has a folder of crops for each patient, and truth.csv the planted cells.\n")
        return files

    def _densities(self, scale: float, abnormal: bool, random: np.random.Generator) -> NDArray[np.float64]:
        import cv2

        steps = (np.arange(self.size) + 0.5) / self.size - 0.5
        places = steps + 1j * steps[:, None] + complex(*random.normal(0, 0.015, 2))
        places *= np.exp(2j * np.pi * random.random())
        radius = 0.33 * scale * random.lognormal(0, 0.08)
        cytoplasm = self._inside(np.abs(places), radius * _wavy(np.angle(places), (2, 3), 0.04, random))
        places -= radius * random.uniform(0, 0.12)
        reach, angles = np.abs(places), np.angle(places)
        outline = radius * random.uniform(0.68, 0.82) * _wavy(angles, (2, 3), 0.035, random)
        folds = np.zeros_like(reach)
        if abnormal:
            winding = random.integers(4, 7) * angles + random.normal(0, 3) * reach / radius + random.uniform(0, 6.3)
            folds = np.exp(3 * (np.cos(winding) - 1)) * (reach / outline).clip(max=1)
        elif random.random() < _KIDNEY_SHAPED:
            outline *= 1 - random.uniform(0.15, 0.35) * np.exp(-8 * angles**2)
        nucleus = self._inside(reach, outline * (1 - 0.2 * folds)) * (1 - 0.55 * folds) * cytoplasm
        grain = cv2.GaussianBlur(random.normal(size=reach.shape), (0, 0), self.size / 48)
        chromatin = random.lognormal(0, 0.1) * (1 + random.uniform(0.05, 0.14) * grain / grain.std())
        return np.asarray(cytoplasm[..., None] * _CYTOPLASM + (nucleus * chromatin)[..., None] * _NUCLEUS)

    def _inside(self, reach: NDArray[np.float64], outline: NDArray[np.float64]) -> NDArray[np.float64]:
        """From 0 to 1, over an edge that is two pixels wide."""
        return np.asarray(((outline - reach) * self.size / 2 + 0.5).clip(0, 1))


def _wavy(
    angles: NDArray[np.float64], lobes: tuple[int, ...], depth: float, random: np.random.Generator
) -> NDArray[np.float64]:
    waves = [random.normal(0, depth) * np.cos(count * angles + random.uniform(0, 6.3)) for count in lobes]
    return np.asarray(1 + np.sum(waves, axis=0))
