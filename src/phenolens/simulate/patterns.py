"""Where in a cell a stain can lie, drawn as textured layers that all channels share."""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel
from phenolens.simulate.cells import Cells, Singles, Territory

UNIT = 50
"""The value of a layer where a stain has its nominal brightness."""
_GRAIN_SIZE = 256


class Pattern(IntEnum):
    CHROMATIN = 0
    NUCLEOPLASM = 1
    NUCLEOLI = 2
    CYTOPLASM = 3
    MEMBRANE = 4
    GRANULES = 5
    FIBRES = 6
    AUTOFLUORESCENCE = 7


def draw_patterns(cells: Cells, territory: Territory, box: Box, nucleus_diameter: float) -> NDArray[np.uint8]:
    """The layers as (pattern, y, x). Textures scale with the nuclei and turn with each cell."""
    layers = np.zeros((len(Pattern), box.height, box.width), np.uint8)
    _draw(*territory, cells.poses, _grain(), box.left, box.top, float(nucleus_diameter), layers)
    return layers


@cache
def _grain() -> Singles:
    """Seamless noise of unit variance, with blobs about four texels across."""
    white = np.random.default_rng(0).standard_normal((_GRAIN_SIZE, _GRAIN_SIZE))
    frequency = np.hypot(np.fft.fftfreq(_GRAIN_SIZE)[:, None], np.fft.rfftfreq(_GRAIN_SIZE))
    smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * (np.pi * 1.5 * frequency) ** 2))
    return np.asarray(smooth / smooth.std(), np.float32)


@kernel
def _texture(grain: Singles, x: float, y: float) -> float:
    left, top = np.floor(x), np.floor(y)
    across, down = x - left, y - top
    wrap = _GRAIN_SIZE - 1
    column, row = np.int64(left) & wrap, np.int64(top) & wrap
    next_column, next_row = (column + 1) & wrap, (row + 1) & wrap
    upper = grain[row, column] * (1 - across) + grain[row, next_column] * across
    lower = grain[next_row, column] * (1 - across) + grain[next_row, next_column] * across
    return upper * (1 - down) + lower * down  # type: ignore[no-any-return]


@kernel
def _level(brightness: float) -> float:
    return 0.0 if brightness < 0 else 255.0 if brightness * UNIT > 255 else brightness * UNIT + 0.5


@kernel
def _draw(
    labels: NDArray[np.uint32],
    from_nucleus: Singles,
    from_edge: Singles,
    poses: NDArray[np.float64],
    grain: Singles,
    left: int,
    top: int,
    diameter: float,
    layers: NDArray[np.uint8],
) -> None:
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            x, y = column + left, row + top
            haze = _texture(grain, (0.8 * x + 0.6 * y) * 1.3 / diameter, (0.8 * y - 0.6 * x) * 1.3 / diameter)
            cell = labels[row, column] - 1
            if labels[row, column] == 0:
                layers[Pattern.AUTOFLUORESCENCE.value, row, column] = _level(0.45 + 0.07 * haze)
                continue
            # Lengths from here on are in nucleus diameters. Each cell reads its own patch of the grain.
            dx, dy = (x - poses[cell, 0]) / diameter, (y - poses[cell, 1]) / diameter
            along = dx * poses[cell, 2] + dy * poses[cell, 3] + poses[cell, 0] * 7.31
            across = dy * poses[cell, 2] - dx * poses[cell, 3] + poses[cell, 1] * 5.77
            outside, inside = from_nucleus[row, column] / diameter, from_edge[row, column] / diameter
            fine, coarse = _texture(grain, along * 24, across * 24), _texture(grain, along * 9, across * 9)
            fine = 0.9 * fine + 0.6 * _texture(grain, across * 64, along * 64)
            rim = 1 / (1 + (inside / 0.09) ** 2)
            layers[Pattern.AUTOFLUORESCENCE.value, row, column] = _level(1 + 0.12 * haze + 0.1 * fine)
            if outside < 0:
                spot = coarse + 3 * -outside - 1.75
                nucleolus = 0.0 if spot < 0 else 1.0 if spot > 0.5 else 2 * spot
                crease = 1 - 0.45 / (1 + (inside / 0.05) ** 2)
                envelope = 1 / (1 + (outside / 0.1) ** 2)
                chromatin = (0.97 + 0.18 * fine - 0.06 * coarse + 0.16 * envelope) * (1 - 0.4 * nucleolus)
                layers[Pattern.CHROMATIN.value, row, column] = _level(chromatin * crease)
                layers[Pattern.NUCLEOPLASM.value, row, column] = _level(1.02 + 0.1 * fine - 0.25 * nucleolus)
                layers[Pattern.NUCLEOLI.value, row, column] = _level(0.5 + 0.06 * fine + 2 * nucleolus)
                layers[Pattern.MEMBRANE.value, row, column] = _level(0.12 + rim * (1.3 + 0.3 * coarse))
                continue
            # A cell is thickest around its nucleus and thins towards its edge.
            thickness = inside / (inside + outside + 1e-6)
            strand = _texture(grain, along * 2.5, across * 26 + 0.6 * coarse)
            granule = 0.7 * fine + 0.3 * coarse + 0.6 * strand
            speck = granule * granule if granule > 0 else 0.0
            cytoplasm = (0.45 + 1.35 * thickness) * (1 + 0.14 * fine + 0.13 * coarse)
            layers[Pattern.CYTOPLASM.value, row, column] = _level(cytoplasm)
            layers[Pattern.MEMBRANE.value, row, column] = _level(0.4 + rim * (1.3 + 0.45 * coarse + 0.3 * fine))
            layers[Pattern.GRANULES.value, row, column] = _level(
                (0.7 + 1.2 * speck) * (0.1 + 2.2 * thickness * thickness)
            )
            layers[Pattern.FIBRES.value, row, column] = _level(
                (1 + 0.4 * strand + 0.15 * coarse) * (0.65 + 0.8 * thickness)
            )
