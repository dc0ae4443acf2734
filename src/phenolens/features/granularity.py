"""The Granularity family: the share of an object's brightness that each further erosion removes for good.

After every erosion, whatever bright structure is left at all is grown back (an opening by reconstruction).
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import EAST, WEST
from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.sorting import ascending
from phenolens.imaging.runs import LEFT, RIGHT, Y, trace
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

_STEPS = 16
_SHRINK = 4
_BACKGROUND_RADIUS = 10
_BATCH_PIXELS = 1 << 15  # So that the openings stay in the processor's cache.


class FieldOpenings:
    """CellProfiler's form: the openings of a whole field at a quarter of its size, less its background."""

    def __init__(self, plane: NDArray[Any], scale: float) -> None:
        self._height, self._width = plane.shape
        small = plane[::_SHRINK, ::_SHRINK].astype(np.float32) / np.float32(scale)
        small[~np.isfinite(small)] = 0
        self._small = np.maximum(small - self._background(small), 0)

    def granularity(self, objects: Objects, channel: Channel) -> Columns:
        height, width = self._small.shape
        rows, columns = _taps(self._height, height, 1), _taps(self._width, width, 1)
        sums = _enlarged_sums(self._opened, width, objects.runs.starts, objects.runs.spans, *rows, *columns)
        return _spectrum("Granularity", objects, channel, sums * channel.scale)

    @cached_property
    def _opened(self) -> Singles:
        grid = Objects(trace(np.ones(self._small.shape, np.uint32)), Box(0, 0, *self._small.shape[::-1]))
        return _openings(self._small.ravel(), grid.neighbours, *grid.links)

    def _background(self, small: Singles) -> Singles:
        """An opening with a disc, at a quarter of the size again."""
        import cv2

        y, x = np.ogrid[-_BACKGROUND_RADIUS : _BACKGROUND_RADIUS + 1, -_BACKGROUND_RADIUS : _BACKGROUND_RADIUS + 1]
        disc = (x * x + y * y <= _BACKGROUND_RADIUS**2).astype(np.uint8)
        background: NDArray[Any] = cv2.morphologyEx(small[::_SHRINK, ::_SHRINK].copy(), cv2.MORPH_OPEN, disc)
        for size in (self._height, self._width):
            places, weights = _taps(size, len(background), _SHRINK)
            background = (background[places[0]] * weights[0, :, None] + background[places[1]] * weights[1, :, None]).T
        return background.astype(np.float32)


