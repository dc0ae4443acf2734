"""Stained cells under a microscope: the one renderer behind tissue and plates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.imaging.tiling import Box, tiles
from phenolens.kernels import kernel
from phenolens.simulate.cells import Cells, Singles
from phenolens.simulate.microscope import Microscope
from phenolens.simulate.patterns import UNIT, Pattern, draw_patterns

_TILE = 512


class Stain(NamedTuple):
    """How bright each cell is in one pattern."""

    pattern: Pattern
    amounts: Singles


class Channel(NamedTuple):
    stains: tuple[Stain, ...]
    autofluorescence: float


class Drawing(NamedTuple):
    """All that the channels of a box share. The arrays reach beyond the box as far as the blur does."""

    box: Box
    labels: NDArray[np.uint32]
    layers: NDArray[np.uint8]


@dataclass(frozen=True)
class Scene:
    """`shading` is the share of the light that is lost in the corners of `bounds`."""

    bounds: Box
    cells: Cells
    channels: Sequence[Channel]
    nucleus_diameter: float
    microscope: Microscope
    noise_seed: int
    shading: float = 0.0

    def render(self, box: Box | None = None, channels: Sequence[int] | None = None) -> NDArray[np.uint16]:
        box = self._checked(box)
        channels = range(len(self.channels)) if channels is None else channels
        pixels = np.empty((len(channels), box.height, box.width), np.uint16)
        for tile in tiles(box, _TILE):
            drawing = self.draw(tile)
            for plane, channel in zip(pixels, channels, strict=True):
                plane[tile.slices(box)] = self.expose(drawing, channel)
        return pixels

    def masks(self, box: Box | None = None) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        box = self._checked(box)
        nuclei, cells = np.empty((2, box.height, box.width), np.uint32)
        for tile in tiles(box, _TILE):
            territory = self.cells.territory(tile)
            nuclei[tile.slices(box)], cells[tile.slices(box)] = territory.nuclei, territory.labels
        return nuclei, cells

    def draw(self, box: Box) -> Drawing:
        padded = box.padded(self.microscope.margin)
        territory = self.cells.territory(padded)
        return Drawing(box, territory.labels, draw_patterns(self.cells, territory, padded, self.nucleus_diameter))

    def expose(self, drawing: Drawing, channel: int) -> NDArray[np.uint16]:
        """One channel's pixels in the drawing's box."""
        stains, autofluorescence = self.channels[channel]
        light = drawing.layers[Pattern.AUTOFLUORESCENCE] * np.float32(autofluorescence / UNIT)
        for pattern, amounts in stains:
            _add_stain(drawing.labels, drawing.layers[pattern], amounts, light)
        if self.shading:
            light *= vignette(self.bounds, drawing.box.padded(self.microscope.margin), self.shading)
        key = np.random.SeedSequence([self.noise_seed, channel]).generate_state(1, np.uint64)[0]
        return self.microscope.record(light.clip(0, 65535, out=light).astype(np.uint16), drawing.box, int(key))

    def _checked(self, box: Box | None) -> Box:
        if box is None:
            return self.bounds
        if box.is_empty or box.clipped(self.bounds) != box:
            raise InputError(f"{box} is empty or outside the image. Choose a region within {self.bounds}.")
        return box


def vignette(bounds: Box, box: Box, shading: float) -> Singles:
    """The light on `box`: 1 in the middle of `bounds`, falling as a parabola to `1 - shading` in its corners.

    >>> vignette(Box(0, 0, 3, 3), Box(0, 0, 3, 2), 0.5).tolist()
    [[0.5, 0.75, 0.5], [0.75, 1.0, 0.75]]
    """
    x, y = (bounds.width - 1) / 2, (bounds.height - 1) / 2
    squared = (np.arange(box.top, box.bottom)[:, None] - y) ** 2 + (np.arange(box.left, box.right) - x) ** 2
    return np.asarray(1 - shading * squared / max(x * x + y * y, 1), np.float32)


@kernel
def _add_stain(labels: NDArray[np.uint32], layer: NDArray[np.uint8], amounts: Singles, light: Singles) -> None:
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if labels[row, column]:
                light[row, column] += amounts[labels[row, column] - 1] * layer[row, column] * (1 / UNIT)
