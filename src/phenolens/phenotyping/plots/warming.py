"""Doing the slow part of the first selection and the first plots while the user still looks at the image."""

from phenolens.phenotyping.plots.ridges import ridges
from phenolens.phenotyping.recipes import Region
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.study.cell_table import MANY_FILES

_MOST_VALUES = 100_000_000


def warm_up(now: Snapshot) -> None:
    """Load the kernels and, unless it takes minutes or gigabytes, read and bin the markers. No result depends on it."""
    cells = now.cells
    if len(cells):
        Region(image=next(iter(cells.records)), points=[(0, 0), (1, 0), (0, 1)]).evaluate(now)
        if len(cells) * len(cells.markers) <= _MOST_VALUES and len(cells.records) < MANY_FILES:
            ridges(now, now.mask_of([]))
