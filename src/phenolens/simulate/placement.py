"""Scattering an exact number of cells so that they keep their distance (random sequential adsorption)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel, kernel_array

Floats = NDArray[np.float64]
Kinds = NDArray[np.intp]
NO_CELL = -1

_JAMMED_COVER = 0.4  # The share of the plane that random discs fill before further ones rarely fit.
_SQUEEZE = 0.93
_JITTER = 0.25  # Discs vary in size, so that some nuclei touch even where there is room.
_LEAST_DISTANCE = 3.0  # Pixels between centres.
_BATCH = 1 << 17


def scatter(
    count: int,
    bounds: Box,
    kind_at: Callable[[Floats, Floats], Kinds],
    radii: Floats,
    rng: np.random.Generator,
    *,
    loosest: float = 1.0,
) -> tuple[Floats, Floats, Kinds]:
    """The x, y and kind of `count` cells, from top to bottom.

    `kind_at` says what would grow at each point, or `NO_CELL`, and a cell of kind k wants a disc of
    about `radii[k]` to itself. The discs start up to `loosest` times that size if there is room, and
    shrink until all the cells fit.
    """
    room = bounds.width * bounds.height * _JAMMED_COVER / (np.pi * np.mean(radii**2) * max(count, 1))
    slack = min(loosest, 1.15 * np.sqrt(room))
    pitch = max(2 * slack * float(radii.max()) * (1 + _JITTER), _LEAST_DISTANCE)
    newest = np.full((int(bounds.height / pitch) + 3, int(bounds.width / pitch) + 3), -1, np.int32)
    previous = np.empty(count, np.int32)
    discs = np.empty((count, 3))
    kinds = np.empty(count, np.intp)
    placed = 0
    tries = 2 * count + 64
    while placed < count:
        if slack * radii.max() < _LEAST_DISTANCE / 4:
            raise InputError(
                f"{count:,} cells do not fit in {bounds.width:,} × {bounds.height:,} pixels. "
                "Ask for fewer cells or a larger image."
            )
        for start in range(0, tries, _BATCH):
            x, y = rng.random((2, min(_BATCH, tries - start))) * [[bounds.width - 1], [bounds.height - 1]]
            kind = kind_at(x, y)
            alive = kind != NO_CELL
            radius = radii[kind] * rng.uniform(1 - _JITTER, 1 + _JITTER, len(x))
            candidates = kernel_array(np.column_stack([x, y, radius])[alive], np.float64)
            accepted = np.zeros(len(candidates), np.bool_)
            before, placed = (
                placed,
                _adsorb(candidates, slack, pitch, newest, previous, discs, placed, accepted),
            )
            kinds[before:placed] = kind[alive][accepted]
            if placed == count:
                break
        slack *= _SQUEEZE
    order = np.argsort(discs[:, 1], kind="stable")
    return discs[order, 0], discs[order, 1], kinds[order]


@kernel
def _adsorb(
    candidates: Floats,
    slack: float,
    pitch: float,
    newest: NDArray[np.int32],
    previous: NDArray[np.int32],
    discs: Floats,
    placed: int,
    accepted: NDArray[np.bool_],
) -> int:
    # Each square of a grid chains its discs from `newest` through `previous`, so a candidate meets only
    # the discs of nine squares.
    for candidate in range(len(candidates)):
        if placed == len(discs):
            break
        x, y, radius = candidates[candidate, 0], candidates[candidate, 1], candidates[candidate, 2]
        row, column = int(y / pitch) + 1, int(x / pitch) + 1
        free = True
        for square in range(9):
            other = newest[row + square // 3 - 1, column + square % 3 - 1]
            while free and other >= 0:
                dx, dy = discs[other, 0] - x, discs[other, 1] - y
                least = slack * (radius + discs[other, 2])
                distance_squared = dx * dx + dy * dy
                free = distance_squared >= least * least and distance_squared >= _LEAST_DISTANCE**2
                other = previous[other]
        if free:
            discs[placed, 0], discs[placed, 1], discs[placed, 2] = x, y, radius
            previous[placed], newest[row, column] = newest[row, column], placed
            accepted[candidate] = True
            placed += 1
    return placed
