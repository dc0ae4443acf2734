"""What every way of finding nuclei shares: size limits, numbering, cells and the margin that a tile needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.imaging.runs import LEFT, Runs, Y, trace
from phenolens.imaging.segmentation.growth import Growth, Labels, ring


class NucleusFinder(Protocol):
    """Labels the nuclei of a (y, x) image. The three lengths are what makes tiling exact."""

    @property
    def extent(self) -> int:
        """No two pixels of an object are further apart than this, in x or in y."""

    @property
    def reach(self) -> int:
        """An object depends on no pixel further than this from it."""

    @property
    def step(self) -> int:
        """Moving the image by a multiple of this only moves the result."""

    def find(self, image: NDArray[Any]) -> Labels: ...


class Method(Protocol):
    """A way of finding nuclei, before it has seen the images. Samples are (y, x)."""

    def estimate_diameter(self, samples: Sequence[NDArray[Any]]) -> float | None:
        """Of a typical nucleus in a field, a slide or a plate; None if there are no nuclei."""

    def fit_finder(
        self, samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float, largest: float
    ) -> NucleusFinder | None:
        """For one field or slide, with room for nuclei up to `largest` across; None if there are no nuclei."""


@dataclass(frozen=True)
class Segmentation:
    """Label masks, numbered 1..N in the raster order of the nuclei's first pixels.

    A cell has its nucleus's label and contains it. The counts are of nuclei that the size limits dropped.
    """

    nuclei: Labels
    cells: Labels
    too_small: int
    too_large: int


@dataclass(frozen=True)
class Segmenter:
    """Everything that was fitted to a field or a slide. Without a `finder` there were no nuclei."""

    finder: NucleusFinder | None
    min_diameter: float = 0.0
    max_diameter: float = 0.0
    ring_width: float = 0.0
    growth: Growth | None = None

    @property
    def halo(self) -> int:
        """The margin around a tile within which everything lies that bears on the tile's own cells."""
        if self.finder is None:
            return 0
        radius = math.ceil(max(self.ring_width, self.growth.radius if self.growth else 0))
        # From an owned nucleus's centre: to its rim, to its cell's rim, to a rival nucleus, and across that.
        rivals = self.finder.extent // 2 + 1 + 2 * radius + self.finder.extent
        return rivals + max(self.finder.reach, self.growth.reach if self.growth else 0)

    def segment(self, nuclear: NDArray[Any], cell: NDArray[Any] | None = None) -> Segmentation:
        """Segment a (y, x) image whole."""
        nuclei, cells, too_small, too_large = self.outline(nuclear, cell)
        return Segmentation(nuclei, cells, len(too_small), len(too_large))

    def outline(self, nuclear: NDArray[Any], cell: NDArray[Any] | None) -> tuple[Labels, Labels, Runs, Runs]:
        """The masks of nuclei and cells, and the nuclei that were too small and too large."""
        check_channels(nuclear, cell)
        found = self.finder.find(nuclear) if self.finder else np.zeros(nuclear.shape, np.uint32)
        objects = trace(found)
        sizes = equivalent_diameters(objects)
        too_small, too_large = sizes < self.min_diameter, sizes > self.max_diameter
        order = raster_order(objects)
        kept = objects.labels[order[~(too_small | too_large)[order]]]
        numbers = np.zeros(objects.labels.max(initial=0) + 1, np.uint32)
        numbers[kept] = np.arange(1, len(kept) + 1)
        nuclei = numbers.take(found)
        dropped = objects.take(np.flatnonzero(too_small)), objects.take(np.flatnonzero(too_large))
        return nuclei, self._cells(nuclei, cell), *dropped

    def _cells(self, nuclei: Labels, cell: NDArray[Any] | None) -> Labels:
        rings = ring(nuclei, self.ring_width)
        if self.growth is None:
            return rings
        if cell is None:
            raise InputError("This segmenter was fitted with a cell channel. Give it one, or fit it without.")
        grown = self.growth.grow(nuclei, cell)
        return np.where(grown > 0, grown, rings)


def widest_object(diameter: float, largest: float = 0) -> int:
    """A finder's `extent`: four typical diameters, or more if the size limit is raised."""
    return math.ceil(max(4 * diameter, 1.1 * largest))


def check_channels(nuclear: NDArray[Any], cell: NDArray[Any] | None) -> None:
    if nuclear.ndim != 2 or not nuclear.size:
        raise InputError(f"The nuclear image has the shape {nuclear.shape}. Give one channel, as (y, x).")
    if cell is not None and cell.shape != nuclear.shape:
        raise InputError(
            f"The cell image has the shape {cell.shape} and the nuclear image {nuclear.shape}. "
            "Give two channels of one field."
        )


def equivalent_diameters(objects: Runs) -> NDArray[np.float64]:
    """The diameter of the circle with each object's area."""
    return np.asarray(np.sqrt(objects.areas * (4 / math.pi)))


def raster_order(objects: Runs) -> NDArray[np.intp]:
    """The objects' positions, sorted by their first pixels."""
    first = objects.spans[objects.starts[:-1]]
    return np.lexsort((first[:, LEFT], first[:, Y]))
