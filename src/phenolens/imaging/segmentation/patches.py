"""Choosing the parts of a slide that its thresholds are fitted on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.blobs import noise_level
from phenolens.imaging.segmentation.filters import Scaling, blur, shrink
from phenolens.imaging.tiling import Box, tiles
from phenolens.stats.sampling import spread_order

PATCH = 512
PATCHES = 12
FIRST_LOOK = 64  # So many patches are read in any case.
WHOLE = 2200 * 2200  # Pixels: an image up to the size of a camera's field is used whole.


def survey(read: Callable[[Box], NDArray[Any]], bounds: Box) -> list[Box]:
    """At most `PATCHES` boxes that hold tissue, spread over the image; the whole image if it is small.

    `read` gives a box of the nuclear channel, as (y, x) or as the first plane of (channel, y, x). Patches are
    read in a fixed, evenly spread order until enough hold tissue, so only a near-empty slide is read whole.
    """
    if bounds.width * bounds.height <= WHOLE:
        return [bounds]
    # Patches on the far edges are moved inwards, so that none is a sliver.
    grid = [
        Box(tile.right - PATCH, tile.bottom - PATCH, tile.right, tile.bottom).clipped(bounds)
        for tile in tiles(bounds, PATCH)
    ]
    structure: dict[Box, float] = {}
    for seen, index in enumerate(spread_order(len(grid)), 1):
        pixels = read(grid[index])
        if strength := _structure(pixels[0] if pixels.ndim == 3 else pixels):
            structure[grid[index]] = strength
        if seen >= FIRST_LOOK and len(structure) >= 2 * PATCHES:
            break
    if not structure:
        return grid[:1]
    # Dust on bare glass is structure too, but far weaker than tissue. A few bright folds set no standard.
    strong = np.sort(list(structure.values()))[-3:][0]
    return sorted([box for box, strength in structure.items() if strength >= strong / 5][:PATCHES])


def _structure(pixels: NDArray[Any]) -> float:
    """The mean contrast at the scale of nuclei, in raw intensity; 0 if noise would explain it."""
    scaling = Scaling.fit([pixels])
    coarse = shrink(scaling.apply(pixels), 4)
    detail = np.abs(blur(coarse, 1) - blur(coarse, 3))[6:-6, 6:-6]
    if not detail.size or detail.max() < 2 * noise_level(coarse):
        return 0.0
    return float(detail.mean()) * scaling.span
