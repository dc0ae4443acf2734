"""Each object's centroid, and the ellipse with the same second moments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

_LARGEST_TIE = 1 << 16  # Pixels in a bounding box; `_rounded_moments` paints it.
_TIE_BATCH = 1 << 20


class Ellipses(NamedTuple):
    """Variances and the covariance of the pixels' centres."""

    xx: Floats
    yy: Floats
    xy: Floats

    def axes(self) -> tuple[Floats, Floats, Floats]:
        """The lengths of the major and minor axes, and the eccentricity, which is 0 for one pixel."""
        middle, half_gap = (self.xx + self.yy) / 2, np.hypot((self.xx - self.yy) / 2, self.xy)
        large, small = middle + half_gap, np.maximum(middle - half_gap, 0)
        ratio = np.divide(small, large, out=np.ones_like(large), where=large > 0)
        return 4 * np.sqrt(large), 4 * np.sqrt(small), np.sqrt(1 - ratio)

    def orientation(self) -> Floats:
        """Radians from the y axis to the major axis, from -pi/2 to pi/2, as in scikit-image."""
        diagonal = np.where(self.xy > 0, np.pi / 4, -np.pi / 4)
        return np.where(self.xx == self.yy, diagonal, np.arctan2(2 * self.xy, self.yy - self.xx) / 2)


def centroids(runs: Runs) -> tuple[Floats, Floats]:
    """Each object's mean x and mean y."""
    x, y = _moments(runs.starts, runs.spans)[:2]
    return x, y


def fit_ellipses(runs: Runs) -> Ellipses:
    """The moments come from whole-number sums, which show exactly which objects are symmetric."""
    moments = _moments(runs.starts, runs.spans)[2:]
    xx, yy, xy = moments
    ties = np.flatnonzero((xx == yy) | (xy == 0))
    sizes = (runs.boxes[ties, 2:] - runs.boxes[ties, :2]).astype(np.int64)
    for width, height in set(map(tuple, sizes[sizes.prod(axis=1) <= _LARGEST_TIE].tolist())):
        alike = ties[(sizes[:, 0] == width) & (sizes[:, 1] == height)]
        for batch in np.array_split(alike, 1 + len(alike) * width * height // _TIE_BATCH):
            moments[:, batch] = _rounded_moments(runs, batch, width, height)
    return Ellipses(xx, yy, xy)


def _rounded_moments(runs: Runs, chosen: NDArray[np.intp], width: int, height: int) -> Floats:
    """The moments of objects with boxes of one size, as products of matrices.

    A level object's orientation is as well pi/2 as -pi/2, and a round one's is anything. In scikit-image,
    and so in its users' tables, rounding decides. The same products round the same way.
    """
    crops = _crops(runs.starts, runs.spans, runs.boxes, chosen, width, height)
    areas = runs.areas[chosen]
    powers = []
    for profile in (crops.sum(axis=2), crops.sum(axis=1)):
        steps = np.arange(profile.shape[1], dtype=np.float64)
        powers.append((steps - (profile @ steps / areas)[:, None])[..., None] ** np.arange(4.0))
    central = powers[0].mT @ crops @ powers[1]
    moments: Floats = central[:, [0, 2, 1], [2, 0, 1]].T / areas
    return moments


@kernel
def _moments(starts: NDArray[np.int64], spans: NDArray[np.int32]) -> Floats:
    """Rows: x, y, xx, yy, xy. Each span's sums have a closed form, taken about the object's first pixel."""
    moments = np.empty((5, len(starts) - 1))
    for index in range(len(starts) - 1):
        x0, y0 = spans[starts[index], LEFT], spans[starts[index], Y]
        area = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for span in range(starts[index], starts[index + 1]):
            length = float(spans[span, RIGHT] - spans[span, LEFT])
            x, y = spans[span, LEFT] - x0 + (length - 1) / 2, float(spans[span, Y] - y0)
            area += length
            sum_x += length * x
            sum_y += length * y
            sum_xx += length * x * x + length * (length * length - 1) / 12
            sum_yy += length * y * y
            sum_xy += length * x * y
        moments[0, index] = (sum_x + x0 * area) / area
        moments[1, index] = (sum_y + y0 * area) / area
        moments[2, index] = (area * sum_xx - sum_x * sum_x) / (area * area)
        moments[3, index] = (area * sum_yy - sum_y * sum_y) / (area * area)
        moments[4, index] = (area * sum_xy - sum_x * sum_y) / (area * area)
    return moments


@kernel
def _crops(
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    boxes: NDArray[np.int32],
    chosen: NDArray[np.intp],
    width: int,
    height: int,
) -> Floats:
    crops = np.zeros((len(chosen), height, width))
    for crop in range(len(chosen)):
        index = chosen[crop]
        for span in range(starts[index], starts[index + 1]):
            for x in range(spans[span, LEFT], spans[span, RIGHT]):
                crops[crop, spans[span, Y] - boxes[index, 1], x - boxes[index, 0]] = 1
    return crops
