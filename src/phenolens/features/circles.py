"""The smallest circle around each object, by Chrystal's method (1885).

A circle through a chord of the hull shrinks until it meets a third corner. If the three make an obtuse triangle,
the obtuse corner is let go, and it shrinks again. The route decides from which corner the radius is measured,
and so the radius's last bit, on which CellProfiler's Zernike moments depend. This takes the same route.
"""

from math import acos

import numpy as np
from numpy.typing import NDArray

from phenolens.features.hull import Hulls
from phenolens.features.ties import candidates, outermost_after_quicksort
from phenolens.kernels import kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def enclosing_circles(hulls: Hulls, *, whole_field: bool) -> Floats:
    """Rows: x, y and radius. In a field, CellProfiler's pick of corners that the circle meets at once is taken."""
    starts, x, y = _corners(*hulls)
    seconds = np.minimum(starts[:-1] + 1, starts[1:] - 1)
    held = np.array([starts[:-1], seconds, seconds])  # The chord's ends, and the third corner or else the second again.
    loose = np.flatnonzero(np.diff(starts) > 2)
    while len(loose):
        angles, corners, offsets = _subtended(starts, x, y, held, loose)
        least, firsts = candidates(angles, offsets, np.minimum)
        chosen = firsts[:-1]
        if whole_field and len(least) > len(loose):
            items = np.unique(angles, return_inverse=True)[1] << 32
            items[least] += np.arange(1, len(least) + 1)
            chosen = outermost_after_quicksort(items, firsts, last=False)
        loose = _shrink(x, y, held, loose, corners[least[chosen]])
    (ax, bx, cx), (ay, by, cy) = x[held], y[held]
    a, b, c = ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy
    divisor = 2 * (ax * (by - cy) + bx * (cy - ay) + cx * (ay - by))
    middle_x = np.where(divisor, (a * (by - cy) + b * (cy - ay) + c * (ay - by)) / divisor, (ax + bx) / 2)
    middle_y = np.where(divisor, (a * (cx - bx) + b * (ax - cx) + c * (bx - ax)) / divisor, (ay + by) / 2)
    return np.array([middle_x, middle_y, np.sqrt((ax - middle_x) ** 2 + (ay - middle_y) ** 2)])


@kernel
def _corners(sides: Integers, xs: Integers, ys: Integers) -> tuple[Integers, Integers, Integers]:
    """Each hull's corners once, clockwise from the top of its left side, and where each hull's begin."""
    starts = np.zeros(len(sides) // 2 + 1, np.int64)
    kept_x, kept_y = np.empty(len(xs), np.int64), np.empty(len(xs), np.int64)
    count = 0
    for index in range(len(starts) - 1):
        x, y = xs[sides[2 * index] : sides[2 * index + 2]], ys[sides[2 * index] : sides[2 * index + 2]]
        first = 0
        for corner in range(len(x)):
            if x[corner] < x[first] or (x[corner] == x[first] and y[corner] < y[first]):
                first = corner
        for turn in range(len(x)):
            corner = (first + turn) % len(x)
            repeated = x[corner] == x[corner - 1] and y[corner] == y[corner - 1]
            if turn == 0 or not (repeated or (x[corner] == x[first] and y[corner] == y[first])):
                kept_x[count], kept_y[count] = x[corner], y[corner]
                count += 1
        starts[index + 1] = count
    return starts, kept_x, kept_y


@kernel
def _subtended(
    starts: Integers, x: Integers, y: Integers, held: Integers, loose: NDArray[np.intp]
) -> tuple[Floats, Integers, Integers]:
    """The angle that each loose hull's chord subtends at its other corners; those corners; where each hull's begin."""
    angles, corners, offsets = np.empty(len(x)), np.empty(len(x), np.int64), np.zeros(len(loose) + 1, np.int64)
    count = 0
    for turn in range(len(loose)):
        index = loose[turn]
        a, b = held[0, index], held[1, index]
        for corner in range(starts[index], starts[index + 1]):
            if corner != a and corner != b:
                angle = np.pi
                for end, other in ((b, a), (a, b)):
                    x1, y1, x2, y2 = x[other] - x[end], y[other] - y[end], x[corner] - x[end], y[corner] - y[end]
                    angle -= acos((x1 * x2 + y1 * y2) / np.sqrt(float(x1 * x1 + y1 * y1) * float(x2 * x2 + y2 * y2)))
                angles[count], corners[count] = angle if angle > 0 else 0.0, corner
                count += 1
        offsets[turn + 1] = count
    return angles[:count], corners[:count], offsets


@kernel
def _shrink(x: Integers, y: Integers, held: Integers, loose: NDArray[np.intp], met: Integers) -> NDArray[np.intp]:
    """Update `held` with the corners that the circles have `met`, and say which are still loose."""
    count = 0
    for turn in range(len(loose)):
        index = loose[turn]
        a, b, c = held[0, index], held[1, index], met[turn]
        if (x[a] - x[c]) * (x[b] - x[c]) + (y[a] - y[c]) * (y[b] - y[c]) <= 0:  # The chord is a diameter.
            held[2, index] = b
            continue
        held[2, index] = c
        for place, end, other in ((0, a, b), (1, b, a)):
            if (x[other] - x[end]) * (x[c] - x[end]) + (y[other] - y[end]) * (y[c] - y[end]) < 0:
                held[place, index], loose[count] = c, index
                count += 1
    return loose[:count]
