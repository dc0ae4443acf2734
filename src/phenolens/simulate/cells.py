"""The shapes of simulated cells, and which pixels each of them owns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.columns import LABEL, X, Y
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel, kernel_array

Singles = NDArray[np.float32]

_WAVES = 6  # Cosine and sine of three, four and five waves around an outline.
_LEAST_RADIUS = 1.5
_FAR = 1e6


class Outlines(NamedTuple):
    """Ellipses with wavy edges. A row of `shapes` is the two semi-axes, then each wave's relative height."""

    shapes: Singles

    @classmethod
    def random(
        cls, radius: NDArray[np.float64], aspect: ArrayLike, waviness: ArrayLike, rng: np.random.Generator
    ) -> Self:
        """Outlines with about the area of a circle of `radius`, and `aspect` times as long as wide."""
        shapes = rng.standard_normal((len(radius), 2 + _WAVES), np.float32).clip(-1.6, 1.6)
        shapes[:, 2:] *= np.reshape(waviness, (-1, 1)) * [1, 1, 0.6, 0.6, 0.45, 0.45]
        shapes[:, 0] = np.maximum(radius * np.sqrt(aspect), _LEAST_RADIUS)
        shapes[:, 1] = np.maximum(radius / np.sqrt(aspect), _LEAST_RADIUS)
        return cls(shapes)

    def envelopes(self) -> Singles:
        """The semi-axes of an ellipse that each outline stays within."""
        waves = np.hypot(self.shapes[:, 2::2], self.shapes[:, 3::2]).sum(axis=1)
        return np.asarray(self.shapes[:, :2] * (1 + waves[:, None]), np.float32)


class Territory(NamedTuple):
    """Who owns each pixel of a box. Distances are in pixels, and mean nothing where the label is 0."""

    labels: NDArray[np.uint32]
    from_nucleus: Singles
    """How far outside its cell's nucleus the pixel lies; negative inside."""
    from_edge: Singles
    """How far inside its cell the pixel lies, whether the cell ends freely or at a neighbour."""

    @property
    def nuclei(self) -> NDArray[np.uint32]:
        return self.labels * (self.from_nucleus < 0)


@dataclass(frozen=True)
class Cells:
    """Cells from top to bottom; the first has label 1. A nucleus and its body share centre and angle."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    angle: NDArray[np.float64]
    nuclei: Outlines
    bodies: Outlines

    @cached_property
    def poses(self) -> NDArray[np.float64]:
        """A row for each cell: x, y, the cosine and sine of its angle, and its envelope."""
        envelopes = np.maximum(self.bodies.envelopes(), self.nuclei.envelopes() + 1)
        return np.column_stack([self.x, self.y, np.cos(self.angle), np.sin(self.angle), envelopes])

    @cached_property
    def _longest_reach(self) -> float:
        return float(self.poses[:, 4:].max(initial=0))

    def identifiers(self) -> dict[str, NDArray[Any]]:
        """The first columns of a table of these cells."""
        return {LABEL: np.arange(1, len(self.x) + 1, dtype=np.uint32), X: self.x, Y: self.y}

    def territory(self, box: Box) -> Territory:
        """A pixel within several bodies goes to the nearest nucleus, but each cell keeps its centre."""
        margin = self._longest_reach + 1
        first, last = np.searchsorted(self.y, [box.top - margin, box.bottom + margin])
        band = self.x[first:last]
        near = first + np.flatnonzero((band > box.left - margin) & (band < box.right + margin))
        labels = np.zeros((box.height, box.width), np.uint32)
        nearest, second, from_edge = np.full((3, box.height, box.width), _FAR, np.float32)
        shapes = self.nuclei.shapes, self.bodies.shapes
        near = kernel_array(near, np.int64)
        _claim(near, self.poses, *shapes, box.left, box.top, labels, nearest, second, from_edge)
        row, column = (np.rint([self.y[near], self.x[near]]) - [[box.top], [box.left]]).astype(np.intp)
        within = (row >= 0) & (row < box.height) & (column >= 0) & (column < box.width)
        labels[row[within], column[within]] = near[within] + 1
        return Territory(labels, nearest, np.minimum(from_edge, (second - nearest) / 2))


@kernel
def _radius(shapes: Singles, cell: int, along: float, across: float) -> float:
    """The distance from the centre to the outline, in the direction of a unit vector."""
    cos, sin = along / shapes[cell, 0], across / shapes[cell, 1]
    radius = 1 / np.sqrt(cos * cos + sin * sin)
    cos, sin = cos * radius, sin * radius
    # The angle-sum rule gives each wave from the one before, with no call to a trigonometric function.
    wave_cos, wave_sin = cos * cos - sin * sin, 2 * cos * sin
    swell = 1.0
    for wave in range(2, 2 + _WAVES, 2):
        wave_cos, wave_sin = wave_cos * cos - wave_sin * sin, wave_sin * cos + wave_cos * sin
        swell += shapes[cell, wave] * wave_cos + shapes[cell, wave + 1] * wave_sin
    return radius * swell  # type: ignore[no-any-return]


@kernel
def _claim(
    near: NDArray[np.int64],
    poses: NDArray[np.float64],
    nuclei: Singles,
    bodies: Singles,
    left: int,
    top: int,
    labels: NDArray[np.uint32],
    nearest: Singles,
    second: Singles,
    from_edge: Singles,
) -> None:
    height, width = labels.shape
    for cell in near:
        x, y, cos, sin = poses[cell, 0], poses[cell, 1], poses[cell, 2], poses[cell, 3]
        length, breadth = poses[cell, 4], poses[cell, 5]
        # Only the envelope is visited, as one chord in each row: a long cell fills little of its box.
        reach = np.hypot(length * sin, breadth * cos)
        slant = (length * length - breadth * breadth) * sin * cos / (reach * reach)
        for row in range(max(math.ceil(y - reach) - top, 0), min(math.ceil(y + reach) - top, height)):
            dy = row + top - y
            middle = x + slant * dy
            half = length * breadth / reach * np.sqrt(abs(1 - (dy / reach) ** 2))
            first, last = math.ceil(middle - half) - left, math.ceil(middle + half) - left
            for column in range(max(first, 0), min(last, width)):
                dx = column + left - x
                distance = np.sqrt(dx * dx + dy * dy)
                along, across = (dx * cos + dy * sin) / distance, (dy * cos - dx * sin) / distance
                from_nucleus = distance - _radius(nuclei, cell, along, across)
                if from_nucleus >= second[row, column]:
                    continue
                inside = max(_radius(bodies, cell, along, across) - distance, 1 - from_nucleus)
                if inside <= 0:
                    continue
                if from_nucleus < nearest[row, column]:
                    second[row, column], nearest[row, column] = nearest[row, column], from_nucleus
                    labels[row, column], from_edge[row, column] = cell + 1, inside
                else:
                    second[row, column] = from_nucleus
