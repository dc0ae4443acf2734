"""The moments in the AreaShape family. As in scikit-image, the first index is the power of y."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Columns, Objects
from phenolens.imaging.runs import LEFT, RIGHT, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

POWERS = 10
"""`power_sums` goes up to the ninth power, which the Zernike moments need."""


def moments(objects: Objects) -> Columns:
    """Spatial moments are about the corner of the bounding box, and central ones about the centroid."""
    runs, ellipses = objects.runs, objects.ellipses
    frames = np.zeros((3, len(runs)))
    frames[2] = 1
    spatial = power_sums(runs.starts, runs.spans, runs.boxes, frames)
    frames[:2] = spatial[0, 1] / runs.areas, spatial[1, 0] / runs.areas
    central = power_sums(runs.starts, runs.spans, runs.boxes, frames)[:4, :4]
    central[0, 1] = central[1, 0] = 0  # Or rounding errors would pass for features.
    orders = np.add.outer(range(4), range(4))
    normalised = central / runs.areas ** (orders[..., None] / 2 + 1)
    normalised[orders < 2] = np.nan
    major, minor, _ = ellipses.axes()
    tables = {
        "CentralMoment": central[:3],
        "HuMoment": _hu(normalised),
        "InertiaTensor": np.array([[ellipses.xx, -ellipses.xy], [-ellipses.xy, ellipses.yy]]),
        "InertiaTensorEigenvalues": (np.array([major, minor]) / 4) ** 2,
        "NormalizedMoment": normalised,
        "SpatialMoment": spatial[:3, :4],
    }
    return {
        "_".join(["AreaShape", name, *map(str, index)]): table[index]
        for name, table in tables.items()
        for index in np.ndindex(table.shape[:-1])
    }


def _hu(moment: Floats) -> Floats:
    """Hu's seven invariants (1962), written with complex moments as by Flusser (2000)."""
    c20 = moment[2, 0] - moment[0, 2] + 2j * moment[1, 1]
    c21 = moment[3, 0] + moment[1, 2] + 1j * (moment[2, 1] + moment[0, 3])
    c30 = moment[3, 0] - 3 * moment[1, 2] + 1j * (3 * moment[2, 1] - moment[0, 3])
    skew, bend = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
    return np.array(
        [moment[2, 0] + moment[0, 2], *abs(np.array([c20, c30, c21])) ** 2, skew.real, bend.real, skew.imag]
    )


@kernel
def power_sums(starts: NDArray[np.int64], spans: NDArray[np.int32], boxes: NDArray[np.int32], frames: Floats) -> Floats:
    """Each object's sum of y**i * x**j, as (i, j, object).

    The rows of `frames` are the origin's x and y, from the corner of the box, and the unit of length.
    With running totals of the powers across the box, a span of any length costs one subtraction.
    """
    sums = np.empty((POWERS, POWERS, len(starts) - 1))
    own = np.empty((POWERS, POWERS))
    for index in range(len(starts) - 1):
        left, top, width = boxes[index, 0], boxes[index, 1], boxes[index, 2] - boxes[index, 0]
        totals = np.zeros((width + 1, POWERS))
        for column in range(width):
            x, power = (column - frames[0, index]) / frames[2, index], 1.0
            for j in range(POWERS):
                totals[column + 1, j] = totals[column, j] + power
                power *= x
        for i in range(POWERS):
            for j in range(POWERS):
                own[i, j] = 0
        for span in range(starts[index], starts[index + 1]):
            y, power = (spans[span, Y] - top - frames[1, index]) / frames[2, index], 1.0
            first, last = np.uintp(spans[span, LEFT] - left), np.uintp(spans[span, RIGHT] - left)
            for i in range(POWERS):
                for j in range(POWERS):
                    own[i, j] += power * (totals[last, j] - totals[first, j])
                power *= y
        for i in range(POWERS):
            for j in range(POWERS):
                sums[i, j, index] = own[i, j]
    return sums
