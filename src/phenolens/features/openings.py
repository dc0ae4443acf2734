"""Openings by reconstruction: after each erosion, whatever bright structure is left at all is grown back."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import EAST, WEST
from phenolens.features.sorting import ascending
from phenolens.kernels import kernel

Singles = NDArray[np.float32]

STEPS = 16


def openings(
    values: Singles, neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> Singles:
    """Every step's opening as (pixel, step), of values that are not negative. Pixels connect by their sides."""
    order = ascending(values)
    return _reconstruct(_erosions(values, neighbours, ups, downs), values, order, _tree(order, neighbours, ups, downs))


@kernel
def _erosions(
    values: Singles, neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> Singles:
    eroded = np.empty((len(values), STEPS), np.float32)
    known, new = values.copy(), np.empty(len(values), np.float32)
    for step in range(STEPS):
        for pixel in range(len(values)):
            west, east = pixel - (neighbours[pixel] & WEST != 0), pixel + (neighbours[pixel] & EAST != 0)
            across = min(known[np.uintp(west)], known[np.uintp(east)])
            upright = min(known[np.uintp(pixel + ups[pixel])], known[np.uintp(pixel + downs[pixel])])
            new[pixel] = eroded[pixel, step] = min(known[pixel], min(across, upright))
        known, new = new, known
    return eroded


@kernel
def _tree(
    order: NDArray[np.uint32], neighbours: NDArray[np.uint8], ups: NDArray[np.int32], downs: NDArray[np.int32]
) -> NDArray[np.uint32]:
    """Each pixel's parent in a max-tree (Berger et al. 2007): from the brightest down, a pixel adopts what it joins."""
    parents, roots = np.empty(len(order), np.uint32), np.empty(len(order), np.uint32)
    met = np.zeros(len(order), np.bool_)
    for turn in range(len(order) - 1, -1, -1):
        pixel = order[turn]
        parents[pixel] = roots[pixel] = pixel
        west, east = np.int32(neighbours[pixel] & WEST != 0), np.int32(neighbours[pixel] & EAST != 0)
        for step in (np.int32(-west), east, ups[pixel], downs[pixel]):
            root = np.uint32(pixel + step)
            if met[root]:
                while roots[root] != root:
                    above = roots[root]
                    roots[root], root = pixel, above
                parents[root] = roots[root] = pixel
        met[pixel] = True
    return parents


@kernel
def _reconstruct(markers: Singles, values: Singles, order: NDArray[np.uint32], parents: NDArray[np.uint32]) -> Singles:
    """Grow `markers` back under `values`, in place. One pass to the root and one from it serve all the steps."""
    steps = markers.shape[1]  # A loop of a constant length would be unrolled instead of vectorised.
    for turn in range(len(order) - 1, -1, -1):
        pixel = order[turn]
        own, parent = markers[pixel], markers[parents[pixel]]
        for step in range(steps):
            parent[step] = max(parent[step], own[step])
    for turn in range(len(order)):
        pixel = order[turn]
        own, parent, value = markers[pixel], markers[parents[pixel]], values[pixel]
        for step in range(steps):
            own[step] = min(max(own[step], parent[step]), value)
    return markers
