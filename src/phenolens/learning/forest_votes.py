"""Sending rows down a forest's trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel, kernel_array


def mean_votes(
    rows: NDArray[Any],
    roots: NDArray[Any],
    children: NDArray[Any],
    features: NDArray[Any],
    thresholds: NDArray[Any],
    votes: NDArray[Any],
) -> NDArray[np.float64]:
    """The (rows, classes) mean of the leaves that the rows reach, for the arrays of a `Forest`."""
    indices = (kernel_array(each, np.int64) for each in (roots, children, features))
    numbers = (kernel_array(each, np.float64) for each in (thresholds, votes))
    return _summed_votes(kernel_array(rows, np.float32), *indices, *numbers) / len(roots)


def compile_kernels() -> None:
    mean_votes(np.zeros((1, 1)), np.zeros(1), np.zeros((1, 2)), np.zeros(1), np.zeros(1), np.zeros((1, 1)))


@kernel
def _summed_votes(
    rows: NDArray[np.float32],
    roots: NDArray[np.int64],
    children: NDArray[np.int64],
    features: NDArray[np.int64],
    thresholds: NDArray[np.float64],
    votes: NDArray[np.float64],
) -> NDArray[np.float64]:
    sums = np.zeros((len(rows), votes.shape[1]))
    for root in roots:  # A tree at a time, so that its nodes stay in the processor's cache.
        for row in range(len(rows)):
            node = root
            while children[node, 0] != node:
                node = children[node, 1] if rows[row, features[node]] > thresholds[node] else children[node, 0]
            for code in range(votes.shape[1]):
                sums[row, code] += votes[node, code]
    return sums
