"""The Zernike moments of each object's shape, on the smallest disc that holds it."""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from phenolens.features.circles import enclosing_circles
from phenolens.features.hull import Hulls
from phenolens.features.moments import POWERS, power_sums
from phenolens.features.objects import Columns, Objects
from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

_ORDERS = [(n, m) for n in range(POWERS) for m in range(n % 2, n + 1, 2)]


def zernike(objects: Objects) -> Columns:
    """Magnitudes over the disc's area. A Zernike polynomial is one in x and y, so sums of powers give them all."""
    runs, hulls = objects.runs, objects.hulls
    if objects.whole_field:
        frames = enclosing_circles(hulls, whole_field=True)
        spans = _without_rim(runs, frames)
        frames[:2] -= runs.boxes[:, :2].T
    else:
        left, top = np.repeat(runs.boxes[:, :2], np.diff(hulls.starts[::2]), axis=0).T
        frames = enclosing_circles(Hulls(hulls.starts, hulls.x - left, hulls.y - top), whole_field=False)
        spans = runs.spans
    sums = power_sums(runs.starts, spans, runs.boxes, frames).reshape(POWERS**2, -1)
    real, imaginary = _combine(_coefficients(), sums).reshape(2, len(_ORDERS), -1)
    magnitudes = np.hypot(real, imaginary) / (np.pi * frames[2] ** 2)
    return {f"AreaShape_Zernike_{n}_{m}": row for (n, m), row in zip(_ORDERS, magnitudes, strict=True)}


def _without_rim(runs: Runs, circles: Floats) -> NDArray[np.int32]:
    """CellProfiler leaves out a pixel that is exactly on the circle if rounding puts it outside."""
    spans = runs.spans.copy()
    x, y, radius = np.repeat(circles, np.diff(runs.starts), axis=1)
    rise = ((spans[:, Y] - y) / radius) ** 2
    spans[:, LEFT] += ((spans[:, LEFT] - x) / radius) ** 2 + rise > 1
    spans[:, RIGHT] -= (((spans[:, RIGHT] - 1 - x) / radius) ** 2 + rise > 1) & (spans[:, LEFT] < spans[:, RIGHT])
    return spans


@cache
def _coefficients() -> Floats:
    """The real parts of the polynomials and then the imaginary ones, by the power of y and of x."""
    table = np.zeros((len(_ORDERS), POWERS, POWERS), complex)
    for row, (n, m) in zip(table, _ORDERS, strict=True):
        half = (n - m) // 2
        for k in range(half + 1):
            radial = (-1) ** k * comb(n - k, k) * comb(n - 2 * k, half - k)
            for a, b in np.ndindex(half - k + 1, m + 1):  # The terms of (x² + y²)**(half - k) * (x + iy)**m.
                row[2 * a + b, n - 2 * k - 2 * a - b] += radial * comb(half - k, a) * comb(m, b) * 1j**b
    return np.concatenate([table.real, table.imag]).reshape(-1, POWERS**2)


@kernel
def _combine(weights: Floats, rows: Floats) -> Floats:
    """A matrix product that skips zeros, and rounds an object's column the same among any others."""
    product = np.zeros((len(weights), rows.shape[1]))
    for i in range(len(weights)):
        for j in range(len(rows)):
            if weights[i, j]:
                for index in range(rows.shape[1]):
                    product[i, index] += weights[i, j] * rows[j, index]
    return product
