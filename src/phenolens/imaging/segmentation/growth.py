"""From nuclei to cells: a ring, or growth over a cell channel. Contested pixels go to the lower label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.segmentation.blobs import coarse_step, noise_level
from phenolens.imaging.segmentation.declumping import fill_holes
from phenolens.imaging.segmentation.filters import Scaling, blur, blur_reach, shrink
from phenolens.kernels import kernel

Labels = NDArray[np.uint32]

# Lengths, in nuclear diameters.
RING_WIDTH = 0.2
THINNEST = 0.1  # The ring that a growing cell gets even where it is unstained.
FURTHEST = 3.0
VACUOLE = 0.5  # Unstained holes up to this wide are part of a cell.
CELL_SIGMA = 0.06

STRAIGHT, DIAGONAL = 5, 7  # The costs of a step: whole numbers, so that ties are exact.
EDGE_COST = 0.25  # The share of its radius that a cell spends on a change of brightness by a factor of e.
FAINTEST = 0.17  # Of the upper quartile of the stain: anything fainter is background.


def ring_width(diameter: float, radius: float | None, *, growing: bool) -> float:
    """The width of the ring around nuclei of `diameter`, given the user's cell radius, if any."""
    if growing:
        return min(max(1.5, THINNEST * diameter), math.inf if radius is None else radius)
    return max(2.0, RING_WIDTH * diameter) if radius is None else radius


def ring(nuclei: Labels, width: float) -> Labels:
    """Give each pixel within `width` of a nucleus to the nearest one.

    >>> ring(np.array([[1, 0, 0, 0, 2, 0, 0, 0]], np.uint32), 2).tolist()
    [[1, 1, 1, 2, 2, 2, 2, 0]]
    """
    cells = nuclei.copy()
    squared = np.full(nuclei.shape, math.floor(width**2) + 1, np.int32)
    _stamp_discs(nuclei, min(int(width), max(nuclei.shape)), squared, cells)
    return cells


@dataclass(frozen=True)
class Growth:
    """Cells spread from their nuclei over stained pixels, and are slowed where the brightness changes."""

    scaling: Scaling
    sigma: float
    background: float
    floor: float
    """The height above the background from which a pixel is stained."""
    widest_hole: int
    radius: float

    @property
    def reach(self) -> int:
        return blur_reach(self.sigma) + self.widest_hole + 1

    def grow(self, nuclei: Labels, image: NDArray[Any]) -> Labels:
        height = blur(self.scaling.apply(image), self.sigma) - self.background
        stained = np.pad(fill_holes(height > self.floor, self.widest_hole), 1)
        # A float's leading bits are near its logarithm, at 1,024 levels a doubling, and involve no rounding.
        levels = np.pad((np.maximum(height, self.floor) + self.floor).view(np.int32) >> 13, 1)
        cells = np.pad(nuclei, 1)
        budget = int(STRAIGHT * self.radius)
        costs = np.where(stained & (cells == 0), np.int32(budget + 1), np.int32(0))
        rims = np.flatnonzero((cv2.dilate((costs > 0).view(np.uint8), np.ones((3, 3))) > 0) & (cells > 0))
        width = cells.shape[1]
        neighbours = np.array([-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1], np.intp)
        per_level = STRAIGHT * EDGE_COST * self.radius * math.log(2) / 1024
        links = np.empty((2, cells.size + budget + 1), np.int32)
        _spread(rims, neighbours, levels.ravel(), per_level, budget, links, costs.ravel(), cells.ravel())
        return np.ascontiguousarray(cells[1:-1, 1:-1])


def fit_growth(samples: Sequence[NDArray[Any]], diameter: float, radius: float | None) -> Growth:
    """Growth over the channel that `samples` show, around nuclei of `diameter`."""
    scaling = Scaling.fit(samples)
    step = coarse_step(diameter)
    coarse = [shrink(scaling.apply(sample), step) for sample in samples]
    noise = float(np.median([noise_level(sample) for sample in coarse]))
    values = np.concatenate([blur(sample, 0.7).ravel() for sample in coarse])
    background = float(np.quantile(values, 0.02))
    heights = values[values > background + 4 * noise] - background
    typical = float(np.quantile(heights, 0.75)) if len(heights) else 0.0
    floor = max(4 * noise, FAINTEST * typical)
    sigma = max(1.0, CELL_SIGMA * diameter)
    radius = FURTHEST * diameter if radius is None else radius
    return Growth(scaling, sigma, background, floor, math.ceil(VACUOLE * diameter), radius)


@kernel
def _stamp_discs(nuclei: Labels, reach: int, squared: NDArray[np.int32], cells: Labels) -> None:
    """Only a pixel on a nucleus's rim can be the nearest to one outside, and only on its open sides."""
    height, width = nuclei.shape
    for y in range(height):
        for x in range(width):
            label = nuclei[y, x]
            if not label:
                continue
            top = y if y == 0 or nuclei[y - 1, x] else max(y - reach, 0)
            bottom = y if y == height - 1 or nuclei[y + 1, x] else min(y + reach, height - 1)
            left = x if x == 0 or nuclei[y, x - 1] else max(x - reach, 0)
            right = x if x == width - 1 or nuclei[y, x + 1] else min(x + reach, width - 1)
            for v in range(top, bottom + 1):
                for u in range(left, right + 1):
                    distance = (v - y) * (v - y) + (u - x) * (u - x)
                    if distance < squared[v, u] or (distance == squared[v, u] and label < cells[v, u]):
                        squared[v, u], cells[v, u] = distance, label


@kernel
def _spread(
    rims: NDArray[np.intp],
    neighbours: NDArray[np.intp],
    levels: NDArray[np.int32],
    per_level: float,
    budget: int,
    links: NDArray[np.int32],
    costs: NDArray[np.int32],
    cells: Labels,
) -> None:
    """Dijkstra's shortest paths, with one doubly linked ring of waiting pixels for each cost.

    The ring for cost `c` hangs from the entry `len(cells) + c` of `links`. Closed pixels start at cost 0.
    """
    after, before = links[0], links[1]
    for head in range(len(cells), len(after)):
        after[head] = before[head] = head
    for pixel in rims:
        after[pixel] = after[len(cells)]
        after[len(cells)] = pixel
    for cost in range(budget + 1):
        pixel = after[len(cells) + cost]
        while pixel < len(cells):
            for direction in range(8):
                other = pixel + neighbours[direction]
                if costs[other] <= cost:
                    continue
                total = cost + (STRAIGHT if direction < 4 else DIAGONAL)
                total += int(per_level * abs(levels[other] - levels[pixel]))
                if total < costs[other]:
                    if cells[other]:
                        after[before[other]], before[after[other]] = after[other], before[other]
                    head = len(cells) + total
                    after[other], before[other] = after[head], head
                    before[after[head]] = other
                    after[head] = other
                    costs[other], cells[other] = total, cells[pixel]
                elif total == costs[other]:
                    cells[other] = min(cells[other], cells[pixel])
            pixel = after[pixel]
