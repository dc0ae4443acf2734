"""What is settled before training: the resolution, the ranges of the stain, and the detector and baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phenolens.errors import InputError, listing
from phenolens.pipeline.settings import in_pixels
from phenolens.staining.appearance import Appearance
from phenolens.staining.baseline import Baseline
from phenolens.staining.detector import Detector
from phenolens.staining.model import Calibration
from phenolens.staining.pairs import Pairs
from phenolens.staining.patches import Patch
from phenolens.staining.presets import StainSettings
from phenolens.staining.slides import open_source
from phenolens.staining.stain import Pixels, Stain
from phenolens.stats.sampling import evenly

_SAMPLE_PIXELS = 2**25


class Survey(NamedTuple):
    resolution: float | None
    cell_diameter: float
    """In pixels of that resolution."""
    simulated: bool


def survey(pairs: Pairs, settings: StainSettings) -> Survey:
    """By default, the resolution is the coarsest source's, times the whole number that brings it near the preset's."""
    sizes, simulated = {}, False
    for pair in pairs.rows:
        with open_source(pair.source, settings.pixel_size) as slide:
            sizes[pair.source], simulated = slide.pixel_size, simulated or slide.simulated
    known = [size for size in sizes.values() if size]
    if len(known) < len(sizes) and (known or settings.resolution):
        lacking = listing((path for path, size in sizes.items() if not size), most=3)
        raise InputError(f"There is no pixel size in {lacking}, so the scales cannot be matched. Give --pixel-size.")
    resolution = settings.resolution
    if known and not resolution:
        resolution = max(known) * max(1, round(settings.size.microns / max(known)))
    typed = settings.cell_diameter if settings.cell_diameter is not None else "10um" if resolution else "20px"
    diameter = in_pixels(typed, resolution, option="--cell-diameter", where=pairs.where) or 0
    if not 2 <= diameter <= settings.size.crop:
        raise InputError(
            f"A cell of {typed} is {diameter:.3g} of the model's pixels. "
            f"Give a --cell-diameter or a --resolution that makes it 2 to {settings.size.crop}."
        )
    return Survey(resolution, diameter, simulated)


def calibrate(patches: Sequence[Patch], stain: Stain, found: Survey) -> Calibration:
    sample = evenly(patches, math.ceil(_SAMPLE_PIXELS / patches[0].source[0].size))
    pixels = np.concatenate([patch.target[:, ::4, ::4].reshape(len(stain.channels), 1, -1) for patch in sample], axis=2)
    values, signals = stain.values(pixels)[:, 0], stain.signal(pixels)[:, 0]
    if blank := [marker for marker, signal in zip(stain.markers, signals, strict=True) if not np.ptp(signal)]:
        raise InputError(f"The training tiles show no {listing(blank)}. Check the targets, or leave it out.")
    tops = np.quantile(signals, 0.9999, axis=1)
    return Calibration(
        stain=stain,
        resolution=found.resolution,
        means=values.mean(axis=1, dtype=np.float64).tolist(),
        deviations=np.maximum(values.std(axis=1, dtype=np.float64), 1e-12).tolist(),
        spreads=signals.std(axis=1, dtype=np.float64).tolist(),
        tops=(255,) * len(tops) if stain.dtype == "uint8" else np.where(tops > 0, tops, 1).tolist(),
        glass=_glass(pixels[:, 0]) if stain.brightfield else (0,) * len(tops),
        detector=Detector.fit([patch.target for patch in sample], stain, found.cell_diameter),
        baseline=Baseline.fit(sample, stain),
        appearance=Appearance.fit([patch.source for patch in sample]),
    )


def _glass(colours: Pixels) -> tuple[float, ...]:
    """The lightest colour that is common, among (channel, pixel)."""
    lightness = colours.min(axis=0)
    return tuple(np.median(colours[:, lightness >= np.quantile(lightness, 0.97)], axis=1).round().tolist())
