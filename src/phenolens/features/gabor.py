"""The Gabor family: how strongly an object's brightness follows a cosine wave."""

import numpy as np

from phenolens.features.objects import Channel, Columns, Objects

_PERIODS = (4, 8, 16)
_DIRECTIONS = 8


def gabor(objects: Objects, channel: Channel) -> Columns:
    """For each period in pixels, the amplitude of the wave that fits best, of any phase and in eight directions.

    Pixels are weighed by a Gaussian about the centroid, whose SD is half the radius of a disc of the same area.
    """
    areas = objects.runs.areas
    offsets = (objects.places - np.repeat(objects.centroids, areas, axis=0)).astype(np.float32)
    weights = np.exp(-2 * np.pi * (offsets**2).sum(axis=1) / np.repeat(areas, areas))
    total = objects.total(weights)
    ripples = weights * (channel.values - np.repeat(objects.total(weights * channel.values) / total, areas))
    strongest = np.zeros((len(_PERIODS), len(areas)))
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        along = offsets @ (2 * np.pi * np.array([np.cos(angle), np.sin(angle)], np.float32))
        for period, best in zip(_PERIODS, strongest, strict=True):
            parts = (objects.total(ripples * wave(along / period)) for wave in (np.cos, np.sin))
            np.maximum(best, 2 * np.hypot(*parts) / total / channel.scale, out=best)
    return {f"Texture_Gabor_{channel.name}_{period}": best for period, best in zip(_PERIODS, strongest, strict=True)}
