"""Filters whose result at a pixel does not depend on where the pixel lies in the array.

OpenCV rounds its vectorised and its leftover columns differently, which is enough to move an outline when
the tile grid moves. So sums of floats are done here, in one fixed order; minima and maxima are exact anyway.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel

Plane = NDArray[np.float32]


@dataclass(frozen=True)
class Scaling:
    """Takes raw intensities to floats of about 0 to 1, whatever the camera's offset and gain."""

    offset: float
    span: float

    @classmethod
    def fit(cls, samples: Sequence[NDArray[Any]]) -> "Scaling":
        values = np.concatenate([sample[::5, ::5].ravel() for sample in samples]).astype(np.float64)
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(0.0, 1.0)
        return cls(float(np.quantile(values, 0.25, method="lower")), float(np.ptp(values)) or 1.0)

    def apply(self, image: NDArray[Any]) -> Plane:
        """NaN and infinite pixels become 0, which is about the level of the background."""
        plane = np.subtract(image, self.offset, dtype=np.result_type(image, np.float32), order="C")
        plane /= self.span
        if image.dtype.kind == "f":
            plane[~np.isfinite(plane)] = 0
        return np.asarray(plane, np.float32)


def blur_reach(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


def blur(image: Plane, sigma: float) -> Plane:
    """A Gaussian filter, cut off at `blur_reach`, with the image mirrored at its edges."""
    reach = blur_reach(sigma)
    weights = cv2.getGaussianKernel(2 * reach + 1, sigma, cv2.CV_32F)[reach:, 0]
    padded = cv2.copyMakeBorder(image, reach, reach, reach, reach, cv2.BORDER_REFLECT)
    blurred = np.empty(image.shape, np.float32)
    _convolve(np.asarray(padded, np.float32), np.array(weights, np.float32), blurred)
    return blurred


def logistic(image: Plane, where: NDArray[np.bool_]) -> Plane:
    """From logits to 0..1 at these pixels, and 0 at the others.

    >>> logistic(np.float32([[0, 99, 99]]), np.array([[True, True, False]])).tolist()
    [[0.5, 1.0, 0.0]]
    """
    shares = np.zeros(image.shape, np.float32)
    _logistic(image, where, shares)
    return shares


def local_maximum(image: Plane, radius: int) -> Plane:
    """The maximum over a square that reaches `radius` pixels each way."""
    return np.asarray(cv2.dilate(image, np.ones((2 * radius + 1,) * 2, np.uint8)), np.float32)


def local_minimum(image: Plane, radius: int) -> Plane:
    """The minimum over a square that reaches `radius` pixels each way."""
    return np.asarray(cv2.erode(image, np.ones((2 * radius + 1,) * 2, np.uint8)), np.float32)


def shrink(image: Plane, step: int) -> Plane:
    """Means of `step` x `step` blocks, counted from the top left. Blocks on the far edges may be smaller."""
    if step == 1:
        return image
    coarse = np.empty([-(-length // step) for length in image.shape], np.float32)
    _average_blocks(image, step, coarse)
    return coarse


def enlarge(coarse: Plane, step: int, shape: tuple[int, ...]) -> Plane:
    """Undo `shrink` by interpolating linearly between the centres of the blocks."""
    if step == 1:
        return coarse
    image = np.empty(shape, np.float32)
    rows, columns = (
        _neighbouring_blocks(length, step, blocks) for length, blocks in zip(shape, coarse.shape, strict=True)
    )
    _interpolate(coarse, *rows, *columns, image)
    return image


def _neighbouring_blocks(length: int, step: int, blocks: int) -> tuple[NDArray[np.uint32], Plane]:
    """For each pixel, the blocks whose centres lie before and after it, and the weight of the second."""
    before, remainder = np.divmod(2 * np.arange(length) + 1 - step, 2 * step)
    pairs = np.clip([before, before + 1], 0, blocks - 1)
    return pairs.astype(np.uint32), (remainder / (2 * step)).astype(np.float32)


@kernel
def _convolve(padded: Plane, weights: Plane, blurred: Plane) -> None:
    """Down the columns, then along the row. Taps are the outer loop, so that the inner one vectorises."""
    height, width = blurred.shape
    reach = len(weights) - 1
    line = np.empty(padded.shape[1], np.float32)
    for y in range(height):
        for x in range(len(line)):
            line[x] = weights[0] * padded[y + reach, x]
        for tap in range(1, reach + 1):
            weight, above, below = weights[tap], padded[y + reach - tap], padded[y + reach + tap]
            for x in range(len(line)):
                line[x] += weight * (above[x] + below[x])
        row, middle = blurred[y], line[reach:]
        for x in range(width):
            row[x] = weights[0] * middle[x]
        for tap in range(1, reach + 1):
            weight, left, right = weights[tap], line[reach - tap :], line[reach + tap :]
            for x in range(width):
                row[x] += weight * (left[x] + right[x])


@kernel
def _logistic(image: Plane, where: NDArray[np.bool_], shares: Plane) -> None:
    one = np.float32(1)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if where[y, x]:
                shares[y, x] = one / (one + np.exp(-image[y, x]))


@kernel
def _average_blocks(image: Plane, step: int, coarse: Plane) -> None:
    height, width = image.shape
    sums = np.empty(width, np.float64)
    for row in range(coarse.shape[0]):
        top, bottom = row * step, min(row * step + step, height)
        sums[:] = 0
        for y in range(top, bottom):
            for x in range(width):
                sums[x] += image[y, x]
        for column in range(coarse.shape[1]):
            left, right = column * step, min(column * step + step, width)
            total = 0.0
            for x in range(left, right):
                total += sums[x]
            coarse[row, column] = total / ((bottom - top) * (right - left))


@kernel
def _interpolate(
    coarse: Plane,
    rows: NDArray[np.uint32],
    down: Plane,
    columns: NDArray[np.uint32],
    across: Plane,
    image: Plane,
) -> None:
    line = np.empty(coarse.shape[1], np.float32)
    for y in range(image.shape[0]):
        above, below = coarse[rows[0, y]], coarse[rows[1, y]]
        for x in range(len(line)):
            line[x] = above[x] + down[y] * (below[x] - above[x])
        for x in range(image.shape[1]):
            left, right = line[columns[0, x]], line[columns[1, x]]
            image[y, x] = left + across[x] * (right - left)
