"""Cultured cells in one field, and what a compound does to those that respond."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box
from phenolens.simulate.anatomy import Landscape
from phenolens.simulate.cells import Cells, Outlines
from phenolens.simulate.patterns import Pattern
from phenolens.simulate.placement import NO_CELL, Floats, Kinds, scatter
from phenolens.simulate.scene import Channel, Stain

CELL_PAINTING = ("DNA", "ER", "RNA", "AGP", "Mito")
TRANSLOCATION = ("DNA", "GFP")

DYES: dict[str, dict[Pattern, float]] = {
    "DNA": {Pattern.CHROMATIN: 8000},
    "ER": {Pattern.CYTOPLASM: 2600, Pattern.GRANULES: 500, Pattern.NUCLEOPLASM: 1100},
    "RNA": {Pattern.NUCLEOLI: 3800, Pattern.CYTOPLASM: 1700},
    "AGP": {Pattern.FIBRES: 1700, Pattern.MEMBRANE: 300, Pattern.GRANULES: 250, Pattern.NUCLEOPLASM: 1200},
    "Mito": {Pattern.GRANULES: 3000, Pattern.NUCLEOPLASM: 450},
    "GFP": {Pattern.NUCLEOPLASM: 1000, Pattern.CYTOPLASM: 2000},
}


class Response(NamedTuple):
    """The factors by which a responding cell's sizes, elongation and stains change."""

    nucleus: float
    body: float
    elongation: float
    stains: dict[tuple[str, Pattern], float]


MECHANISMS = {
    "actin disruptor": Response(0.92, 0.72, 0.2, {("AGP", Pattern.FIBRES): 0.5, ("AGP", Pattern.GRANULES): 7}),
    "DNA damage": Response(1.25, 1.15, 0.7, {("DNA", Pattern.CHROMATIN): 0.8, ("RNA", Pattern.NUCLEOLI): 1.4}),
    "mitochondrial stress": Response(1, 0.95, 2, {("Mito", Pattern.GRANULES): 1.9, ("ER", Pattern.CYTOPLASM): 0.7}),
}
_NO_RESPONSE = Response(1, 1, 1, {})
# Whatever the mechanism, the reporter of a responding cell moves into its nucleus.
_REPORTER = {("GFP", Pattern.NUCLEOPLASM): 4.5, ("GFP", Pattern.CYTOPLASM): 0.4}
_AUTOFLUORESCENCE = 220


class Culture(NamedTuple):
    cells: Cells
    channels: list[Channel]
    responding: NDArray[np.bool_]


def grow(
    count: int,
    bounds: Box,
    dyes: Sequence[str],
    rng: np.random.Generator,
    *,
    nucleus_diameter: float,
    mechanism: str | None,
    effect: float,
    brightness: float,
) -> Culture:
    """`count` cells in loose colonies, each of which responds with probability `effect`."""
    colonies = Landscape(16 * nucleus_diameter, rng, waves=6)

    def kind_at(x: Floats, y: Floats) -> Kinds:
        return np.where(colonies.height(x, y) + rng.normal(0, 0.6, len(x)) > -0.4, 0, NO_CELL)

    x, y, _ = scatter(count, bounds, kind_at, np.array([0.8 * nucleus_diameter]), rng)
    responding = rng.random(count) < effect
    response = MECHANISMS[mechanism] if mechanism else _NO_RESPONSE

    def changed(factor: float) -> Floats:
        return np.where(responding, factor, 1.0)

    def varied(spread: float) -> Floats:
        return np.asarray(np.exp(spread * rng.standard_normal(count).clip(-2.5, 2.5)))

    radius = nucleus_diameter / 2 * varied(0.11)
    elongation = rng.random(count) * changed(response.elongation)
    cells = Cells(
        x,
        y,
        colonies.contour_angle(x, y) + rng.normal(0, 0.6, count),
        Outlines.random(radius * changed(response.nucleus), 1.15 + 0.4 * elongation, 0.016, rng),
        Outlines.random(2.6 * radius * varied(0.1) * changed(response.body), 1.05 + 1.2 * elongation, 0.085, rng),
    )
    factors = response.stains | _REPORTER
    channels = {}
    for dye, levels in DYES.items():  # All of them, so that a dye looks the same whichever others are chosen.
        uptake = brightness * varied(0.3 if dye == "GFP" else 0.17)
        stains = [
            Stain(pattern, (level * uptake * changed(factors.get((dye, pattern), 1))).astype(np.float32))
            for pattern, level in levels.items()
        ]
        channels[dye] = Channel(tuple(stains), brightness * _AUTOFLUORESCENCE)
    return Culture(cells, [channels[dye] for dye in dyes], responding)
