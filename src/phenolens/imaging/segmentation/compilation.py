"""Compiling the segmentation kernels ahead of the work."""

import numpy as np

from phenolens.imaging.segmentation.filters import logistic
from phenolens.imaging.segmentation.fitting import segment
from phenolens.imaging.segmentation.settings import SegmentationSettings


def compile_kernels() -> None:
    """Run every kernel once. Pixels of any type are scaled to float32 first, so each has one signature."""
    y, x = np.mgrid[-24:24, -24:24]
    disc = np.hypot(x, y) < 6
    for cell in None, disc:
        segment(disc, cell, SegmentationSettings(diameter=12))
    logistic(disc.astype(np.float32), disc)
