"""Convex hulls, and the areas and Feret diameters that come from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.kernels import kernel


class Hulls(NamedTuple):
    """The corners (`x`, `y`) of the hulls of the pixels' centres, clockwise.

    Object `i`'s right side goes down from `starts[2 * i]`, and its left side up from `starts[2 * i + 1]`.
    """

    starts: NDArray[np.int64]
    x: NDArray[np.int64]
    y: NDArray[np.int64]

    def areas(self) -> NDArray[np.int64]:
        """How many pixel centres lie in or on the hull of the midpoints of the pixels' sides.

        This is scikit-image's convex area, counted in whole numbers with no image of the hull.
        """
        return _areas(*self)

    def feret_diameters(self) -> NDArray[np.float64]:
        """Rows: the least and the greatest distance between parallel lines that enclose the hull."""
        return _feret_diameters(*self)


def convex_hulls(runs: Runs) -> Hulls:
    return Hulls(*_hulls(runs.starts, runs.spans))


@kernel
def _hulls(
    starts: NDArray[np.int64], spans: NDArray[np.int32]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Andrew's monotone chain over the ends of the rows, which come sorted."""
    sides = np.zeros(2 * len(starts) - 1, np.int64)
    xs, ys = np.empty(2 * len(spans), np.int64), np.empty(2 * len(spans), np.int64)
    count = 0
    for side in range(len(sides) - 1):
        top, bottom = starts[side // 2], starts[side // 2 + 1] - 1
        first, last, step, end, inset = (bottom, top, -1, LEFT, 0) if side % 2 else (top, bottom, 1, RIGHT, 1)
        for span in range(first, last + step, step):
            x, y = spans[span, end] - inset, spans[span, Y]
            if span != last and spans[span + step, Y] == y:
                continue
            while count - sides[side] >= 2:
                x1, y1 = xs[count - 1], ys[count - 1]
                if (x1 - xs[count - 2]) * (y - y1) > (y1 - ys[count - 2]) * (x - x1):
                    break
                count -= 1
            xs[count], ys[count] = x, y
            count += 1
        sides[side + 1] = count
    return sides, xs[:count], ys[:count]


@kernel
def _areas(sides: NDArray[np.int64], xs: NDArray[np.int64], ys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Add up how far outward each side reaches in each row.

    Going from the pixels' centres to their sides' midpoints moves a steep edge of the hull out by half a
    column, and a shallow one by half a row.
    """
    areas = np.zeros(len(sides) // 2, np.int64)
    for side in range(len(sides) - 1):
        first, last = sides[side], sides[side + 1] - 1
        outward = -1 if side % 2 else 1
        reach = outward * xs[last] + (0 if side % 2 else ys[last] - ys[first] + 1)
        for corner in range(first, last):
            run, rise = outward * (xs[corner + 1] - xs[corner]), outward * (ys[corner + 1] - ys[corner])
            reach += rise * outward * xs[corner] + abs(run) // (2 * rise)
            for row in range(1, rise):
                reach += (2 * run * row + max(rise, abs(run))) // (2 * rise)
        areas[side // 2] += reach
    return areas


@kernel
def _feret_diameters(sides: NDArray[np.int64], xs: NDArray[np.int64], ys: NDArray[np.int64]) -> NDArray[np.float64]:
    """A hull is narrowest across one of its edges, and has few enough corners to try every pair."""
    diameters = np.empty((2, len(sides) // 2))
    for index in range(len(sides) // 2):
        x, y = xs[sides[2 * index] : sides[2 * index + 2]], ys[sides[2 * index] : sides[2 * index + 2]]
        narrowest, longest = np.inf, 0
        for corner in range(len(x)):
            run, rise = x[corner] - x[corner - 1], y[corner] - y[corner - 1]
            across = 0
            for other in range(len(x)):
                dx, dy = x[other] - x[corner], y[other] - y[corner]
                across = max(across, run * dy - rise * dx)
                longest = max(longest, dx * dx + dy * dy)
            if run or rise:
                narrowest = min(narrowest, across / np.sqrt(run * run + rise * rise))
        diameters[0, index] = narrowest if longest else 0.0
        diameters[1, index] = np.sqrt(longest)
    return diameters
