"""The little that is kept of a field for judging its light: its darkest places and its brightest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.illumination.shading import centres

BLOCKS = 24
_REDUCED_SIDE = 256
_MARGIN = 3
_MOST_PEAKS = 1500
# Three quarters of the steps between neighbours are under 1.63 sigma, and the smoothing leaves 0.28 of a sigma.
_NOISE_PER_STEP = 0.28 / 1.63


class Survey(NamedTuple):
    """`floors` is the least value in each of `BLOCKS` by `BLOCKS` blocks.

    `peaks` has a row of x, y (both from -1 to 1) and value for each local maximum. `noise` is about the
    standard deviation that pixel noise gives both, and `aspect` is the field's width over its height.
    """

    floors: NDArray[np.float32]
    peaks: NDArray[np.float32]
    noise: float
    aspect: float


def survey_light(plane: NDArray[Any]) -> Survey:
    """Both come from a reduced and smoothed copy, in which a cell is a few pixels wide and noise is small."""
    import cv2

    values = np.asarray(plane, np.float32)
    if plane.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, np.median(values[finite]) if finite.any() else np.float32(0))
    factor = max(1, round(min(values.shape) / _REDUCED_SIDE))
    height, width = (max(side // factor, BLOCKS) for side in values.shape)
    reduced = cv2.GaussianBlur(cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA), (0, 0), 1)

    floors = reduced
    for axis, side in enumerate((height, width)):
        floors = np.minimum.reduceat(floors, np.arange(BLOCKS) * side // BLOCKS, axis=axis)

    window = np.ones((5, 5), np.uint8)
    is_peak = (reduced == cv2.dilate(reduced, window)) & (reduced > cv2.erode(reduced, window))
    # A cell that the edge cuts would show a false peak there.
    rows, columns = (axis + _MARGIN for axis in np.nonzero(is_peak[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]))
    peaks = np.column_stack([centres(width)[columns], centres(height)[rows], reduced[rows, columns]])
    peaks = peaks[:: len(peaks) // _MOST_PEAKS + 1].astype(np.float32)
    steps = np.abs(np.diff(values[:: 16 * factor], prepend=values[:: 16 * factor, :1]))
    noise = float(np.quantile(steps, 0.75)) * _NOISE_PER_STEP / factor
    return Survey(np.asarray(floors, np.float32), peaks, noise, values.shape[1] / values.shape[0])
