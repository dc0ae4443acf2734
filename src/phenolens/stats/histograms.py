"""Histograms of many subsets of the same values, which are binned once, to a byte each."""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel, kernel_array

BINS = 128


def bin_numbers(fractions: NDArray[np.float64]) -> NDArray[np.uint8]:
    """The bin of each value from 0 to 1. A NaN gets the number `BINS`, and is never counted.

    >>> bin_numbers(np.array([0, 0.5, 1, np.nan])).tolist()
    [0, 64, 127, 128]
    """
    return np.fmin(np.minimum(fractions * BINS, BINS - 1), BINS).astype(np.uint8)


def histogram(numbers: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.int64]:
    """How many of the rows fall in each bin."""
    return _count(kernel_array(numbers, np.uint8), kernel_array(rows, np.intp))[:BINS]


def compile_kernels() -> None:
    histogram(np.zeros(1, np.uint8), np.arange(1))


@kernel
def _count(numbers: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.int64]:
    # NumPy would copy the chosen bytes, widen them and look for the largest before it counted.
    counts = np.zeros(256, np.int64)
    for row in rows:
        counts[numbers[row]] += 1
    return counts
