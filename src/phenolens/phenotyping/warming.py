"""Doing the slow part of the first selection and the first plots while the user still looks at the image."""

from phenolens.phenotyping.recipes import Region
from phenolens.phenotyping.ridges import ridges
from phenolens.phenotyping.snapshot import Snapshot


def warm_up(now: Snapshot) -> None:
    """Load the kernels, and read and bin the markers. No result depends on it."""
    if len(now.cells):
        Region(image=next(iter(now.cells.records)), points=[(0, 0), (1, 0), (0, 1)]).evaluate(now)
        ridges(now, now.mask_of([]))
