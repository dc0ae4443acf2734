"""Which points lie inside a polygon."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.kernels import kernel, kernel_array

Floats = NDArray[np.float64]


def inside_polygon(x: ArrayLike, y: ArrayLike, vertices: ArrayLike) -> NDArray[np.bool_]:
    """By the even-odd rule, so a lasso may cross itself. A point with a NaN is outside.

    >>> inside_polygon([1, 3, np.nan], [1, 3, 1], [(0, 0), (4, 0), (0, 4)]).tolist()
    [True, False, False]
    """
    start = kernel_array(np.asarray(vertices), np.float64)
    edges = np.hstack([start, np.roll(start, -1, axis=0)])
    top, bottom = start[:, 1].min(), start[:, 1].max()
    # Each horizontal band lists the edges that cross it, so a point meets a few edges and not all.
    bands = min(4 * len(edges), 1024)
    per_unit = bands / (bottom - top) if bottom > top else 0.0
    first, last = np.sort(((edges[:, 1::2] - top) * per_unit).astype(np.int64), axis=1).T
    band = np.arange(bands + 1)[:, None]
    listed, crossing = np.nonzero((first <= band) & (band <= last))
    starts = np.searchsorted(listed, np.arange(bands + 2))
    across, down = (kernel_array(np.asarray(values), np.float64) for values in (x, y))
    return _inside(across, down, edges[crossing], starts, top, bottom, per_unit)


@kernel
def _inside(
    x: Floats, y: Floats, edges: Floats, starts: NDArray[np.intp], top: float, bottom: float, per_unit: float
) -> NDArray[np.bool_]:
    inside = np.zeros(len(x), np.bool_)
    for point in range(len(x)):
        if top <= y[point] <= bottom:
            band = int((y[point] - top) * per_unit)
            for edge in range(starts[band], starts[band + 1]):
                x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
                if (y0 > y[point]) != (y1 > y[point]):
                    inside[point] ^= x[point] < x0 + (y[point] - y0) * (x1 - x0) / (y1 - y0)
    return inside
