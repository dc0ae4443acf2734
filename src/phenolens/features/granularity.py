"""The Granularity family: the share of an object's brightness that each further opening removes."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.openings import STEPS, openings
from phenolens.imaging.runs import LEFT, RIGHT, Y, trace
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

_SHRINK = 4
_BACKGROUND_RADIUS = 10
_BATCH_PIXELS = 1 << 15  # So that the openings stay in the processor's cache.


def granularity(objects: Objects) -> Callable[[Channel], Columns]:
    """In a field, CellProfiler's form: the field's openings, enlarged bilinearly and summed over each object."""
    if not objects.whole_field:
        return partial(_cell_granularity, objects)
    rows, columns = (_taps(size, -(-size // _SHRINK), 1) for size in (objects.bounds.height, objects.bounds.width))
    footprints = _footprints(objects.runs.starts, objects.runs.spans, *rows, *columns)

    def measure(channel: Channel) -> Columns:
        assert channel.openings is not None
        sums = _weighted_sums(channel.openings, *footprints) * channel.scale
        return _spectrum("Granularity", channel, objects.total(channel.values), sums)

    return measure


def field_openings(plane: NDArray[Any], scale: float) -> Singles:
    """The openings of a whole (y, x) field at a quarter of its size, less its background, as (pixel, step)."""
    small = plane[::_SHRINK, ::_SHRINK].astype(np.float32) / np.float32(scale)
    small[~np.isfinite(small)] = 0
    grid = _rectangle(*small.shape)
    return openings(np.maximum(small - _background(small, plane.shape), 0).ravel(), grid.neighbours, *grid.links)


def _cell_granularity(objects: Objects, channel: Channel) -> Columns:
    """The per-cell form: the openings of each object's own pixels, at full size."""
    offsets, values = objects.offsets, np.nan_to_num(channel.values, posinf=0).clip(min=0)
    sums = np.empty((STEPS, len(objects.runs)))
    cuts = np.flatnonzero(np.diff(offsets[:-1] // _BATCH_PIXELS, prepend=-1))
    for first, last in pairwise([*cuts, len(objects.runs)]):
        own = slice(offsets[first], offsets[last])
        opened = openings(values[own], objects.neighbours[own], *objects.links[:, own])
        everywhere = np.arange(len(opened)), np.ones(len(opened))
        sums[:, first:last] = _weighted_sums(opened, offsets[first : last + 1] - own.start, *everywhere)
    whole = np.where(np.isfinite(objects.total(channel.values)), objects.total(values), np.nan)
    return _spectrum("CellGranularity", channel, whole, sums)


def _spectrum(family: str, channel: Channel, whole: Floats, sums: Floats) -> Columns:
    losses = -np.diff(sums, axis=0, prepend=whole[None]) * np.where((whole > 0) & (whole < np.inf), 100 / whole, np.nan)
    return {f"{family}_{step}_{channel.name}": row for step, row in enumerate(losses, start=1)}


@lru_cache(maxsize=1)
def _rectangle(height: int, width: int) -> Objects:
    return Objects(trace(np.ones((height, width), np.uint32)), Box(0, 0, width, height))


def _background(small: Singles, field_shape: tuple[int, ...]) -> Singles:
    """An opening with a disc, at a quarter of the size again."""
    import cv2

    y, x = np.ogrid[-_BACKGROUND_RADIUS : _BACKGROUND_RADIUS + 1, -_BACKGROUND_RADIUS : _BACKGROUND_RADIUS + 1]
    disc = (x * x + y * y <= _BACKGROUND_RADIUS**2).astype(np.uint8)
    background: NDArray[Any] = cv2.morphologyEx(small[::_SHRINK, ::_SHRINK].copy(), cv2.MORPH_OPEN, disc)
    for size in field_shape:
        places, weights = _taps(size, len(background), _SHRINK)
        background = (background[places[0]] * weights[0, :, None] + background[places[1]] * weights[1, :, None]).T
    return background.astype(np.float32)


def _taps(size: int, samples: int, shrunk: int) -> tuple[NDArray[np.intp], Floats]:
    """The two of `samples` that each pixel lies between, and their weights, along a side of `size / shrunk`.

    CellProfiler stretches the samples to the side's unrounded length, and reads 0 beyond the last.
    """
    length = size / shrunk
    places = np.arange(np.ceil(length)) * (max(length / _SHRINK - 1, 0) / (length - 1) if length > 1 else 0)
    before = np.minimum(places.astype(np.intp), samples - 1)
    weights = np.array([1 - (places - before), places - before]) * (places <= samples - 1)
    return np.array([before, np.minimum(before + 1, samples - 1)]), weights


@kernel
def _footprints(
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    rows: NDArray[np.intp],
    row_weights: Floats,
    columns: NDArray[np.intp],
    column_weights: Floats,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """How much each sample of the small field weighs in each object: where each object's begin, samples, weights."""
    width, most = columns[1, -1] + 1, 0
    for span in range(len(spans)):
        most += 2 * (columns[1, spans[span, RIGHT] - 1] - columns[0, spans[span, LEFT]] + 1)
    firsts, samples, weights = np.zeros(len(starts), np.int64), np.empty(most, np.int64), np.empty(most)
    places = np.zeros((rows[1, -1] + 1) * width, np.int64)  # Where a sample was last listed, from 1.
    count = 0
    for index in range(len(starts) - 1):
        for span in range(starts[index], starts[index + 1]):
            y, x, right = spans[span, Y], np.intp(spans[span, LEFT]), spans[span, RIGHT]
            carried = 0.0
            for column in range(columns[0, x], columns[1, right - 1] + 1):
                weight, carried = carried, 0.0
                while x < right and columns[0, x] == column:
                    weight, carried, x = weight + column_weights[0, x], carried + column_weights[1, x], x + 1
                for tap in range(2):
                    sample = rows[tap, y] * width + column
                    if places[sample] <= firsts[index]:
                        samples[count], weights[count], places[sample] = sample, 0.0, count + 1
                        count += 1
                    weights[places[sample] - 1] += weight * row_weights[tap, y]
        firsts[index + 1] = count
    return firsts, samples, weights


@kernel
def _weighted_sums(opened: Singles, firsts: NDArray[np.int64], samples: NDArray[np.int64], weights: Floats) -> Floats:
    sums = np.zeros((len(firsts) - 1, STEPS))
    for index in range(len(firsts) - 1):
        for at in range(firsts[index], firsts[index + 1]):
            sample, weight = np.uintp(samples[at]), weights[at]
            for step in range(STEPS):
                sums[index, step] += weight * opened[sample, step]
    return sums.T
