"""The pixels under the objects. These are the only kernels that are compiled for each type of pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Objects
from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel, kernel_array


def full_scale(dtype: np.dtype[Any]) -> float:
    """The value that CellProfiler's features call 1: the greatest of an unsigned type. Others are unscaled.

    >>> full_scale(np.dtype("uint16")), full_scale(np.dtype("float32"))
    (65535.0, 1.0)
    """
    return float(np.iinfo(dtype).max) if dtype.kind == "u" else 1.0


def sum_pixels(pixels: NDArray[Any], window: Box, runs: Runs) -> NDArray[np.float64]:
    """Sums as (channel, object). `pixels` (channel, y, x) cover `window`, in which the objects lie."""
    return _sum(kernel_array(pixels), window.left, window.top, runs.starts, runs.spans)


def gather_pixels(pixels: NDArray[Any], window: Box, objects: Objects, values: NDArray[np.float32]) -> None:
    """Fill in what `pixels`, which cover `window`, hold of `values` (channel, pixel in gathered order)."""
    _gather(kernel_array(pixels), window.left, window.top, objects.runs.spans, objects.span_offsets, values)


@kernel
def _sum(
    pixels: NDArray[Any], left: int, top: int, starts: NDArray[np.int64], spans: NDArray[np.int32]
) -> NDArray[np.float64]:
    sums = np.empty((len(pixels), len(starts) - 1))
    for channel in range(len(pixels)):
        for index in range(len(starts) - 1):
            total = 0  # This stays an integer, which is exact and quick, unless the pixels are floats.
            for span in range(starts[index], starts[index + 1]):
                y = np.uintp(spans[span, Y] - top)
                for x in range(spans[span, LEFT] - left, spans[span, RIGHT] - left):
                    total += pixels[channel, y, np.uintp(x)]
            sums[channel, index] = total
    return sums


@kernel
def _gather(
    pixels: NDArray[Any],
    left: int,
    top: int,
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    values: NDArray[np.float32],
) -> None:
    channels, height, width = pixels.shape
    for channel in range(channels):
        for span in range(len(spans)):
            y, first = spans[span, Y] - top, spans[span, LEFT] - left
            if 0 <= y < height:
                for x in range(max(first, 0), min(spans[span, RIGHT] - left, width)):
                    values[channel, np.uintp(offsets[span] + x - first)] = pixels[channel, y, np.uintp(x)]