def cell_granularity(objects: Objects, channel: Channel) -> Columns:
    """The per-cell form: the openings of each object's own pixels, at full size."""
    offsets, values = objects.offsets, np.nan_to_num(channel.values, posinf=0).clip(min=0)
    sums = np.empty((_STEPS, len(objects.runs)))
    cuts = np.flatnonzero(np.diff(offsets[:-1] // _BATCH_PIXELS, prepend=-1))
    for first, last in pairwise([*cuts, len(objects.runs)]):
        own = slice(offsets[first], offsets[last])
        opened = _openings(values[own], objects.neighbours[own], *objects.links[:, own])
        sums[:, first:last] = _sums(opened, offsets[first : last + 1] - own.start)
    return _spectrum("CellGranularity", objects, channel, sums, whole=objects.total(channel.values.clip(min=0)))


def _spectrum(family: str, objects: Objects, channel: Channel, sums: Floats, whole: Floats | None = None) -> Columns:
    whole = objects.total(channel.values) if whole is None else whole
    losses = -np.diff(sums, axis=0, prepend=whole[None]) * np.where(whole > 0, 100 / whole, np.nan)
    losses[:, np.isinf(whole)] = np.nan
    return {f"{family}_{step}_{channel.name}": row for step, row in enumerate(losses, start=1)}


def _taps(size: int, samples: int, shrunk: int) -> tuple[NDArray[np.intp], Floats]:
    """The two of `samples` that each pixel lies between, and their weights, along a side of `size / shrunk`.

    CellProfiler stretches the samples to the side's unrounded length, and reads 0 beyond the last.
    """
    length = size / shrunk
    places = np.arange(np.ceil(length)) * (max(length / _SHRINK - 1, 0) / (length - 1) if length > 1 else 0)
    before = np.minimum(places.astype(np.intp), samples - 1)
    weights = np.array([1 - (places - before), places - before]) * (places <= samples - 1)
    return np.array([before, np.minimum(before + 1, samples - 1)]), weights


def _openings(
    values: Singles, neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> Singles:
    """Every step's opening as (pixel, step), of values that are not negative. Pixels connect by their sides."""
    order = ascending(values)
    return _reconstruct(_erosions(values, neighbours, ups, downs), values, order, _tree(order, neighbours, ups, downs))


@kernel
def _erosions(
    values: Singles, neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> Singles:
    eroded = np.empty((len(values), _STEPS), np.float32)
    known, new = values.copy(), np.empty(len(values), np.float32)
    for step in range(_STEPS):
        for pixel in range(len(values)):
            west, east = pixel - (neighbours[pixel] & WEST != 0), pixel + (neighbours[pixel] & EAST != 0)
            across = min(known[np.uintp(west)], known[np.uintp(east)])
            upright = min(known[np.uintp(pixel + ups[pixel])], known[np.uintp(pixel + downs[pixel])])
            new[pixel] = eroded[pixel, step] = min(known[pixel], min(across, upright))
        known, new = new, known
    return eroded


@kernel
def _tree(
    order: NDArray[np.uint32], neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> NDArray[np.uint32]:
    """Each pixel's parent in a max-tree (Berger et al. 2007): from the brightest down, a pixel adopts what it joins."""
    parents, roots = np.empty(len(order), np.uint32), np.empty(len(order), np.uint32)
    met = np.zeros(len(order), np.bool_)
    for turn in range(len(order) - 1, -1, -1):
        pixel = order[turn]
        parents[pixel] = roots[pixel] = pixel
        west, east = np.int32(neighbours[pixel] & WEST != 0), np.int32(neighbours[pixel] & EAST != 0)
        for step in (np.int32(-west), east, ups[pixel], downs[pixel]):
            root = np.uint32(pixel + step)
            if met[root]:
                while roots[root] != root:
                    above = roots[root]
                    roots[root], root = pixel, above
                parents[root] = roots[root] = pixel
        met[pixel] = True
    return parents


@kernel
def _reconstruct(markers: Singles, values: Singles, order: NDArray[np.uint32], parents: NDArray[np.uint32]) -> Singles:
    """Grow `markers` back under `values`, in place. One pass to the root and one from it serve all the steps."""
    for turn in range(len(order) - 1, -1, -1):
        pixel = order[turn]
        parent = parents[pixel]
        for step in range(_STEPS):
            markers[parent, step] = max(markers[parent, step], markers[pixel, step])
    for turn in range(len(order)):
        pixel = order[turn]
        parent, value = parents[pixel], values[pixel]
        for step in range(_STEPS):
            markers[pixel, step] = min(max(markers[pixel, step], markers[parent, step]), value)
    return markers


@kernel
def _sums(opened: Singles, offsets: NDArray[np.int64]) -> Floats:
    sums = np.zeros((len(offsets) - 1, _STEPS))
    for index in range(len(offsets) - 1):
        for pixel in range(offsets[index], offsets[index + 1]):
            for step in range(_STEPS):
                sums[index, step] += opened[np.uintp(pixel), step]
    return sums.T


@kernel
def _enlarged_sums(
    opened: Singles,
    width: int,
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    rows: NDArray[np.intp],
    row_weights: Floats,
    columns: NDArray[np.intp],
    column_weights: Floats,
) -> Floats:
    """Each object's sums of the openings, as if those were enlarged bilinearly to the field's size."""
    sums = np.zeros((len(starts) - 1, _STEPS))
    weights = np.zeros(width)
    for index in range(len(starts) - 1):
        for span in range(starts[index], starts[index + 1]):
            y, left, right = spans[span, Y], spans[span, LEFT], spans[span, RIGHT]
            for x in range(left, right):
                weights[columns[0, x]] += column_weights[0, x]
                weights[columns[1, x]] += column_weights[1, x]
            for column in range(columns[0, left], columns[1, right - 1] + 1):
                above, below = np.uintp(rows[0, y] * width + column), np.uintp(rows[1, y] * width + column)
                upper, lower = weights[column] * row_weights[0, y], weights[column] * row_weights[1, y]
                weights[column] = 0
                for step in range(_STEPS):
                    sums[index, step] += upper * opened[above, step] + lower * opened[below, step]
    return sums.T
