"""The RadialDistribution family: how intensity is shared among four rings, from an object's centre to its edge."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from phenolens.features.centres import deepest_pixels
from phenolens.features.depth import squared_depths
from phenolens.features.objects import Channel, Columns, Objects
from phenolens.imaging.runs import LEFT, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

_RINGS = 4
_WEDGES = 8
_CUT_OFF = _RINGS * _WEDGES  # The sector of the pixels that no path joins to the centre.
# Paths are measured in whole numbers, so that the order of their steps does not matter.
_STRAIGHT = 1 << 32
_DIAGONAL = round(_STRAIGHT * 2**0.5)
_UNREACHED = 1 << 62


def radial_distribution(objects: Objects) -> Callable[[Channel], Columns]:
    runs, offsets, squares = objects.runs, objects.offsets, _depths_within_image(objects)
    centres = deepest_pixels(objects, squares)
    sectors = _sectors(runs.starts, runs.spans, objects.span_offsets, objects.contacts, centres, squares)
    areas = _sector_sums(np.ones(len(sectors), np.float32), sectors, offsets)

    def measure(channel: Channel) -> Columns:
        features = _shares(_sector_sums(channel.values, sectors, offsets), areas)
        return {
            f"RadialDistribution_{name}_{channel.name}_{ring}of{_RINGS}": row
            for name, rows in zip(("FracAtD", "MeanFrac", "RadialCV"), features, strict=True)
            for ring, row in enumerate(rows, start=1)
        }

    return measure


def _depths_within_image(objects: Objects) -> NDArray[np.float32]:
    """Here the image's border is no edge, which matters only to the objects that touch it."""
    touches = (objects.runs.boxes == objects.bounds).any(axis=1)
    cut = Objects(objects.runs.take(np.flatnonzero(touches)), objects.bounds)
    squares = objects.squared_depths.copy()
    own = np.repeat(touches, objects.runs.areas)
    squares[own] = squared_depths(cut.runs.spans, cut.span_offsets, cut.contacts, within=objects.bounds)
    return squares


@kernel
def _sectors(
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    pairs: NDArray[np.int64],
    centres: NDArray[np.int64],
    squares: NDArray[np.float32],
) -> NDArray[np.uint8]:
    """Each pixel's ring and wedge. The ring is set by the way to the centre over that way plus the depth."""
    sectors = np.empty(offsets[-1], np.uint8)
    last_pair = 0
    for index in range(len(centres)):
        first, last, first_pair = starts[index], starts[index + 1], last_pair
        while last_pair < len(pairs) and pairs[last_pair, 1] < last:
            last_pair += 1
        home = first
        while offsets[home + 1] <= centres[index]:
            home += 1
        paths = _paths(spans, offsets, pairs[first_pair:last_pair], first, last, home, centres[index])
        x0, y0 = spans[home, LEFT] + centres[index] - offsets[home], spans[home, Y]
        for span in range(first, last):
            own, depths = sectors[offsets[span] : offsets[span + 1]], squares[offsets[span] :]
            ways, left, dy = paths[offsets[span] - offsets[first] :], spans[span, LEFT] - x0, spans[span, Y] - y0
            for x in range(len(own)):
                way, depth = ways[x] / _STRAIGHT, np.sqrt(np.float64(depths[x]))
                ring = np.int32(_RINGS * way / (way + depth + 0.001))
                wedge = (dy > 0) + 2 * (left + x > 0) + 4 * (abs(dy) > abs(left + x))
                own[x] = ring * _WEDGES + wedge if (ways[x] < _UNREACHED) & (depth < np.inf) else _CUT_OFF
    return sectors


@kernel
def _paths(
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    pairs: NDArray[np.int64],
    first: int,
    last: int,
    home: int,
    centre: int,
) -> NDArray[np.int64]:
    """The shortest way inside one object from the pixel `centre`, in the span `home`, to each of its pixels.

    Sweeps go down and up by turns, and pass on only the spans that have changed: a convex object takes two.
    """
    origin = offsets[first]
    paths = np.empty(offsets[last] - origin, np.int64)
    for pixel in range(len(paths)):
        paths[pixel] = _UNREACHED
    for pixel in range(offsets[home], offsets[home + 1]):
        paths[pixel - origin] = abs(pixel - centre) * _STRAIGHT
    changed = np.zeros(last - first, np.int64)  # In which sweep, counted from 2.
    changed[home - first] = latest = sweep = 2
    while sweep <= latest + 1:
        way = sweep % 2
        for turn in range(len(pairs)):
            pair = len(pairs) - 1 - turn if way else turn
            known, new = pairs[pair, way], pairs[pair, 1 - way]
            if changed[known - first] < sweep - 1:
                continue
            source = paths[offsets[known] - origin : offsets[known + 1] - origin]
            target = paths[offsets[new] - origin : offsets[new + 1] - origin]
            shorter = False
            for aside in range(-1, 2):
                shift, step = spans[new, LEFT] + aside - spans[known, LEFT], _DIAGONAL if aside else _STRAIGHT
                for x in range(max(-shift, 0), min(len(target), len(source) - shift)):
                    length = source[np.uintp(x + shift)] + step
                    shorter |= length < target[np.uintp(x)]
                    target[np.uintp(x)] = min(target[np.uintp(x)], length)
            if shorter:
                changed[new - first] = latest = sweep
                rightward = leftward = _UNREACHED
                for x in range(len(target)):
                    back = np.uintp(len(target) - 1 - x)
                    target[x] = rightward = min(target[x], rightward + _STRAIGHT)
                    target[back] = leftward = min(target[back], leftward + _STRAIGHT)
        sweep += 1
    return paths


@kernel
def _sector_sums(values: NDArray[np.float32], sectors: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Floats:
    """Sums as (object, sector)."""
    sums = np.empty((len(offsets) - 1, _CUT_OFF + 1))
    lanes = np.zeros((_CUT_OFF + 1, 4))  # Neighbours share a sector, and must not wait for each other's sum.
    for index in range(len(offsets) - 1):
        own, places = values[offsets[index] : offsets[index + 1]], sectors[offsets[index] :]
        for at in range(len(own)):
            lanes[places[at], np.uintp(at & 3)] += own[at]
        for sector in range(_CUT_OFF + 1):
            total = 0.0
            for lane in range(4):
                total += lanes[sector, lane]
                lanes[sector, lane] = 0
            sums[index, sector] = total
    return sums


@kernel
def _shares(sums: Floats, areas: Floats) -> Floats:
    """As (feature, ring, object): the share of the intensity, that over the share of the area, the wedges' CV."""
    features = np.empty((3, _RINGS, len(sums)))
    for index in range(len(sums)):
        whole = size = 0.0
        for sector in range(_CUT_OFF):
            whole, size = whole + sums[index, sector], size + areas[index, sector]
        if not np.isfinite(whole + sums[index, _CUT_OFF]):
            whole = np.nan
        for ring in range(_RINGS):
            total = area = wedges = mean = spread = 0.0
            for sector in range(ring * _WEDGES, (ring + 1) * _WEDGES):
                if areas[index, sector]:  # Welford's running variance.
                    total, area, wedges = total + sums[index, sector], area + areas[index, sector], wedges + 1
                    step = sums[index, sector] / areas[index, sector] - mean
                    mean += step / wedges
                    spread += step * step * (wedges - 1) / wedges
            features[0, ring, index], features[1, ring, index] = total / whole, total / whole * size / area
            features[2, ring, index] = np.nan if np.isnan(whole) else np.sqrt(spread / wedges) / mean
    return features
