"""Comparing a segmentation with the truth, object by object."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError


class Matches(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def accuracy(self) -> float:
        """TP / (TP + FP + FN), the score of the 2018 Data Science Bowl. NaN if there are no objects."""
        return self.true_positives / sum(self) if sum(self) else math.nan


def matching_score(truth: NDArray[Any], found: NDArray[Any], iou: float = 0.5) -> Matches:
    """Match the objects of two label masks whose intersection over union is greater than `iou`.

    From 0.5 up, an object can match only one other, so there is nothing to assign.

    >>> tuple(matching_score(np.array([[1, 1, 1, 0, 2, 2]]), np.array([[7, 7, 0, 0, 0, 9]])))
    (1, 1, 1)
    """
    if truth.shape != found.shape:
        raise InputError(f"The masks have the shapes {truth.shape} and {found.shape}. Give two of one image.")
    if not 0.5 <= iou < 1:
        raise InputError(f"The IoU threshold is {iou}. Give one from 0.5 up to, but not including, 1.")
    true_labels, true_areas = np.unique(truth[truth > 0], return_counts=True)
    found_labels, found_areas = np.unique(found[found > 0], return_counts=True)
    both = (truth > 0) & (found > 0)
    pairs = np.searchsorted(true_labels, truth[both]) * len(found_labels)
    pairs, shared = np.unique(pairs + np.searchsorted(found_labels, found[both]), return_counts=True)
    rows, columns = np.divmod(pairs, len(found_labels))
    matched = int(np.count_nonzero(shared > iou * (true_areas[rows] + found_areas[columns] - shared)))
    return Matches(matched, len(found_labels) - matched, len(true_labels) - matched)
