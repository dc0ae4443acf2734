"""The objects whose centres lie nearest to each one's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The search is exact but in float32, so it finds a few more, among which float64 and the order decide.
_SPARE = 6
_EXACT_KD_TREE: dict[str, Any] = {"algorithm": 4}
_EVERY_LEAF: dict[str, Any] = {"checks": -1}


def nearest_others(centres: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
    """The rows of the `count` nearest other centres, and the arrows to them, as (rank, object) and (rank, object, xy).

    Of equally near ones the earlier comes first. One that is lacking has the row `len(centres)` and an arrow of NaN.

    >>> nearest_others(np.array([[0.0, 0], [3, 0], [1, 0]]), 3)[0].T.tolist()
    [[2, 1, 3], [2, 0, 3], [0, 1, 3]]
    """
    import cv2  # SciPy's tree takes longer to import than a field takes to measure.

    objects = np.arange(len(centres))
    found = np.full((len(centres), 1 + count + _SPARE), len(centres))
    if sought := min(found.shape):
        points = np.ascontiguousarray(centres, np.float32)
        found[:, :sought] = cv2.flann.Index(points, _EXACT_KD_TREE).knnSearch(points, sought, params=_EVERY_LEAF)[0]
    found[found == objects[:, None]] = len(centres)
    arrows = np.vstack([centres, [np.nan, np.nan]])[found] - centres[:, None]
    first = objects, np.lexsort((found, np.linalg.norm(arrows, axis=2)))[:, :count].T
    return found[first], arrows[first]
