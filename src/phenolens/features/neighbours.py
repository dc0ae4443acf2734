"""The Neighbors family: CellProfiler's MeasureObjectNeighbors, of each compartment with itself."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import CORNERS, SIDES
from phenolens.features.nearest import nearest_others
from phenolens.features.objects import Columns, Objects
from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

REACHES = {"Adjacent": 1, "5": 5}


def touching(objects: Objects, around: Runs) -> Columns:
    """How many others are in reach, and of how much of the outline. `around` holds all that may be."""
    spans, runs = around.spans, objects.runs
    order = np.argsort(spans[:, Y].astype(np.int64) << 32 | spans[:, LEFT], kind="stable")
    spans, owners = spans[order], np.repeat(np.arange(len(around)), np.diff(around.starts))[order]
    top, bottom = (int(spans[0, Y]), int(spans[-1, Y])) if len(spans) else (0, 0)
    rows = np.searchsorted(spans[:, Y], np.arange(top, bottom + 2))
    selves = np.searchsorted(around.labels, runs.labels)
    columns: Columns = {}
    for name, reach in REACHES.items():
        rises = np.arange(reach + 1)
        widths = np.sqrt(np.array([[reach], [reach + 0.5]]) ** 2 - rises**2).astype(np.intp)
        own = runs.starts, runs.spans, objects.span_offsets, objects.neighbours, selves
        counts, shares = _touching(*own, spans, owners, rows, top, widths)
        columns |= {f"Neighbors_NumberOfNeighbors_{name}": counts, f"Neighbors_PercentTouching_{name}": 100 * shares}
    return columns


def closest(labels: NDArray[np.uint32], centres: Floats) -> Columns:
    """The two objects whose (x, y) `centres` are closest to each one's. Reach plays no part in it."""
    found, arrows = nearest_others(centres, 2)
    (x1, x2), (y1, y2), distances = arrows[..., 0], arrows[..., 1], np.linalg.norm(arrows, axis=2)
    numbers = np.append(labels, np.nan)[found]
    angles = np.degrees(np.arctan2(abs(x1 * y2 - y1 * x2), x1 * x2 + y1 * y2))
    features = {
        "FirstClosestObjectNumber": numbers[0],
        "FirstClosestDistance": distances[0],
        "SecondClosestObjectNumber": numbers[1],
        "SecondClosestDistance": distances[1],
        "AngleBetweenNeighbors": np.where(distances[0] > 0, angles, np.nan),
    }
    return {f"Neighbors_{feature}_{name}": row for name in REACHES for feature, row in features.items()}


@kernel
def _touching(
    starts: NDArray[np.int64],
    spans: NDArray[np.int32],
    offsets: NDArray[np.int64],
    neighbours: NDArray[np.uint8],
    selves: NDArray[np.intp],
    others: NDArray[np.int32],
    owners: NDArray[np.intp],
    rows: NDArray[np.intp],
    top: int,
    widths: NDArray[np.intp],
) -> Floats:
    """Rows: the number of neighbours, and the share of the outline that they touch.

    `others` are in raster order, and `rows` says where each row of them begins, from `top`. `widths` is how far
    sideways a neighbour is counted and, below that, touches, by how many rows away it is.
    """
    found = np.zeros((2, len(selves)))
    counted = np.zeros(len(others), np.intp)
    touched = np.zeros(len(neighbours), np.bool_)
    cursors = rows.copy()  # The next span to look at in a row is seldom far from the last.
    reach = widths.shape[1] - 1
    for index in range(len(selves)):
        for span in range(starts[index], starts[index + 1]):
            y, left, right = spans[span, Y] - top, spans[span, LEFT], spans[span, RIGHT]
            for row in range(max(y - reach, 0), min(y + reach + 1, len(rows) - 1)):
                near, far, other = widths[0, abs(row - y)], widths[1, abs(row - y)], cursors[row]
                while other > rows[row] and others[other - 1, RIGHT] > left - far:
                    other -= 1
                while other < rows[row + 1] and others[other, RIGHT] <= left - far:
                    other += 1
                cursors[row] = other
                while other < rows[row + 1] and others[other, LEFT] < right + far:
                    owner, first, last = owners[other], others[other, LEFT], others[other, RIGHT]
                    other += 1
                    if owner == selves[index]:
                        continue
                    if counted[owner] <= index and first < right + near and last > left - near:
                        counted[owner] = index + 1
                        found[0, index] += 1
                    for x in range(max(first - far, left), min(last + far, right)):
                        touched[np.uintp(offsets[span] + x - left)] = True
        outline = covered = 0
        for pixel in range(offsets[starts[index]], offsets[starts[index + 1]]):
            outer = neighbours[np.uintp(pixel)] != SIDES | CORNERS
            outline, covered = outline + outer, covered + (outer & touched[np.uintp(pixel)])
        found[1, index] = covered / outline
    return found
